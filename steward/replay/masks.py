"""The mask of a recorded step in an arm, and the probe of a masked replay."""

from collections.abc import Callable, Sequence
from datetime import date

from steward.agents.inputs import DeskInputs
from steward.agents.masking.evidence import without_recorded_words
from steward.agents.masking.mapping import Mask, Masking
from steward.agents.masking.probe import (
    ProbeScore,
    probe,
    probe_question,
    probed_roles,
    spread_evenly,
)
from steward.journal.records import MindKind, Step
from steward.llm.request import Reply, Request
from steward.replay.arm import Arm
from steward.replay.recording import RecordedStep, Recording


def step_mask(
    recording: Recording, step: RecordedStep, masking: Masking | None, seed: int
) -> Mask | None:
    """With no `masking`, the recorded one. Otherwise each day's prices are rebased on their own."""
    if masking is None:
        return step.mask
    mask, morning = Mask(seed, masking), recording.step(step.day, Step.MORNING)
    if morning and isinstance(morning.inputs, DeskInputs):
        evidence = morning.inputs.evidence
        closes = {symbol: chart.close for symbol, chart in evidence.charts.items()}
        mask = mask.covering(evidence.instruments.values(), closes)
    for each in filter(None, (morning, step)):
        mask = mask.covering((), each.risk_inputs.book.marks) if each.risk_inputs else mask
    return mask


def probe_days(
    recording: Recording,
    days: Sequence[date],
    arms: Sequence[Arm],
    seed: int,
    send: Callable[[Request], Reply],
) -> tuple[ProbeScore, ...] | None:
    """Probes the models that the arms ask. None if the last arm is not masked."""
    masking, models = arms[-1].masking, arms[-1].models
    if not (masking or recording.is_masked):
        return None
    questions, configs = [], []
    for day in spread_evenly(days):
        for step in recording.steps(day, [Step.MORNING]):
            mask = step_mask(recording, step, masking, seed)
            if mask and isinstance(step.inputs, DeskInputs):
                inputs = without_recorded_words(step.inputs) if masking else step.inputs
                questions.append(probe_question(inputs, mask))
            configs += [
                arm.models.config_for(role)
                for arm in arms
                for role in probed_roles(arm.desk or step.settings.desk)
                if arm.kind(role.name, step.settings) is MindKind.MODEL
            ]
    return probe(list(filter(None, questions)), configs, models, send)
