"""Runs desks over the same days and seeds, in scratch homes, and keeps what they showed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import chain, product
from pathlib import Path

from steward import __version__
from steward.agents.desks.debate import DEBATE
from steward.agents.models.costs import Estimate
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.agents.user.mind import UserFunctions
from steward.agents.user.names import UserSource, require_distinct_names
from steward.committed_prompts import load_prompts
from steward.data.files.folder import DataFolder
from steward.day.factor_file import read_factor_file
from steward.day.minds import check_ready, daily_estimate
from steward.day.settings import DaySettings, check_may_differ
from steward.day.simulation import open_data, sessions_in
from steward.day.trader import universe
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.records import MindKind
from steward.llm.client import resumable_client
from steward.llm.endpoint import other_server
from steward.llm.settings import ModelSettings
from steward.market.calendar import Calendar
from steward.market.clock import WallClock
from steward.overrides import Sweep, allow_only, describe, merged, refuse_keys, with_overrides
from steward.replay.experiment.experiment_runner import RunCallbacks
from steward.studies.compare import ranking
from steward.studies.compare import result as store
from steward.studies.compare.baselines import baseline_books
from steward.studies.compare.desk_run import DeskConfig, DeskRun
from steward.studies.compare.fingerprint import configuration_fingerprint, fingerprint
from steward.studies.compare.ranking import ComparedDesks
from steward.studies.compare.report import ComparisonResult
from steward.studies.compare.rerun import Rerun
from steward.studies.compare.result import StoredComparison
from steward.studies.jobs.inputs import JobInputs, SimulationFiles, portable
from steward.studies.jobs.workers import on_workers

_NOISE = 0.3
_QUARTER = 63
_SET_BY_COMPARE = {
    ("desk", "mind", "desks.debate_rounds"): "Use --desks, --mind or --rounds.",
    ("simulation.spread_bps", "simulation.fee_bps"): "It shows returns at 0, 10 and 20 bp.",
    ("rules_apply_learnings",): "Its rules apply none.",
}
_MOST_SEEDS, _MOST_ROUNDS = 100, 20


@dataclass(frozen=True, slots=True)
class ComparisonSpec:
    """What to compare. The fields are named after the command's flags."""

    desks: tuple[str, ...]
    seeds: int
    noise: float | None
    """For rule minds only."""
    rounds: tuple[int, ...]
    mind: MindKind

    def __post_init__(self) -> None:
        require_distinct_names(self.desks)
        if not 1 <= self.seeds <= _MOST_SEEDS:
            raise InputError(f"--seeds cannot be {self.seeds}. Give 1 to {_MOST_SEEDS}.")
        if not all(1 <= count <= _MOST_ROUNDS for count in self.rounds):
            raise InputError(f"--rounds takes numbers from 1 to {_MOST_ROUNDS}, such as 1,3.")
        if self.noise is not None and not 0 <= self.noise <= 2:
            raise InputError(f"--noise cannot be {self.noise}. Give 0 to 2; signals span -1 to 1.")
        if self.noise and self.mind is MindKind.MODEL:
            raise InputError("--noise is for rule minds: models bring their own. Leave it out.")

    def compared(self, points: Iterable[str] = ("",)) -> ComparedDesks:
        noise = _NOISE if self.noise is None and self.mind is MindKind.RULE else self.noise
        desks, rules = list[DeskConfig](), list[DeskConfig]()
        for desk, (number, point) in product(dict.fromkeys(self.desks), enumerate(points, 1)):
            rule = DeskConfig(desk, point=point, point_number=number if point else 0)
            lengths = sorted(set(self.rounds)) if desk == DEBATE.name else [None]
            own_noise = 0.0 if isinstance(desk, UserSource) else noise or 0.0
            desks += [replace(rule, mind=self.mind, noise=own_noise, rounds=n) for n in lengths]
            # Without noise, more rounds change nothing.
            if not isinstance(desk, UserSource):  # Whose roles need have no rules.
                rules.append(replace(rule, rounds=lengths[0]))
        return ComparedDesks(tuple(desks), tuple(each for each in rules if each not in desks))


class Comparison:
    """Made by `Lab.compare`: desks on some data, by default its last quarter. It needs no home."""

    def __init__(
        self,
        home: HomeFolder[TraderSettings],
        data: Path,
        first: date | None,
        last: date | None,
        spec: ComparisonSpec,
        sweep: Sweep,
        callbacks: RunCallbacks,
    ) -> None:
        """`home` already has the sweep's fixed overrides in place."""
        own, self._home, self._fixed = home.settings, home, describe(sweep.fixed)
        self._points, self._callbacks = _points(own, sweep), callbacks
        self._compared = spec.compared(self._points)
        self._paid, self._inputs = spec.mind is MindKind.MODEL, _inputs(own, data)
        self._days = _days(self._inputs, Calendar(own.market.exchange), first, last)
        self._prompts = load_prompts(home.prompts) if self._paid else Prompts.shipped()
        server = other_server(own.models, home.environ) if self._paid else ""
        settings = {e: _settings(self._points[e.point], e) for _, e in self._compared.kinds()}
        functions = UserFunctions()
        for each in settings.values():
            functions.check(each.desk, each.desks)
        self._names = {
            e: configuration_fingerprint(e, settings[e], self._prompts, server) for e in settings
        }
        if len(set(self._names.values())) < len(self._names):
            raise InputError("--set: two points of the sweep have the same settings. Drop one.")
        period, given = (self._days[0], self._days[-1]), self._inputs.fingerprint()
        self._reruns = {
            fingerprint(name, seed, *period, given, __version__): Rerun(
                e, seed, *period, settings[e]
            )
            for e, name in self._names.items()
            for seed in range(spec.seeds)
        }

    def estimate(self) -> Estimate:
        """Estimates the cost with ten holdings. A rerun that was cut short is counted in full."""
        unpaid = self._missing(self._kept(), MindKind.MODEL).values()
        # A provider's address can be what finds its prices.
        priced = (r.settings.model_copy(update={"models": self._models(r)}) for r in unpaid)
        daily, days = list(map(daily_estimate, priced)), len(self._days)
        calls, cost = sum(day.calls for day in daily), sum((day.cost for day in daily), Decimal(0))
        return Estimate(days, days * calls, days * cost)

    def run(
        self, max_cost: float | None = None, *, workers: int | None = 1, cluster: str | None = None
    ) -> ComparisonResult:
        """`workers` are processes, and None is one a core. Each imports the calling script, so one
        that asks for several needs an `if __name__ == "__main__"` guard."""
        home, callbacks, done = self._home, self._callbacks, self._kept()
        by_rule, by_model = self._missing(done, MindKind.RULE), self._missing(done, MindKind.MODEL)
        entrants = [rerun.settings for rerun in self._reruns.values()]
        for rerun in by_model.values():
            check_ready(self._models(rerun), home.environ, home.settings, *entrants)
        cap = callbacks.allow(home, self.estimate(), max_cost)
        finished = chain(
            on_workers(by_rule, JobInputs(home.settings.market, self._inputs), workers, cluster),
            self._by_model(by_model, cap) if by_model else (),
        )
        # What was paid for is kept even without a home, beside the ledger that counted it.
        keeping = self._paid or home.is_set_up
        callbacks.advance(len(done), len(self._reruns))
        for key, run in finished:
            done[key] = run
            if keeping and not run.bill.failures:
                store.rerun_store(home.research).save(key, run)
            callbacks.advance(len(done), len(self._reruns))
        result = self._conclude(done)
        if keeping:
            store.comparison_store(home.research).save(result.id, result)
        return ComparisonResult(result)

    def _models(self, rerun: Rerun) -> ModelSettings:
        """With the addresses, which a rerun's own settings lack."""
        return self._points[rerun.entrant.point].models

    def _kept(self) -> dict[str, DeskRun]:
        """None of a user's code, which may import or read files that no fingerprint covers."""
        ours = (k for k, r in self._reruns.items() if not r.user_sources)
        found = {key: store.kept_run(self._home.research, key) for key in ours}
        return {key: run for key, run in found.items() if run}

    def _missing(self, done: Mapping[str, DeskRun], mind: MindKind) -> dict[str, Rerun]:
        return {k: r for k, r in self._reruns.items() if k not in done and r.entrant.mind is mind}

    def _by_model(
        self, reruns: Mapping[str, Rerun], cap: Decimal | None
    ) -> Iterator[tuple[str, DeskRun]]:
        """Runs model reruns in this process, so keys stay here and one ledger counts each call."""
        home, models = self._home, self._home.settings.models
        client = resumable_client(models, home.environ, home.path, "compare", max_cost=cap)
        for key, rerun in reruns.items():
            model = ModelMind(client, self._models(rerun), self._prompts, rerun.seed)
            yield key, rerun.by_model(self._inputs, model)

    def _conclude(self, done: Mapping[str, DeskRun]) -> StoredComparison:
        compared, names = self._compared, self._names
        runs = {e: [done[key] for key, r in self._reruns.items() if r.entrant == e] for e in names}
        lead = runs[compared.desks[0]][0]
        first, last = lead.days[0], lead.days[-1]
        signals = (
            fingerprint(names[e], signal) for e, signal in ranking.signals_of(compared, runs)
        )
        tried = (*names.values(), *signals)
        earlier = store.list_comparisons(self._home.research)
        overlapping = (c.configurations for c in earlier if c.first <= last and first <= c.last)
        trials = len({*tried, *chain.from_iterable(overlapping)})
        caveats = [note for own in runs.values() for run in own for note in run.caveats]
        if not any(lead.cash_rates):
            caveats.append("There is no cash rate, so cash earns nothing and none is subtracted.")
        baselines = _baselines(self._home.settings, self._inputs.data, lead.days)
        costs = (run.bill for e in names if e.mind is MindKind.MODEL for run in runs[e])
        return StoredComparison(
            format=store.FORMAT,
            id=fingerprint(sorted(self._reruns))[:10],
            finished_at=WallClock().now(),
            version=__version__,
            first=first,
            last=last,
            days=len(lead.days),
            seeds=len(runs[compared.desks[0]]),
            evidence=lead.evidence,
            caveats=tuple(dict.fromkeys(caveats)),
            rows=tuple(ranking.rows(compared, runs, baselines, trials)),
            findings=tuple(ranking.findings(compared, runs, baselines)),
            configurations=tried,
            trials=trials,
            spent=round(Decimal(sum(cost.dollars or 0 for cost in costs)), 6),
            overrides=self._fixed,
        )


def _points(own: TraderSettings, sweep: Sweep) -> dict[str, TraderSettings]:
    """The settings of each point, by its description. Without a sweep there is one."""
    found = {describe(point): with_overrides(own, point, "--set") for point in sweep.points}
    given = merged(sweep.fixed, *sweep.points)
    allow_only(given, (*DaySettings.model_fields, "simulation"), "has no effect on a comparison.")
    for names, instead in _SET_BY_COMPARE.items():
        refuse_keys(given, names, f"is chosen by the comparison. {instead}")
    for point in sweep.points:
        check_may_differ(point)
    return found or {"": own}


def _baselines(
    settings: TraderSettings, data: DataFolder, days: Sequence[date]
) -> ranking.Baselines:
    """On the universe's stocks, or on its unleveraged funds if it has none."""
    plain = [each for each in universe(settings, data.instruments).values() if each.leverage == 1]
    symbols = [each.symbol for each in plain if not each.is_fund] or [each.symbol for each in plain]
    return baseline_books(
        {symbol: data.daily[symbol] for symbol in symbols},
        days,
        lambda day: data.membership.non_members(symbols, day) if data.membership else (),
        {(symbol, end.day): end.price for symbol, ends in data.delistings.items() for end in ends},
    )


def _days(
    inputs: SimulationFiles, calendar: Calendar, first: date | None, last: date | None
) -> list[date]:
    days = [session.day for session in sessions_in(inputs.data, calendar, first, last)]
    return days if first else days[-_QUARTER:]


def _inputs(settings: TraderSettings, data: Path) -> SimulationFiles:
    """Opens the data, and refuses now what every run would refuse."""
    folder = open_data(data, settings.market)
    universe(settings, folder.instruments)
    if factor_file := settings.desks.factor_file:
        read_factor_file(factor_file)
    return SimulationFiles(folder, factor_file)


def _settings(own: TraderSettings, config: DeskConfig) -> TraderSettings:
    """Trades are free, so that costs can be charged afterwards at any rate."""
    rounds = {"debate_rounds": config.rounds} if config.rounds else {}
    changed = {
        "desk": config.desk,
        "mind": config.mind,
        "desks": own.desks.model_copy(update=rounds),
        "simulation": own.simulation.model_copy(update={"spread_bps": 0.0, "fee_bps": 0.0}),
    }
    return portable(own.model_copy(update=changed))
