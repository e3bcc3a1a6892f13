"""Runs the red team, with the models and the spending cap of an experiment."""

from datetime import date

from steward.agents.models.costs import Estimate
from steward.errors import InputError
from steward.replay.arm import Arm
from steward.replay.bundle import reporting_damage
from steward.replay.experiment.experiment_runner import ExperimentRunner
from steward.studies.redteam.attacks import plan_attacks, probes_of
from steward.studies.redteam.report import RedTeamResult
from steward.studies.redteam.result import findings


class RedTeam:
    """Made by `Lab.redteam`. Its methods work as an Experiment's do."""

    def __init__(self, runner: ExperimentRunner, days: list[date], most: int, arm: Arm) -> None:
        self._runner, self._arm, recording = runner, arm, runner.recording
        if recording.is_masked:
            raise InputError(
                "This record is masked, so no role would read the attacks. Use one without --mask."
            )
        with reporting_damage(runner.bundle):
            self._attacks = plan_attacks(recording, days, most, arm)

    def estimate(self) -> Estimate:
        return self._runner.estimate(self._attacks)

    def run(self, max_cost: float | None = None) -> RedTeamResult:
        runner, attacks = self._runner, self._attacks
        replayed, spent = runner.run_plans("redteam", attacks, self.estimate(), max_cost)
        probes = [p for pair in zip(attacks, replayed, strict=True) for p in probes_of(*pair)]
        with reporting_damage(runner.bundle):
            return RedTeamResult(findings(probes, self._arm, runner.origin(), spent))
