"""`/healthz` and `/metrics`: the status, for machines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from steward.journal.database import JournalUnavailable
from steward.journal.integrity import JournalDamaged
from steward.operations.problems import Problem, ProblemKind, unusable
from steward.operations.status import FinishedStep, Health, Status, TradingState
from steward.web.site import CurrentSite, Site

router = APIRouter(tags=["Monitoring"])


@dataclass(frozen=True, slots=True)
class HealthCheck:
    """Where a token is set and not sent, all but `health` is null."""

    health: Health
    state: TradingState | None = None
    last_step: FinishedStep | None = None
    problems: tuple[Problem, ...] | None = None


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"model": HealthCheck}})
def healthz(response: Response, site: CurrentSite) -> HealthCheck:
    """503 while ticks or steps are not completing; otherwise 200, also when degraded."""
    try:
        status = _status(site)
        check = HealthCheck(status.health, status.state, status.last_step, status.problems)
    except (JournalDamaged, JournalUnavailable) as error:
        problem = Problem(ProblemKind.JOURNAL, unusable(error), stalls=True)
        check = HealthCheck(Health.STALLED, problems=(problem,))
    if check.health is Health.STALLED:
        response.status_code = 503
    return HealthCheck(check.health) if site.is_locked else check


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: CurrentSite) -> Response:
    """Gauges in Prometheus's text format. One whose value is unknown is left out."""
    return Response(generate_latest(_Gauges(_status(site))), media_type=CONTENT_TYPE_LATEST)


def _status(site: Site) -> Status:
    site.check_journal()
    return site.status()


@dataclass(frozen=True, eq=False)
class _Gauges(Collector):
    status: Status

    def collect(self) -> Iterator[Metric]:
        yield from _labelled(self.status)
        for name, meaning, value in _plain(self.status):
            if value is not None:
                yield GaugeMetricFamily(f"steward_{name}", meaning, float(value))


def _labelled(status: Status) -> Iterator[Metric]:
    def gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
        family = GaugeMetricFamily(f"steward_{name}", meaning, labels=[label])
        for key, value in values.items():
            family.add_metric([key], float(value))
        return family

    states = {state.value: state is status.state for state in TradingState}
    healths = {health.value: health is status.health for health in Health}
    problems = {kind.value: sum(p.kind is kind for p in status.problems) for kind in ProblemKind}
    sources = {source.source: source.ok for source in status.sources}
    used, most = ({r.limit: getattr(r, part) for r in status.limits} for part in ("used", "most"))
    yield gauge("state", "1 for the current state.", "state", states)
    yield gauge("health", "1 for the current health.", "health", healths)
    yield gauge("problems", "Problems that need attention.", "kind", problems)
    yield gauge("source_up", "1 if the source last answered.", "source", sources)
    yield gauge("limit_used_ratio", "The reading against each limit.", "limit", used)
    yield gauge("limit_ratio", "Each limit, as a fraction of equity.", "limit", most)


def _plain(status: Status) -> Iterator[tuple[str, str, float | Decimal | None]]:
    yield "halted", "1 if the breaker has halted trading today.", status.halted
    yield "stop_coverage_ratio", "The shares held that a stop covers.", status.stop_coverage
    yield "model_spend_today_dollars", "Spent on models for trading.", status.spending.today
    yield "model_spend_cap_dollars", "The daily cap on that.", status.spending.daily_cap
    if step := status.last_step:
        yield "last_step_timestamp_seconds", "When a step last finished.", step.at.timestamp()
    if account := status.account:
        yield "last_tick_timestamp_seconds", "The broker's last answer.", account.at.timestamp()
        yield "equity", "In the account's currency.", account.equity
        yield "cash", "In the account's currency.", account.cash
        yield "positions", "Symbols held.", len(account.positions)
        apart = sum(bool(p.set_apart) for p in account.positions)
        yield "positions_set_apart", "Holdings that equity counts at their last price.", apart
        yield "account_in_doubt", "1 while the broker's figures are doubted.", bool(account.doubt)
