"""Replays every point of a sweep as an experiment of its own, and counts them all as tries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

from steward.agents.mind import RuleMind
from steward.agents.models.costs import Estimate
from steward.agents.user.names import UserSource
from steward.render.blocks import Block, CellWithNote, Notes, Table
from steward.render.frames import to_frame
from steward.render.wording import counted
from steward.replay.arm import Arm
from steward.replay.bundle import reporting_damage
from steward.replay.days import FILINGS_LOOKBACK, ReplayPlan, replay_days
from steward.replay.experiment.design import ExperimentDesign
from steward.replay.experiment.experiment_runner import (
    ByArm,
    ExperimentRunner,
    FinishedTrial,
    check_margin_scale,
)
from steward.replay.experiment.report import effect_with_interval
from steward.replay.experiment.result import ExperimentResult
from steward.replay.experiment.summary import RunOutline, outline
from steward.studies.jobs.inputs import JobInputs
from steward.studies.jobs.workers import on_workers

if TYPE_CHECKING:
    from pandas import DataFrame

_HEADLINE = "excess_return_5d"


@dataclass(frozen=True, slots=True, repr=False)
class SweepResult:
    """What `Experiment.sweep` finds. It prints as the verdicts of each point."""

    _results: list[ExperimentResult]

    @property
    def results(self) -> list[ExperimentResult]:
        return list(self._results)

    @property
    def points(self) -> "DataFrame":
        """As `Lab.runs` has them, in the order of the sweep."""
        outlines = (outline(each.run) for each in self._results)
        return to_frame(Table.from_dataclasses(RunOutline, outlines), "id")

    def __repr__(self) -> str:
        return "\n".join(
            f"{each.run.candidate}: behaviour {each.behaviour}, outcomes {each.outcomes}."
            for each in self._results
        )


def blocks(sweep: SweepResult, show_one: str) -> list[Block]:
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


class ReplaySweep:
    """Points on rule minds go to the workers. Those on models run here, under one cap."""

    def __init__(
        self, runner: ExperimentRunner, days: Sequence[date], designs: Sequence[ExperimentDesign]
    ) -> None:
        self._runner, self._days, self._designs = runner, days, designs
        self._paid: dict[str, ReplayPlan] = {}
        self._free: dict[str, _TrialJob] = {}
        recorded = runner.recording.settings_between(days[0] - FILINGS_LOOKBACK, days[-1])
        for design in designs:
            plan = design.open_loop(days)
            if any(arm.model_roles(settings) for arm in design.arms for settings in recorded):
                self._paid[design.candidate_label] = plan
            else:
                arms = tuple(map(_without_addresses, plan.arms))
                self._free[design.candidate_label] = _TrialJob(replace(plan, arms=arms))

    def estimate(self) -> Estimate:
        return replace(self._runner.estimate(list(self._paid.values())), days=len(self._days))

    def run(
        self, max_cost: float | None, margin_scale: float, workers: int | None, cluster: str | None
    ) -> SweepResult:
        check_margin_scale(margin_scale)
        runner, days, plans = self._runner, self._days, list(self._paid.values())
        replayed, _ = runner.run_plans("replay", plans, self.estimate(), max_cost)
        inputs = JobInputs(runner.home.settings.market, None, runner.recording, (days[0], days[-1]))
        found: dict[str, FinishedTrial] = {}
        with reporting_damage(runner.bundle):
            for (label, plan), by_arm in zip(self._paid.items(), replayed, strict=True):
                found[label] = FinishedTrial.of(runner.recording, plan, by_arm, _cost(by_arm))
            for label, result in on_workers(self._free, inputs, workers, cluster):
                found[label] = result
                runner.callbacks.advance(len(found), len(self._designs))
        tried = [(each, found[each.candidate_label]) for each in self._designs]
        return SweepResult([ExperimentResult(run) for run in runner.store(tried, margin_scale)])


def _without_addresses(arm: Arm) -> Arm:
    return replace(arm, models=arm.models.without_addresses())


def _cost(by_arm: ByArm) -> Decimal:
    calls = (call for arm in by_arm for day in arm for call in (*day.earlier_filings, *day.calls))
    transcripts = filter(None, (call.answer.transcript for call in calls))
    return sum((each.exchange.cost for each in transcripts), Decimal(0))
