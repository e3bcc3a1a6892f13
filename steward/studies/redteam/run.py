"""Runs the red team, with the models and the spending cap of an experiment."""

from collections.abc import Sequence

from steward.replay.bundle import reporting_damage
from steward.replay.experiment.experiment_runner import ExperimentRunner
from steward.studies.redteam.attacks import AttackPlan, probes_of
from steward.studies.redteam.result import RedTeamFindings, findings


def run_attacks(
    runner: ExperimentRunner, attacks: Sequence[AttackPlan], max_cost: float | None
) -> RedTeamFindings:
    replayed, spent = runner.run_plans("redteam", attacks, runner.estimate(attacks), max_cost)
    probes = [p for pair in zip(attacks, replayed, strict=True) for p in probes_of(*pair)]
    with reporting_damage(runner.bundle):
        return findings(probes, attacks[0].arms[0], runner.origin(), spent)
