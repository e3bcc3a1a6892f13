"""Says what a stored experiment found: its two verdicts and its caveats, as sentences."""

from collections.abc import Mapping, Sequence
from datetime import date

from steward.agents.masking.probe import masking_caveats
from steward.journal.provenance import SURVIVORS
from steward.render.wording import counted, some, spaced
from steward.replay.experiment.metrics import BOOK_DISTANCE, METRICS, NET_RETURN, MetricKind
from steward.replay.experiment.runs import ExperimentRun
from steward.replay.experiment.verdict import (
    Behaviour,
    MetricEffect,
    Outcomes,
    differs_beyond_rerun,
    enough_answers,
)


def verdicts(run: ExperimentRun) -> tuple[str, str]:
    return f"Behaviour: {_behaviour(run)}", f"Outcomes: {_outcomes(run)}"


def _behaviour(run: ExperimentRun) -> str:
    trial, verdict = run.trial, run.verdict
    effects = [effect for effect in verdict.effects if effect.kind is MetricKind.BEHAVIOUR]
    if verdict.behaviour is Behaviour.NOT_MEASURABLE:
        return _not_measurable(run)
    if verdict.behaviour is Behaviour.CHANGED:
        if clear := [effect for effect in effects if effect.significant]:
            return f"changed, beyond noise. Per day: {_sizes(clear)}."
        return "changed. Rules have no noise, so every difference is the change's doing."
    if verdict.behaviour is Behaviour.INERT:
        if not trial.model_calls:
            return "inert. Every decision on these days is the same."
        return f"inert. Every effect lies within its margin: {_margins(effects)}."
    return _inconclusive(run, effects, verdict.more_days_for_behaviour)


def _outcomes(run: ExperimentRun) -> str:
    verdict = run.verdict
    effects = [effect for effect in verdict.effects if effect.kind is MetricKind.OUTCOME]
    if verdict.outcomes is Outcomes.NOT_MEASURABLE:
        return _not_measurable(run)
    if verdict.outcomes in (Outcomes.BETTER, Outcomes.WORSE):
        clear = [effect for effect in effects if effect.significant]
        return f"{verdict.outcomes}, beyond noise. Per book: {_sizes(clear)}."
    if verdict.outcomes is Outcomes.INERT:
        if not (run.trial.days_changed if run.trial.cost_bps else run.trial.differences):
            return "inert. Both arms end every day with the same weights."
        bounded = [effect for effect in effects if effect.comparison.low is not None]
        return f"inert. The effect lies within its margin: {_margins(bounded)}."
    if not effects and enough_answers(run.trial):
        return "inconclusive. No day has matured yet: the first will after 5 more sessions."
    return _inconclusive(run, effects, verdict.more_days_for_outcomes)


def _not_measurable(run: ExperimentRun) -> str:
    if not run.trial.asked:
        why = "The change reached no question on these days, so nothing was tested"
    elif run.verdict.behaviour is Behaviour.NOT_MEASURABLE:
        why = "No model read the changed prompt"
    else:
        why = "The evening reaches a book only through memory, which a replay leaves as recorded"
    return f"not measurable. {why}."


def _inconclusive(run: ExperimentRun, effects: list[MetricEffect], more_days: int | None) -> str:
    trial = run.trial
    if not trial.asked:
        return "inconclusive. The change reached no question on these days, so nothing was tested."
    if not enough_answers(trial):
        return f"inconclusive. {trial.failed_calls:,} of {trial.model_calls:,} model calls failed."
    unsettled = _margins([effect for effect in effects if not effect.negligible])
    doubt = f", nor is one beyond these margins ruled out: {unsettled}" if unsettled else ""
    wait = (
        f" About {counted(more_days, 'more day')} would be needed, at the least."
        if more_days
        else ""
    )
    if trial.cost_bps is None:
        return f"inconclusive. No effect stands out from noise{doubt}.{wait}"
    if net := [each for each in effects if each.metric == NET_RETURN and each.significant]:
        return (
            f"inconclusive. The books differ in {_sizes(net)}, but not clearly once the market's "
            f"part is taken out.{wait}"
        )
    if not unsettled and (
        differs_beyond_rerun(trial) or run.verdict.behaviour is Behaviour.CHANGED
    ):
        doubt = ", but the decisions differ beyond the rerun's, and small effects may add up"
    return f"inconclusive. No effect stands out from noise{doubt}.{wait}"


def caveats(run: ExperimentRun) -> list[str]:
    trial, said = run.trial, []
    if run.prompts and trial.asked and not trial.model_calls:
        said.append(
            "Rules filled these roles, and rules do not read prompts, so no prompt can change "
            "anything. Add --mind model to put it to a model."
        )
    if unasked := sorted(run.prompts.keys() - trial.asked.keys()):
        said.append(f"The prompt of {some(unasked)} was not tested: no question went to it.")
    if run.rescores:
        said.append(f"It scores run {run.rescores} again. That is kept as its version stored it.")
    said += model_caveats(run.cutoffs, trial.days, run.other_server)
    if run.probe is not None:
        said += masking_caveats(run.probe)
    if run.probe is not None and not run.record.endswith("masked"):
        said.append(
            "The recorded book and its ratings were made without a mask. No arm saw the words in "
            "its memory."
        )
    if trial.series[BOOK_DISTANCE].horizon > 1:
        said.append("One reading of a filing serves a month of mornings, so they count as a block.")
    if earlier := run.verdict.earlier_tests:
        said.append(f"Holm's adjustment also counts {earlier} tests by other runs on these days.")
    if run.record.startswith(SURVIVORS):
        said.append("If the simulation's data holds survivors only, its returns are flattered.")
    scored = "ignore stops and trading costs"
    if trial.cost_bps is not None:
        interest = "interest on cash" if trial.cash_rate_known else "no interest (none is recorded)"
        scored = f"count stops, gaps, {trial.cost_bps:g} bp a trade and {interest}"
    said.append(
        "Each day starts from the recorded book and memory, so effects do not compound. Returns "
        f"{scored}, and days that have not matured are left out."
    )
    return said


def model_caveats(
    cutoffs: Mapping[str, date | None], days: Sequence[date], other_server: bool
) -> list[str]:
    said = []
    if other_server:
        said.append("The replies came from a server other than the provider's own.")
    for model, cutoff in cutoffs.items():
        if cutoff is None:
            said.append(f"The training cutoff of {model} is unknown: it may know these days.")
        elif seen := sum(day <= cutoff for day in days):
            said.append(
                f"{seen} of {counted(len(days), 'day')} fall before the training cutoff of "
                f"{model} ({cutoff}): it may know what followed."
            )
    return said


def metric_figure(effect: MetricEffect, value: float, sign: str = "") -> str:
    if effect.kind is MetricKind.USAGE:
        return f"{value:{sign}z,.0f}"
    if (metric := METRICS.get(effect.metric)) is None or not metric.fraction:
        return f"{value:{sign}z.2f}"
    return f"{value:{sign}z.2%}" if effect.kind is MetricKind.OUTCOME else f"{value:{sign}z.1%}"


def _sizes(effects: list[MetricEffect]) -> str:
    sizes = {e.metric: metric_figure(e, e.candidate - e.baseline, "+") for e in effects}
    return some([f"{spaced(metric)} {size}" for metric, size in sizes.items()])


def _margins(effects: list[MetricEffect]) -> str:
    return some([f"{spaced(e.metric)} ±{metric_figure(e, e.margin)}" for e in effects if e.margin])
