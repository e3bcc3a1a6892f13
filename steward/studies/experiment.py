"""Runs an experiment in each of its forms: alone, as a sweep, or in a closed loop."""

import math
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path

from steward.agents.mind import RuleMind
from steward.agents.models.costs import Estimate
from steward.agents.user.names import UserSource
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.render.blocks import Block, CellWithNote, Notes, Table
from steward.render.frames import Frame, to_frame
from steward.render.wording import counted
from steward.replay.arm import ReplayPlan
from steward.replay.bundle import reporting_damage
from steward.replay.days import FILINGS_LOOKBACK, replay_days
from steward.replay.experiment.design import ExperimentDesign
from steward.replay.experiment.experiment_runner import ByArm, ExperimentRunner, FinishedTrial
from steward.replay.experiment.report import effect_with_interval
from steward.replay.experiment.summary import ExperimentResult, RunOutline, outline, summary
from steward.studies.closed_loop.plan import over_record
from steward.studies.closed_loop.run import ClosedLoop
from steward.studies.jobs.inputs import JobInputs
from steward.studies.jobs.workers import on_workers

_HEADLINE = "excess_return_5d"


@dataclass(frozen=True, slots=True, repr=False)
class SweepResult:
    """What `Experiment.sweep` finds. It prints as the verdicts of each point."""

    _results: list[ExperimentResult]

    @property
    def results(self) -> list[ExperimentResult]:
        return list(self._results)

    @property
    def points(self) -> Frame:
        """As `Lab.runs` has them, in the order of the sweep."""
        outlines = (outline(each.run) for each in self._results)
        return to_frame(Table.from_dataclasses(RunOutline, outlines), "id")

    def __repr__(self) -> str:
        return "\n".join(
            f"{each.run.candidate}: behaviour {each.behaviour}, outcomes {each.outcomes}."
            for each in self._results
        )


def sweep_summary(sweep: SweepResult) -> dict[str, object]:
    return {"trials": len(sweep.results), "runs": [summary(each.run) for each in sweep.results]}


def sweep_blocks(sweep: SweepResult, show_one: str) -> list[Block]:
    runs = [each.run for each in sweep.results]
    days, rows = runs[0].trial.days, []
    for run in runs:
        verdict, excess = run.verdict, run.verdict.effect(_HEADLINE)
        effect = effect_with_interval(excess) if excess else "not matured"
        rows.append(
            (CellWithNote(run.candidate, run.id), effect, verdict.behaviour, verdict.outcomes)
        )
    notes = [
        f"Replayed, from a {runs[0].record}: {days[0]} to {days[-1]}, {counted(len(days), 'day')}.",
        f"Holm's adjustment counts the tests of all {len(runs)} points. Each is a stored run.",
        f"To read one, with its caveats: {show_one}",
    ]
    return [Table(("Point", ">Excess return 5d", "Behaviour", "Outcomes"), rows), Notes(notes)]


@dataclass(frozen=True, slots=True)
class _TrialJob:
    plan: ReplayPlan

    @property
    def user_sources(self) -> list[UserSource]:
        return [source for arm in self.plan.arms for source in arm.user_sources]

    def by_rule(self, inputs: JobInputs) -> FinishedTrial:
        assert inputs.record is not None
        plan = self.plan
        by_arm = replay_days(
            inputs.record, plan.days, plan.arms, lambda *_: RuleMind(), roles=plan.roles
        )
        return FinishedTrial.of(inputs.record, plan, by_arm, Decimal(0))


@dataclass(frozen=True, slots=True, repr=False)
class Experiment:
    """Made by `Lab.experiment`."""

    _home: HomeFolder[TraderSettings]
    _runner: ExperimentRunner
    _days: list[date]
    _designs: list[ExperimentDesign]
    """One, or one for each point of a sweep."""
    _is_sweep: bool

    def estimate(self) -> Estimate:
        """The calls that are not yet paid for, and their likely cost in dollars."""
        if not self._is_sweep:
            return self._runner.estimate([self._designs[0].open_loop(self._days)])
        paid, _ = self._plans()
        return replace(self._runner.estimate(list(paid.values())), days=len(self._days))

    def run(self, max_cost: float | None = None, *, margin_scale: float = 1.0) -> ExperimentResult:
        """Spends, without asking, at most `max_cost` dollars and never past the day's cap."""
        if self._is_sweep:
            raise InputError(
                "Lists of values make a sweep. Run it with .sweep() or .closed_loop()."
            )
        _check_margin_scale(margin_scale)
        runner, design, expected = self._runner, self._designs[0], self.estimate()
        plan = design.open_loop(self._days)
        [replayed], spent = runner.run_plans("replay", [plan], expected, max_cost)
        with reporting_damage(runner.bundle):
            finished = FinishedTrial.of(runner.recording, plan, replayed, spent)
        cached = not (expected.calls or design.candidate.overrides)
        return ExperimentResult(runner.store([(design, finished)], margin_scale, cached)[0])

    def sweep(
        self,
        max_cost: float | None = None,
        *,
        margin_scale: float = 1.0,
        workers: int | None = 1,
        cluster: str | None = None,
    ) -> SweepResult:
        """Runs and stores an experiment for every combination of the lists in `overrides`."""
        runner, days, (paid, free) = self._runner, self._days, self._plans()
        _check_margin_scale(margin_scale)
        plans = list(paid.values())
        replayed, _ = runner.run_plans("replay", plans, runner.estimate(plans), max_cost)
        inputs = JobInputs(runner.home.settings.market, None, runner.recording, (days[0], days[-1]))
        found: dict[str, FinishedTrial] = {}
        with reporting_damage(runner.bundle):
            for (label, plan), by_arm in zip(paid.items(), replayed, strict=True):
                found[label] = FinishedTrial.of(runner.recording, plan, by_arm, _cost(by_arm))
            for label, result in on_workers(free, inputs, workers, cluster):
                found[label] = result
                runner.callbacks.advance(len(found), len(self._designs))
        tried = [(each, found[each.candidate_label]) for each in self._designs]
        return SweepResult([ExperimentResult(run) for run in runner.store(tried, margin_scale)])

    def closed_loop(self, data: Path | str | None = None) -> ClosedLoop:
        """The same arms, each with its own book. `data` is a simulation's folder, if it moved."""
        folder = Path(data).expanduser() if data else None
        with reporting_damage(self._runner.bundle):
            plan = over_record(self._runner, self._home, self._days, self._designs, folder)
        return ClosedLoop(self._home, plan, self._runner.callbacks)

    def _plans(self) -> tuple[dict[str, ReplayPlan], dict[str, _TrialJob]]:
        """By label, those on models, which run here under one cap, and those for the workers."""
        days, paid, free = self._days, {}, {}
        recorded = self._runner.recording.settings_between(days[0] - FILINGS_LOOKBACK, days[-1])
        for design in self._designs:
            plan = design.open_loop(days)
            if any(arm.model_roles(settings) for arm in design.arms for settings in recorded):
                paid[design.candidate_label] = plan
            else:
                arms = tuple(replace(a, models=a.models.without_addresses()) for a in plan.arms)
                free[design.candidate_label] = _TrialJob(replace(plan, arms=arms))
        return paid, free


def _cost(by_arm: ByArm) -> Decimal:
    calls = (call for arm in by_arm for day in arm for call in (*day.earlier_filings, *day.calls))
    transcripts = filter(None, (call.answer.transcript for call in calls))
    return sum((each.exchange.cost for each in transcripts), Decimal(0))


def _check_margin_scale(margin_scale: float) -> None:
    if not 0 < margin_scale < math.inf:
        raise InputError("--margin-scale must be a number above zero.")
