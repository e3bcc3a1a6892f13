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

import logging
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import structlog
from pydantic_core import to_jsonable_python

from steward.agents.desks.catalogue import DESKS, given_desk
from steward.agents.prompts import Prompts
from steward.agents.user.mind import UserFunctions
from steward.agents.user.names import GivenSource, UserSource
from steward.committed_prompts import load_prompts, prompt_files, resolve
from steward.day import simulation
from steward.errors import InputError
from steward.evolution import commands
from steward.evolution.gate import explain
from steward.evolution.overview import Learnings, learnings
from steward.evolution.registry import operators_reason
from steward.evolution.report import proposal_summary, proposals_table
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.records import MindKind
from steward.llm.batches import batch_provider
from steward.logs import configure_logs
from steward.market.calendar import Calendar
from steward.operations import exports
from steward.operations.arguments import (
    Day,
    parse_date,
    parse_desks,
    parse_layers,
    parse_member,
    parse_names,
    parse_period,
    parse_sweep,
    read_prompt,
)
from steward.operations.bundle_record import open_record, require_account
from steward.operations.result_frames import BacktestTables, ReportTables, RescoreTables
from steward.operations.scoring import check_cost, performance_of, window_of
from steward.operations.simulate import NO_MASKED_SWEEP, overridden
from steward.operations.simulate import simulate as simulate_in
from steward.overrides import Overrides, merged, refuse_repeated_flags, with_overrides
from steward.render.blocks import Table
from steward.render.frames import Frame, to_frame
from steward.replay.arm import check_roles
from steward.replay.bundle import reporting_damage
from steward.replay.experiment.design import ExperimentChange, design
from steward.replay.experiment.experiment_runner import ExperimentRunner, RunCallbacks
from steward.replay.experiment.summary import ExperimentResult, RunOutline
from steward.replay.playback import Playback, play_back
from steward.replay.recording import Recording
from steward.replay.user_sources import recorded_user_roles, with_sources
from steward.settings import sources_in
from steward.studies.attribution.result import rescore
from steward.studies.backtest.run import OPTIONS, run_backtest
from steward.studies.closed_loop import summary as closed_loop
from steward.studies.closed_loop.plan import over_data
from steward.studies.closed_loop.result import ClosedLoopRun
from steward.studies.closed_loop.run import ClosedLoop
from steward.studies.closed_loop.summary import ClosedLoopResult
from steward.studies.compare.report import ComparisonResult
from steward.studies.compare.run import Comparison, ComparisonSpec
from steward.studies.experiment import Experiment, SweepResult
from steward.studies.grounding.audit import audit_grounding
from steward.studies.grounding.report import GroundingResult
from steward.studies.journal_window import JournalWindow
from steward.studies.performance.report import NOTHING_YET
from steward.studies.redteam.report import RedTeamResult
from steward.studies.redteam.run import RedTeam
from steward.studies.stored_replays import every_outline, load_replay, table_of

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
        if seed < 0:
            raise InputError("The seed must be zero or more.")
        if (sweep := parse_sweep(overrides)).points:
            if mask:
                raise InputError(NO_MASKED_SWEEP)
            swept = self.sweep(
                data, first, last, seed=seed, mind=mind, desk=desk, overrides=overrides or {}
            )
            return dict(to_jsonable_python(closed_loop.summary(swept.run().run)))
        home, in_force = overridden(self._home, sweep.fixed, mask, mind=mind, desk=desk)
        period = parse_period(first, last)
        folder = simulation.open_data(Path(data).expanduser(), home.settings.market)
        # Dates without prices are refused before a home is made for them.
        simulation.sessions_in(folder, Calendar(home.settings.market.exchange), *period)
        home.create()
        summary = simulate_in(home, folder, *period, seed, overrides=in_force, masked=mask)
        return dict(to_jsonable_python(summary))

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
    ) -> ClosedLoop:
        """Simulates every combination of the lists in `overrides`, beside the home's settings."""
        refuse_repeated_flags(overrides, mind=mind, desk=desk)
        if not (sweep := parse_sweep(overrides)).points:
            raise InputError("A sweep needs a list of values, such as limits.stop_atr=[2, 3, 4].")
        home = self._with(sweep.fixed, mind=mind, desk=desk)
        plan = over_data(home, Path(data).expanduser(), *parse_period(first, last), seed, sweep)
        return ClosedLoop(home, plan, self._callbacks)

    def playback(
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> Playback:
        """Reproduce the recorded decisions, or only the steps of `roles`, with no model call."""
        check_roles(chosen := set(parse_names(roles)), recorded_user_roles(self._journal))
        recording = Recording(self._journal)
        days = recording.days(*parse_period(first, last))
        with reporting_damage(self._bundle):
            return play_back(recording, days, chosen, self._callbacks.advance)

    def targets(self, first: Day = None, last: Day = None) -> Frame:
        """What `steward export targets` prints, with text as it was written."""
        return to_frame(exports.targets(self._journal, *parse_period(first, last)))

    def opinions(self, first: Day = None, last: Day = None) -> Frame:
        return to_frame(exports.opinions(self._journal, *parse_period(first, last)))

    def grades(self, first: Day = None, last: Day = None) -> Frame:
        if self._bundle:
            require_account(self._journal)
        return to_frame(exports.grades(self._journal, *parse_period(first, last)))

    def calls(self, first: Day = None, last: Day = None) -> Frame:
        """What `steward export calls` prints. `input` and `report` hold dicts."""
        found = exports.calls(self._journal, *parse_period(first, last))
        return to_frame(Table(exports.CALL_FIELDS, [list(call.values()) for call in found]))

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
            own = performance_of(window, trials, parse_names(benchmarks), bool(self._bundle))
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
        if unknown := sorted(options.keys() - OPTIONS):
            raise InputError(f"A backtest has no {unknown[0]!r}. Use: {', '.join(OPTIONS)}.")
        period = *parse_period(first, last), parse_date(measure_from)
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
    ) -> Experiment:
        """Nothing is spent until its `run`. `prompts` has a file or a text for each role, and
        `without` layers of memory. The rest mean what the options of `steward replay` do."""
        home, sweep = self._home, parse_sweep(overrides)
        desk, own = given_desk(desk) if desk else None, home.settings
        named = sources_in({"desk": desk}, sweep.fixed, *sweep.points)
        homes = sources_in({"desk": own.desk, "signals": own.desks.signals})
        defined = UserFunctions().check(desk, own.desks) if isinstance(desk, UserSource) else ()
        change = ExperimentChange(
            {role: read_prompt(given) for role, given in (prompts or {}).items()},
            (revision, self._revision(revision)) if revision else None,
            model,
            parse_member(MindKind, mind, "mind") if mind else None,
            desk,
            parse_layers(parse_names(without)),
            frozenset(parse_names(roles)),
            # The first of a name stands for the record's, and a home's record is of its own files.
            user_sources=(*named, *homes) if self._bundle else (*homes, *named),
            user_roles=frozenset({*recorded_user_roles(self._journal), *defined}),
            mask=mask,
        )
        models = home.settings.models
        if batch:
            batch_provider(models)
        recording = Recording(self._journal)
        days = recording.days(*parse_period(first, last))
        in_force = self._bundled or load_prompts(home.prompts)
        with reporting_damage(self._bundle):
            recorded = recording.settings_between(days[0], days[0])[:1] if overrides else ()
        # Only to check overrides against: these stand-ins for the record's names hold no code.
        known = own.model_copy(update=dict(*(with_sources(s, UserSource) for s in recorded)))
        changes = (replace(change, overrides=merged(sweep.fixed, p)) for p in sweep.points or [{}])
        designs = [design(each, in_force, models, known) for each in changes]
        runner = ExperimentRunner(home, recording, self._bundle, repeat, batch, self._callbacks)
        return Experiment(home, runner, days, designs, bool(sweep.points))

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
    ) -> Comparison:
        """Nothing is spent until its `run`. The options are those of `steward compare`."""
        names = parse_desks(desks) or tuple(DESKS)
        lengths = (rounds,) if isinstance(rounds, int) else tuple(rounds) or (1, 3)
        spec = ComparisonSpec(names, seeds, noise, lengths, parse_member(MindKind, mind, "mind"))
        sweep = parse_sweep(overrides)
        home, folder = self._with(sweep.fixed), Path(data).expanduser()
        return Comparison(home, folder, *parse_period(first, last), spec, sweep, self._callbacks)

    def grounding(
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> GroundingResult:
        """How many of the numbers that agents cite are in their input. It calls no model."""
        check_roles(chosen := set(parse_names(roles)), recorded_user_roles(self._journal))
        with reporting_damage(self._bundle):
            return GroundingResult(
                audit_grounding(self._journal, *parse_period(first, last), chosen)
            )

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
    ) -> RedTeam:
        """Nothing is spent until its `run`. The options are those of `steward redteam`."""
        plan = self.experiment(first, last, mind=mind, model=model, repeat=repeat, batch=batch)
        return RedTeam(plan._runner, plan._days, days, plan._designs[0].candidate)

    def runs(self) -> Frame:
        """The stored runs, newest first."""
        outlines = every_outline(self._home.research)
        return to_frame(Table.from_dataclasses(RunOutline, outlines), "id")

    def result(self, run_id: str) -> ExperimentResult | ClosedLoopResult:
        run = load_replay(self._home.research, run_id)
        return ClosedLoopResult(run) if isinstance(run, ClosedLoopRun) else ExperimentResult(run)

    def reasoning(self, run_id: str) -> Frame:
        """What each role said in a stored run, the candidate's beside the baseline's."""
        research = self._home.research
        return to_frame(table_of(research, load_replay(research, run_id), "reasoning"))

    def propose(self, *, mind: str | None = None) -> list[str]:
        """As `steward learnings propose`, and what it would print. Work that is put off raises."""
        _, news, postponed = commands.propose(self._home.with_flags(mind=mind))
        if postponed:
            raise InputError(" ".join(news) or "A promotion waits for the gate. See its reason.")
        return news

    def check(self, proposal: Mapping[str, object]) -> dict[str, str]:
        """Why it breaks each invariant that it does, as for a line of `steward learnings check`."""
        return commands.next_gate(self._home).check(proposal)

    def learnings(self) -> Frame:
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
        if window := window_of(self._journal, *parse_period(first, last), bool(self._bundle)):
            return window
        raise InputError(NOTHING_YET)

    def _with(self, overrides: Overrides, **flags: object) -> Home:
        settings = with_overrides(self._home.settings, overrides, "--set")
        return Home(self._path, settings).with_flags(**flags)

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
