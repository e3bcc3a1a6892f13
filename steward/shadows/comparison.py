"""Compares each shadow with the account, by an interval that may be read every day."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import StrEnum
from statistics import fmean
from typing import Any

from steward.core.orders import Side
from steward.errors import InputError, StorageError
from steward.home_paths import HomePaths
from steward.journal.database import Between, Journal
from steward.journal.provenance import read_provenance
from steward.journal.records import MindKind, Outcome, Snapshot, Step, StepStatus
from steward.journal.tables import (
    BarsRow,
    CallRow,
    CloseRow,
    DecisionRow,
    FillRow,
    GoalRow,
    StepRow,
)
from steward.shadows.folders import ShadowFolder, ShadowRecord, shadow_folders
from steward.statistics.sequential import SequentialInterval, confidence_sequence

_DECIDING = Step.PREMARKET, Step.MORNING, Step.MIDDAY, Step.CLOSE_REVIEW


class ShadowVerdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class ShadowComparison:
    name: str
    days: int = 0
    """Those in the comparison."""
    difference: float | None = None
    """The mean daily return less the account's, with the market's part taken out."""
    low: float | None = None
    high: float | None = None
    verdict: ShadowVerdict = ShadowVerdict.INCONCLUSIVE
    days_left_out: int = 0
    """The account closed them, and the shadow failed, lacked budget or did not run."""
    first_day: date | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    model_cost: Decimal = Decimal(0)
    """Dollars paid for its own calls, since `first_day`."""
    model_cost_alone: Decimal = Decimal(0)
    """With the answers that it reused, too: what these settings would cost as the account."""
    account_model_cost: Decimal = Decimal(0)
    fills_difference: float | None = None
    """At Alpaca, what simulated fills added each day. It is kept out of `difference`."""
    ended: bool = False
    failure: str = ""
    """Why it stopped, or what failed on the last day that the account closed, or since."""


@dataclass(frozen=True, slots=True)
class ShadowReport:
    shadows: list[ShadowComparison]
    evidence: str
    """The kind of evidence that the account's record is."""


@dataclass(frozen=True, slots=True)
class DailyDifferences:
    compared: dict[date, float] = field(default_factory=dict)
    """The shadow's return less the account's, with the market's part taken out."""
    left_out: dict[date, str] = field(default_factory=dict)
    """Why each other day that the account closed is not compared."""
    of_fills: dict[date, float] = field(default_factory=dict)
    """Where the account is at Alpaca, what simulated fills added. It is not in `compared`."""


@dataclass(slots=True)
class _Trading:
    notional: float = 0.0
    cost: float = 0.0
    """Fees, and what the fills lost against the prices at which they were decided."""


class FillCosts:
    """What each day's decided trades cost one account. A stop has no such price, so none counts.

    With it, the difference between Alpaca's fills and simulated ones is taken out of a comparison.
    """

    def __init__(self, journal: Journal, span: Between) -> None:
        decided = {goal.key: goal.price for goal in journal.values(GoalRow.goal, day=span)}
        self._days: dict[date, _Trading] = defaultdict(_Trading)
        for row in journal.rows(FillRow, day=span):
            fill, price = row.fill, decided.get(row.goal_key or "")
            if price and not fill.estimated:
                worse = (float(fill.price) - price) * (1 if fill.side is Side.BUY else -1)
                self._days[row.day].notional += fill.shares * price
                self._days[row.day].cost += fill.shares * worse + float(fill.fee)

    @property
    def rate(self) -> float:
        """The cost of each unit of money traded."""
        notional = sum(day.notional for day in self._days.values())
        return sum(day.cost for day in self._days.values()) / notional if notional else 0.0

    def beyond(self, rate: float, day: date) -> float:
        """What that day's trades cost more than they would have at `rate`."""
        trading = self._days.get(day, _Trading())
        return trading.cost - rate * trading.notional


def compare_shadows(
    home: HomePaths, account: Journal, ended: bool = False
) -> list[ShadowComparison]:
    """With `ended`, those records too. One that cannot be read has only its `failure`."""
    comparisons = []
    for folder in shadow_folders(home):
        try:
            if (record := folder.read()) and (ended or not record.ended):
                comparisons.append(_compare_folder(folder, record, account))
        except (InputError, StorageError, OSError, ValueError) as error:
            comparisons.append(ShadowComparison(folder.name, failure=str(error)))
    return comparisons


def _compare_folder(
    folder: ShadowFolder, record: ShadowRecord, account: Journal
) -> ShadowComparison:
    if not folder.journal_path.is_file():
        raise InputError(record.failure or f"{folder.journal_path} is missing.")
    with Journal(folder.journal_path) as shadow:
        return compare(folder.name, record, shadow, account)


def compare(name: str, record: ShadowRecord, shadow: Journal, account: Journal) -> ShadowComparison:
    span = record_span(record, shadow)
    days = daily_differences(shadow, account, span)
    interval = confidence_sequence(list(days.compared.values()))
    calls = list(filter(None, shadow.values(CallRow.exchange, day=span, mind=MindKind.MODEL)))
    paid = sum((call.cost for call in calls), Decimal(0))
    closed = max(account.values(CloseRow.day, day=span), default=record.first_day)
    lately = _failures(shadow, account, Between(closed, span.last))
    return ShadowComparison(
        name,
        interval.days,
        interval.effect,
        interval.low,
        interval.high,
        _verdict(interval),
        len(days.left_out),
        record.first_day,
        record.overrides,
        paid,
        paid + sum(call.saved for call in calls),
        Decimal(sum(account.values(CallRow.cost_micros, day=span))) / 1_000_000,
        fmean(days.of_fills.values()) if days.of_fills else None,
        record.ended,
        record.failure or (f"{max(lately)}, {lately[max(lately)]}" if lately else ""),
    )


def record_span(record: ShadowRecord, shadow: Journal) -> Between:
    last = max(shadow.values(CloseRow.day), default=record.first_day) if record.ended else None
    return Between(record.first_day, last)


def daily_differences(shadow: Journal, account: Journal, span: Between) -> DailyDifferences:
    market = {row.day: row.benchmark_return for row in account.rows(BarsRow, day=span)}
    ours, theirs = _closes(shadow, span), _closes(account, span)
    failed, provenance = _failures(shadow, account, span), read_provenance(account)
    at_alpaca = provenance is not None and not provenance.is_simulated
    costs = (FillCosts(shadow, span), FillCosts(account, span)) if at_alpaca else None
    return paired_differences(ours, theirs, market, failed, costs)


def paired_differences(
    ours: Mapping[date, Snapshot],
    theirs: Mapping[date, Snapshot],
    market: Mapping[date, float | None],
    failed: Mapping[date, str],
    costs: tuple[FillCosts, FillCosts] | None = None,
) -> DailyDifferences:
    """The market's part is the difference in exposure times the benchmark's return.

    Exposure is that of the close before, since the day's own depends on what the market did.
    """
    rate, last_graded = costs[0].rate if costs else 0.0, max(market, default=date.min)
    days, tilt = DailyDifferences(), 0.0
    for day, close in theirs.items():
        if day > last_graded:
            break
        own, other, benchmark = _return(ours.get(day)), _return(close), market.get(day)
        if day in failed or own is None or other is None:
            days.left_out[day] = failed.get(day, "no close was recorded")
        elif tilt and benchmark is None:
            days.left_out[day] = "the benchmark has no price"
        else:
            if costs:
                own_cost = costs[0].beyond(rate, day) / (ours[day].previous_equity or 1)
                other_cost = costs[1].beyond(rate, day) / (close.previous_equity or 1)
                days.of_fills[day] = other_cost - own_cost
            days.compared[day] = own - other - tilt * (benchmark or 0) - days.of_fills.get(day, 0)
        if day in ours:
            tilt = ours[day].net_exposure - close.net_exposure
    return days


def _closes(journal: Journal, span: Between) -> dict[date, Snapshot]:
    return dict(sorted((row.day, row.snapshot) for row in journal.rows(CloseRow, day=span)))


def _return(close: Snapshot | None) -> float | None:
    if close is None or close.equity is None or not close.previous_equity:
        return None
    return float(close.equity) / close.previous_equity - 1


def _failures(shadow: Journal, account: Journal, span: Between) -> dict[date, str]:
    """The first failure of each day. A step that succeeded on a later try is none."""
    failures: dict[date, str] = {}
    # The learning step reads this every day, so only the rows of unfinished days are parsed.
    begun = {step: set(shadow.values(StepRow.day, day=span, step=step)) for step in _DECIDING}
    unfinished = set[date]()
    for step, days in begun.items():
        done = shadow.values(StepRow.day, day=span, step=step, status=StepStatus.DONE)
        unfinished |= days.difference(done)
    steps = {(r.day, r.step): r for r in shadow.rows(StepRow, day=unfinished, step=_DECIDING)}
    closed = set(account.values(CloseRow.day, day=span))
    for (day, step), row in steps.items():
        if row.status is not StepStatus.DONE and (row.detail or day in closed):
            failures.setdefault(day, f"{step}: {row.detail or 'it did not finish'}")
    for call in shadow.rows(CallRow, day=span, outcome=Outcome.FAILED):
        failures.setdefault(call.day, f"{call.role}: {call.summary}")
    for day in account.values(DecisionRow.day, day=span, step=Step.MORNING):
        if day in closed and day not in begun[Step.MORNING]:
            failures.setdefault(day, "it did not run")
    return failures


def _verdict(interval: SequentialInterval) -> ShadowVerdict:
    if not interval.significant:
        return ShadowVerdict.INCONCLUSIVE
    return ShadowVerdict.BETTER if (interval.effect or 0) > 0 else ShadowVerdict.WORSE
