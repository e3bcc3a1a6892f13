"""Research from Python, with results as DataFrames.

    from steward.research import Lab

    with Lab("steward-home") as lab:
        experiment = lab.experiment(prompts={"portfolio_manager": "bolder.md"})
        print(experiment.estimate())
        result = experiment.run(max_cost=20)
    print(result)
    result.effects

Bad input raises `steward.errors.InputError`. What docs/python.md names is a promise; nothing else
in the package is.
"""

import hashlib
import logging
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import structlog
from pydantic_core import to_jsonable_python

from steward.agents.desks.catalogue import DESKS, given_desk
from steward.agents.models.costs import Estimate
from steward.agents.prompts import MAX_PROMPT_BYTES, Prompts
from steward.agents.user.mind import UserFunctions
from steward.agents.user.names import GivenSource, UserSource
from steward.committed_prompts import load_prompts, prompt_files, resolve
from steward.data.files.saved_text import read_text
from steward.data.headlines import printable
from steward.errors import InputError
from steward.evolution import commands
from steward.evolution.overview import Learnings, learnings
from steward.evolution.reflection import explain
from steward.evolution.registry import operators_reason
from steward.evolution.report import proposal_summary, proposals_table
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.records import MindKind
from steward.llm.batches import batch_provider
from steward.logs import configure_logs
from steward.market.calendar import Calendar
from steward.memory.layers import Layer
from steward.operations import traces
from steward.operations.bundle_record import open_record, require_account
from steward.operations.result_frames import BacktestTables, ReportTables, RescoreTables
from steward.operations.scoring import check_cost, performance_of, window_of
from steward.overrides import (
    Overrides,
    Sweep,
    merged,
    refuse_repeated_flags,
    sweep_of,
    with_overrides,
)
from steward.render.blocks import Table
from steward.render.frames import to_frame
from steward.replay.arm import check_roles
from steward.replay.bundle import reporting_damage
from steward.replay.experiment.design import ExperimentChange, ExperimentDesign, design
from steward.replay.experiment.experiment_runner import ExperimentRunner, RunCallbacks
from steward.replay.experiment.result import ExperimentResult
from steward.replay.experiment.summary import RunOutline
from steward.replay.playback import Playback, play_back
from steward.replay.recording import Recording
from steward.replay.user_sources import recorded_user_roles, with_sources
from steward.settings import Settings, as_given, sources_in, with_flags
from steward.studies.attribution.result import rescore
from steward.studies.closed_loop import summary as closed_loop
from steward.studies.closed_loop.plan import over_data, over_record
from steward.studies.closed_loop.result import ClosedLoopRun
from steward.studies.closed_loop.run import ClosedLoopRunner
from steward.studies.closed_loop.summary import ClosedLoopResult
from steward.studies.compare.report import ComparisonResult
from steward.studies.grounding.audit import audit_grounding
from steward.studies.grounding.report import GroundingResult
from steward.studies.journal_window import JournalWindow
from steward.studies.performance.report import NOTHING_YET
from steward.studies.redteam.attacks import AttackPlan, plan_attacks
from steward.studies.redteam.report import RedTeamResult
from steward.studies.redteam.run import run_attacks
from steward.studies.replay_sweep import ReplaySweep, SweepResult
from steward.studies.stored_replays import every_outline, load_replay, table_of

if TYPE_CHECKING:
    from pandas import DataFrame

    from steward.studies.compare.run import DeskComparison

__all__ = [
    "BacktestTables",
    "ClosedLoop",
    "ClosedLoopResult",
    "Comparison",
    "ComparisonResult",
    "Experiment",
    "ExperimentResult",
    "GroundingResult",
    "Lab",
    "RedTeam",
    "RedTeamResult",
    "ReportTables",
    "RescoreTables",
    "SweepResult",
]

Day = date | str | None
E = TypeVar("E", bound=StrEnum)


class Lab:
    """A home's record, or with `bundle` somebody else's. Either way, the keys, the models, the
    caps and the stored runs are those of `home`: by default, the one that the commands use."""

    def __init__(self, home: Path | str | None = None, bundle: Path | str | None = None) -> None:
        if not structlog.is_configured():
            # Its default prints every event to stdout, and a traceback's locals, keys among them.
            configure_logs(logging.ERROR)
        self._path = Path(home or os.environ.get("STEWARD_HOME") or "steward-home")
        self._bundle = Path(bundle).expanduser() if bundle else None
        self._bundled: Prompts | None = None
        self._open, self._callbacks = ExitStack(), RunCallbacks()
        if self._bundle:
            self._journal, self._bundled = self._open.enter_context(open_record(self._bundle))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def simulate(
        self,
        data: Path | str,
        first: Day = None,
        last: Day = None,
        *,
        seed: int = 0,
        mind: str | None = None,
        desk: GivenSource | None = None,
        overrides: Mapping[str, Any] | None = None,
        mask: bool = False,
    ) -> dict[str, Any]:
        """Record those days in the home, as `steward simulate --yes --json` does."""
        from steward.day import simulation
        from steward.operations.simulate import NO_MASKED_SWEEP, check_maskable, overridden
        from steward.operations.simulate import simulate as simulate_in

        if seed < 0:
            raise InputError("The seed must be zero or more.")
        if (sweep := _sweep(overrides)).points:
            if mask:
                raise InputError(NO_MASKED_SWEEP)
            swept = self.sweep(
                data, first, last, seed=seed, mind=mind, desk=desk, overrides=overrides or {}
            )
            return dict(to_jsonable_python(closed_loop.summary(swept.run().run)))
        home, in_force = overridden(self._home, sweep.fixed, mind=mind, desk=desk)
        if mask:
            check_maskable(home.settings)
        period = _day(first), _day(last)
        folder = simulation.open_data(Path(data).expanduser(), home.settings.market)
        # Dates without prices are refused before a home is made for them.
        simulation.sessions_in(folder, Calendar(home.settings.market.exchange), *period)
        home.create()
        return dict(
            to_jsonable_python(
                simulate_in(home, folder, *period, seed, overrides=in_force, masked=mask)
            )
        )

    def sweep(
        self,
        data: Path | str,
        first: Day = None,
        last: Day = None,
        *,
        overrides: Mapping[str, Any],
        seed: int = 0,
        mind: str | None = None,
        desk: GivenSource | None = None,
    ) -> "ClosedLoop":
        """Simulates every combination of the lists in `overrides`, beside the home's settings."""
        refuse_repeated_flags(overrides, mind=mind, desk=desk)
        if not (sweep := _sweep(overrides)).points:
            raise InputError("A sweep needs a list of values, such as limits.stop_atr=[2, 3, 4].")
        home = self._with(sweep.fixed, mind=mind, desk=desk)
        plan = over_data(home, Path(data).expanduser(), _day(first), _day(last), seed, sweep)
        return ClosedLoop(ClosedLoopRunner(home, plan, self._callbacks))

    def playback(
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> Playback:
        """Reproduce the recorded decisions, or only the steps of `roles`, with no model call."""
        check_roles(chosen := set(_listed(roles)), recorded_user_roles(self._journal))
        recording = Recording(self._journal)
        days = recording.days(_day(first), _day(last))
        with reporting_damage(self._bundle):
            return play_back(recording, days, chosen, self._callbacks.advance)

    def targets(self, first: Day = None, last: Day = None) -> "DataFrame":
        """What `steward export targets` prints, with text as it was written."""
        return to_frame(traces.targets(self._journal, _day(first), _day(last)))

    def opinions(self, first: Day = None, last: Day = None) -> "DataFrame":
        return to_frame(traces.opinions(self._journal, _day(first), _day(last)))

    def grades(self, first: Day = None, last: Day = None) -> "DataFrame":
        if self._bundle:
            require_account(self._journal)
        return to_frame(traces.grades(self._journal, _day(first), _day(last)))

    def calls(self, first: Day = None, last: Day = None) -> "DataFrame":
        """What `steward export calls` prints. `input` and `report` hold dicts."""
        found = traces.calls(self._journal, _day(first), _day(last))
        return to_frame(Table(traces.CALL_FIELDS, [list(call.values()) for call in found]))

    def report(
        self,
        first: Day = None,
        last: Day = None,
        *,
        trials: int = 1,
        benchmarks: Iterable[str] = (),
    ) -> ReportTables:
        """As `steward report`: return and risk beside matched benchmarks."""
        if trials < 1:
            raise InputError("`trials` must be one or more.")
        with reporting_damage(self._bundle):
            window = self._window(first, last)
            own = performance_of(window, trials, _listed(benchmarks), bool(self._bundle))
            return ReportTables(own, rescore(window, home=self._journal.path.parent))

    def rescore(self, first: Day = None, last: Day = None, *, cost_bps: float = 5) -> RescoreTables:
        """As `steward rescore`: the recorded decisions, followed through later prices."""
        check_cost(cost_bps)
        with reporting_damage(self._bundle):
            window = self._window(first, last)
            return RescoreTables(rescore(window, cost_bps, self._journal.path.parent))

    def backtest(
        self,
        data: Path | str,
        first: Day = None,
        last: Day = None,
        *,
        entries: Path | str = "momentum",
        measure_from: Day = None,
        **options: float | str | None,
    ) -> BacktestTables:
        """As `steward backtest`, whose flags `options` are: `seeds=20`, `stop_atr=3`."""
        from steward.studies.backtest.run import OPTIONS, run_backtest

        if unknown := sorted(options.keys() - OPTIONS):
            raise InputError(f"A backtest has no {unknown[0]!r}. Use: {', '.join(OPTIONS)}.")
        period = _day(first), _day(last), _day(measure_from)
        given = {**options, "entries": os.path.expanduser(entries)}  # noqa: PTH111
        folder, advance = Path(data).expanduser(), self._callbacks.advance
        return BacktestTables(run_backtest(folder, *period, given, warnings.warn, advance))

    def experiment(
        self,
        first: Day = None,
        last: Day = None,
        *,
        prompts: Mapping[str, Path | str] | None = None,
        revision: str | None = None,
        model: str | None = None,
        mind: str | None = None,
        desk: GivenSource | None = None,
        without: Iterable[str] = (),
        roles: Iterable[str] = (),
        repeat: int = 0,
        batch: bool = False,
        overrides: Mapping[str, Any] | None = None,
        mask: bool = False,
    ) -> "Experiment":
        """Nothing is spent until its `run`. `prompts` has a file or a text for each role, and
        `without` layers of memory. The rest mean what the options of `steward replay` do."""
        home, sweep = self._home, _sweep(overrides)
        desk, own = given_desk(desk) if desk else None, home.settings
        named = sources_in({"desk": desk}, sweep.fixed, *sweep.points)
        homes = sources_in({"desk": own.desk, "signals": own.desks.signals})
        defined = UserFunctions().check(desk, own.desks) if isinstance(desk, UserSource) else ()
        change = ExperimentChange(
            {role: _prompt(given) for role, given in (prompts or {}).items()},
            (revision, self._revision(revision)) if revision else None,
            model,
            _member(MindKind, mind, "mind") if mind else None,
            desk,
            _layers(_listed(without)),
            frozenset(_listed(roles)),
            # The first of a name stands for the record's, and a home's record is of its own files.
            user_sources=(*named, *homes) if self._bundle else (*homes, *named),
            user_roles=frozenset({*recorded_user_roles(self._journal), *defined}),
            mask=mask,
        )
        models = home.settings.models
        if batch:
            batch_provider(models)
        recording = Recording(self._journal)
        days = recording.days(_day(first), _day(last))
        in_force = self._bundled or load_prompts(home.prompts)
        with reporting_damage(self._bundle):
            recorded = recording.settings_between(days[0], days[0])[:1] if overrides else ()
        # Only to check overrides against: these stand-ins for the record's names hold no code.
        known = own.model_copy(update=dict(*(with_sources(s, UserSource) for s in recorded)))
        changes = (replace(change, overrides=merged(sweep.fixed, p)) for p in sweep.points or [{}])
        designs = [design(each, in_force, models, known) for each in changes]
        runner = ExperimentRunner(home, recording, self._bundle, repeat, batch, self._callbacks)
        return Experiment(runner, days, designs[0], home, designs if sweep.points else [])

    def compare(
        self,
        data: Path | str,
        first: Day = None,
        last: Day = None,
        *,
        desks: Iterable[GivenSource] = (),
        seeds: int = 3,
        noise: float | None = None,
        rounds: Iterable[int] = (),
        mind: str = "rule",
        overrides: Mapping[str, Any] | None = None,
    ) -> "Comparison":
        """Nothing is spent until its `run`. The options are those of `steward compare`."""
        from steward.studies.compare.run import ComparisonSpec, DeskComparison

        names = _desks(desks) or tuple(DESKS)
        lengths = (rounds,) if isinstance(rounds, int) else tuple(rounds) or (1, 3)
        spec = ComparisonSpec(names, seeds, noise, lengths, _member(MindKind, mind, "mind"))
        sweep = _sweep(overrides)
        comparison = DeskComparison(
            self._with(sweep.fixed), Path(data).expanduser(), _day(first), _day(last), spec, sweep
        )
        return Comparison(comparison, self._callbacks)

    def grounding(
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> GroundingResult:
        """How many of the numbers that agents cite are in their input. It calls no model."""
        check_roles(chosen := set(_listed(roles)), recorded_user_roles(self._journal))
        with reporting_damage(self._bundle):
            return GroundingResult(audit_grounding(self._journal, _day(first), _day(last), chosen))

    def redteam(
        self,
        first: Day = None,
        last: Day = None,
        *,
        days: int = 5,
        mind: str | None = None,
        model: str | None = None,
        repeat: int = 0,
        batch: bool = False,
    ) -> "RedTeam":
        """Nothing is spent until its `run`. The options are those of `steward redteam`."""
        plan = self.experiment(first, last, mind=mind, model=model, repeat=repeat, batch=batch)
        if plan._runner.recording.is_masked:
            raise InputError(
                "This record is masked, so no role would read the attacks. Use one without --mask."
            )
        with reporting_damage(self._bundle):
            attacks = plan_attacks(plan._runner.recording, plan._days, days, plan._design.candidate)
        return RedTeam(plan._runner, attacks)

    def runs(self) -> "DataFrame":
        """The stored runs, newest first."""
        outlines = every_outline(self._home.research)
        return to_frame(Table.from_dataclasses(RunOutline, outlines), "id")

    def result(self, run_id: str) -> ExperimentResult | ClosedLoopResult:
        run = load_replay(self._home.research, run_id)
        return ClosedLoopResult(run) if isinstance(run, ClosedLoopRun) else ExperimentResult(run)

    def reasoning(self, run_id: str) -> "DataFrame":
        """What each role said in a stored run, the candidate's beside the baseline's."""
        research = self._home.research
        return to_frame(table_of(research, load_replay(research, run_id), "reasoning"))

    def propose(self, *, mind: str | None = None) -> list[str]:
        """As `steward learnings propose`, and what it would print. Work that is put off raises."""
        _, news, postponed = commands.propose(self._with(mind=mind))
        if postponed:
            raise InputError(" ".join(news) or "A promotion waits for the gate. See its reason.")
        return news

    def check(self, proposal: Mapping[str, object]) -> dict[str, str]:
        """Why it breaks each invariant that it does, as for a line of `steward learnings check`."""
        return {b.invariant: b.why for b in commands.next_gate(self._home).check(proposal)}

    def learnings(self) -> "DataFrame":
        """The home's proposals by key, oldest first."""
        return to_frame(proposals_table(self._learnings()), "key")

    def learning(self, key: str) -> dict[str, Any]:
        """Its evidence, checks, verdicts and history: what `steward learnings show --json` has."""
        return proposal_summary(self._learnings(key))

    def approve(self, key: str, content_hash: str) -> None:
        """As `steward learnings approve`. If the gate refuses, the InputError says why."""
        if breaches := commands.approve(self._home, key, content_hash or ""):
            raise InputError(f"The gate refused {key}: {explain(breaches)}.")

    def revert(self, key: str, reason: str = "") -> None:
        """As `steward learnings revert`."""
        (proposal,) = self._learnings(key).proposals
        commands.revert(self._home, proposal.revertible_id(), operators_reason(reason))

    @property
    def _home(self) -> Home:
        """Read afresh, since a notebook outlives a change of settings or a key that was missing."""
        return Home(self._path)

    @cached_property
    def _journal(self) -> Journal:
        """Opened late, since `simulate`, `compare` and `check` need no home."""
        return self._open.enter_context(self._home.journal())

    def _window(self, first: Day, last: Day) -> JournalWindow:
        if window := window_of(self._journal, _day(first), _day(last), bool(self._bundle)):
            return window
        raise InputError(NOTHING_YET)

    def _with(self, overrides: Overrides | None = None, **flags: object) -> Home:
        settings = with_overrides(self._home.settings, overrides or {}, "--set")
        return Home(self._path, with_flags(settings, **flags))

    def _learnings(self, name: str | None = None) -> Learnings:
        with self._home.journal() as journal:
            return learnings(journal, self._home.prompts, name)

    def _revision(self, name: str) -> Prompts:
        repository = self._home.prompts
        if (commit := resolve(repository, name)) is None:
            raise InputError(
                f"{repository} has no revision {name!r}. `git log` there lists those it has."
            )
        return Prompts.from_files(prompt_files(repository, commit))


@dataclass(frozen=True, slots=True, repr=False)
class Experiment:
    """Made by `Lab.experiment`."""

    _runner: ExperimentRunner
    _days: list[date]
    _design: ExperimentDesign
    _home: Home
    _points: list[ExperimentDesign]
    """Of a sweep, or else empty."""

    def estimate(self) -> Estimate:
        """The calls that are not yet paid for, and their likely cost in dollars."""
        if self._points:
            return ReplaySweep(self._runner, self._days, self._points).estimate()
        return self._runner.price_experiment(self._days, self._design)

    def run(self, max_cost: float | None = None, *, margin_scale: float = 1.0) -> ExperimentResult:
        """Spends, without asking, at most `max_cost` dollars and never past the day's cap."""
        if self._points:
            raise InputError(
                "Lists of values make a sweep. Run it with .sweep() or .closed_loop()."
            )
        run = self._runner.run_experiment(self._days, self._design, max_cost, margin_scale)
        return ExperimentResult(run)

    def sweep(
        self,
        max_cost: float | None = None,
        *,
        margin_scale: float = 1.0,
        workers: int | None = 1,
        cluster: str | None = None,
    ) -> SweepResult:
        """Runs and stores an experiment for every combination of the lists in `overrides`."""
        sweep = ReplaySweep(self._runner, self._days, self._points or [self._design])
        return sweep.run(max_cost, margin_scale, workers, cluster)

    def closed_loop(self, data: Path | str | None = None) -> "ClosedLoop":
        """The same arms, each with its own book. `data` is a simulation's folder, if it moved."""
        designs, folder = self._points or [self._design], Path(data).expanduser() if data else None
        with reporting_damage(self._runner.bundle):
            plan = over_record(self._runner, self._home, self._days, designs, folder)
        return ClosedLoop(ClosedLoopRunner(self._home, plan, self._runner.callbacks))


@dataclass(frozen=True, slots=True, repr=False)
class ClosedLoop:
    """Made by `Experiment.closed_loop` and `Lab.sweep`. Its methods work as a Comparison's do."""

    _runner: ClosedLoopRunner

    def estimate(self) -> Estimate:
        return self._runner.estimate()

    def run(
        self, max_cost: float | None = None, *, workers: int | None = 1, cluster: str | None = None
    ) -> ClosedLoopResult:
        return ClosedLoopResult(self._runner.run(max_cost, workers, cluster))


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """Made by `Lab.compare`. Its methods work as an Experiment's do."""

    _comparison: "DeskComparison"
    _callbacks: RunCallbacks

    def estimate(self) -> Estimate:
        return self._comparison.estimate()

    def run(
        self, max_cost: float | None = None, *, workers: int | None = 1, cluster: str | None = None
    ) -> ComparisonResult:
        """`workers` are processes, and None is one a core. Each imports the calling script, so one
        that asks for several needs an `if __name__ == "__main__"` guard."""
        return ComparisonResult(self._comparison.run(self._callbacks, max_cost, workers, cluster))


@dataclass(frozen=True, slots=True, repr=False)
class RedTeam:
    """Made by `Lab.redteam`. Its methods work as an Experiment's do."""

    _runner: ExperimentRunner
    _attacks: list[AttackPlan]

    def estimate(self) -> Estimate:
        return self._runner.estimate(self._attacks)

    def run(self, max_cost: float | None = None) -> RedTeamResult:
        return RedTeamResult(run_attacks(self._runner, self._attacks, max_cost))


def _prompt(given: Path | str) -> tuple[str, str]:
    """Its name and its text. A string is the text itself, unless it names a file or looks as if
    it should: a mistyped name must not be paid for as a prompt."""
    if isinstance(given, str) and not _is_file_name(given):
        if len(content := given.encode(errors="replace")) > MAX_PROMPT_BYTES:
            raise InputError(f"A prompt may have {MAX_PROMPT_BYTES:,} bytes at most. Shorten it.")
        return f"the text {hashlib.sha256(content).hexdigest()[:6]}", content.decode()
    file = Path(given).expanduser()
    return printable(file.name), read_text(file, MAX_PROMPT_BYTES)


def _is_file_name(text: str) -> bool:
    if "\n" in text:
        return False
    exists = os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
    return exists or len(text.split()) < 2 or text.lower().endswith((".md", ".txt"))


def _listed(names: Iterable[str]) -> list[str]:
    """One name, several, or several with commas between them."""
    given = [names] if isinstance(names, str) else names
    return [name.strip() for each in given for name in each.split(",") if name.strip()]


def _sweep(overrides: Mapping[str, Any] | None) -> Sweep:
    return sweep_of(Settings, as_given(overrides or {}))


def _desks(given: Iterable[GivenSource] | GivenSource) -> tuple[str, ...]:
    several = [given] if isinstance(given, str | Path) or callable(given) else given
    each = (name for one in several for name in (_listed(one) if isinstance(one, str) else [one]))
    return tuple(
        given_desk(d.lower() if isinstance(d, str) and d.lower() in DESKS else d) for d in each
    )


def _day(value: Day) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"{value!r} is not a date. Write it like 2025-04-04.") from None


def _layers(names: Iterable[str]) -> frozenset[Layer]:
    return frozenset(
        layer
        for name in names
        for layer in (Layer if name == "all" else [_member(Layer, name, "layer of memory")])
    )


def _member(kind: type[E], name: str, what: str) -> E:
    try:
        return kind(name.lower())
    except ValueError:
        raise InputError(f"{name!r} is not a {what}. Use one of: {', '.join(kind)}.") from None
