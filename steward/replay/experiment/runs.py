"""Finished experiments, one JSON file each in `<home>/research/runs/`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from steward import __version__
from steward.agents.desks.catalogue import ROLES
from steward.agents.masking.probe import ProbeScore
from steward.agents.user.names import version_of
from steward.overrides import describe
from steward.replay.arm import Arm
from steward.replay.experiment.design import ExperimentDesign
from steward.replay.experiment.trial import Trial
from steward.replay.experiment.verdict import ExperimentVerdict
from steward.store import ResultStore

FORMAT = 1


@dataclass(frozen=True, slots=True)
class ExperimentRun:
    format: int
    id: str
    finished_at: datetime
    version: str
    record: str
    """What kind of record was replayed: live, a backtest, generated prices."""
    bundle: str | None
    baseline: str
    candidate: str
    prompts: dict[str, str]
    """The candidate's, where they are not the baseline's."""
    cutoffs: dict[str, date | None]
    """The training cutoff of each model that was asked, where it is known."""
    spent: Decimal
    """On all its calls, whenever they were paid for. Runs that share a baseline each count it."""
    trial: Trial
    verdict: ExperimentVerdict
    other_server: bool = False
    """The replies came from an address other than the provider's own."""
    rescores: str | None = None
    """The id under which an earlier version stored this experiment. Together they are one try."""
    probe: tuple[ProbeScore, ...] | None = None
    """How often each model recognised a masked day. None if the candidate is not masked."""


def run_id(
    design: ExperimentDesign, days: Sequence[date], bundle: str | None, repeat: int, server: str
) -> str:
    """Hashes an experiment into its id, so that resuming it counts as one try."""

    def described(arm: Arm) -> object:
        role_configs = [
            (arm.role_minds.get(name), arm.models.config_key(role), arm.prompts.text(name))
            for name, role in sorted(ROLES.items())
        ]
        for name in sorted(arm.user_roles):
            text = arm.prompts.text(name) if name in arm.prompts.roles else ""
            role_configs.append((arm.role_minds.get(name), (arm.models.roles.get(name),), text))
        return role_configs, arm.mind, arm.desk, sorted(arm.memory_off)

    arms = described(design.baseline), described(design.candidate)
    whole = ascii((arms, sorted(design.roles), list(days), bundle, repeat)) + server
    # Only where they are given, so that the ids of 1.0.0 stay.
    whole += describe(design.candidate.overrides)
    whole += "".join(map(version_of, design.candidate.user_sources))
    if (applies := design.candidate.rules_apply_learnings) is not None:
        whole += str(applies)
    whole += design.baseline.masking or ""
    return hashlib.sha256(whole.encode()).hexdigest()[:10]


def id_of_same_replies(
    stored: Sequence[ExperimentRun], design: ExperimentDesign, trial: Trial, spent: Decimal
) -> str | None:
    """The stored run that an experiment answered wholly from the cache repeats, if there is one.

    `run_id` covers every role's prompt, so an upgrade that rewords one which the experiment never
    used would file the same replies again, as a second try.
    """

    def replies(label: object, of: Trial, cost: Decimal) -> object:
        # Not the outcomes, which later bars and a later version's scoring change.
        tokens = of.series["input_tokens"], of.series["output_tokens"]
        return label, of.days, of.asked, of.models, of.differences, tokens, cost

    # A label names a prompt's file, which may have been renamed.
    wanted = replies(design.changed_prompts or design.candidate_label, trial, spent)
    same = (r for r in stored if replies(r.prompts or r.candidate, r.trial, r.spent) == wanted)
    return next((run.id for run in same), None)


def ids_to_store(stored: Sequence[ExperimentRun], name: str) -> tuple[str, str | None]:
    """The `id` and `rescores` of the experiment `name`. No other version's run is replaced."""
    if (same := next((run for run in stored if run.id == name), None)) is None:
        return name, None
    if same.version == __version__ and same.trial.cost_bps is not None:
        return name, same.rescores
    first = same.rescores or same.id
    return hashlib.sha256(f"{first} {__version__}".encode()).hexdigest()[:10], first


def earlier_tests(stored: Sequence[ExperimentRun], first_id: str, days: Sequence[date]) -> int:
    """The tests that other experiments made on any of these days. `stored` is newest first."""
    newest = {run.rescores or run.id: run for run in reversed(stored)}
    others = (run for name, run in newest.items() if name != first_id)
    return sum(run.verdict.tests for run in others if {*run.trial.days} & {*days})


def run_store(research: Path) -> ResultStore[ExperimentRun]:
    return ResultStore(research / "runs", ExperimentRun, FORMAT)
