"""A stored experiment in words, for the terminal, a page and scripts."""

from dataclasses import asdict, dataclass
from datetime import date
from itertools import groupby

from steward.memory.provenance import SURVIVORS
from steward.replay.experiment.metrics import BOOK_DISTANCE, METRICS, Kind
from steward.replay.experiment.runs import Run
from steward.replay.experiment.verdict import Behaviour, Effect, Outcomes, sound
from steward.reports import experiment_tables as tables
from steward.reports.document import Block, Heading, Notes, Paragraph, Table
from steward.reports.wording import counted, dollars

EFFECT_HEADINGS = (
    "Daily mean", ">Baseline", ">Candidate", ">Effect [interval]", ">Noise", ">Holm p",
)  # fmt: skip
DIFFERENCE_HEADINGS = ("Day", "Weights in the book, baseline -> candidate")
_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class RunSummary(tables.RunOutline):
    """A run for scripts. Unlike the stored file, its shape is a promise."""

    format: int
    evidence: str
    record: str
    baseline: str
    days_changed_by_rerun: int
    days_before_cutoff: int
    more_days_for_behaviour: int | None
    more_days_for_outcomes: int | None
    verdict: str
    caveats: list[str]
    alpha: float
    asked: dict[str, int]
    model_calls: int
    failed_calls: int
    cutoffs: dict[str, date | None]
    prompts: dict[str, str]
    effects: list[dict[str, object]]
    differences: list[dict[str, object]]


def title(run: Run) -> str:
    days = run.trial.days
    return f"Run {run.id}: {days[0]} to {days[-1]}, {counted(len(days), 'day')}"


def facts(run: Run) -> list[tuple[str, str]]:
    trial = run.trial
    asked = ", ".join(f"{role} {count}" for role, count in sorted(trial.asked.items()))
    calls = f"{trial.model_calls:,} to {', '.join(trial.models)}; {trial.failed_calls:,} failed"
    changed = f"{trial.days_changed} by the candidate, {trial.days_changed_by_rerun} by a rerun"
    return [
        (
            "Evidence",
            f"replayed, from a {run.record}" + (f" in {run.bundle}" if run.bundle else ""),
        ),
        ("Baseline", run.baseline),
        ("Candidate", run.candidate),
        ("Asked afresh", asked or "nobody"),
        ("Model calls", f"{calls}; {dollars(run.spent)} spent" if trial.model_calls else "none"),
        ("Days changed", changed),
    ]


def verdicts(run: Run) -> tuple[str, str]:
    return f"Behaviour: {_behaviour(run)}", f"Outcomes: {_outcomes(run)}"


def _behaviour(run: Run) -> str:
    trial, verdict = run.trial, run.verdict
    effects = [effect for effect in verdict.effects if effect.kind is Kind.BEHAVIOUR]
    if verdict.behaviour is Behaviour.CHANGED:
        if clear := [effect for effect in effects if effect.significant]:
            return f"changed, beyond noise. Per day: {_sizes(clear)}."
        return "changed. Rules have no noise, so every difference is the change's doing."
    if verdict.behaviour is Behaviour.INERT:
        if not trial.model_calls:
            return "inert. Every decision on these days is the same."
        return f"inert. Every effect lies within its margin: {_margins(effects)}."
    return _inconclusive(run, effects, verdict.more_days_for_behaviour)


def _outcomes(run: Run) -> str:
    verdict = run.verdict
    effects = [effect for effect in verdict.effects if effect.kind is Kind.OUTCOME]
    if verdict.outcomes in (Outcomes.BETTER, Outcomes.WORSE):
        clear = [effect for effect in effects if effect.significant]
        return f"{verdict.outcomes}, beyond noise. Per book: {_sizes(clear)}."
    if verdict.outcomes is Outcomes.INERT:
        if not run.trial.differences:
            return "inert. Both arms end every day with the same weights."
        bounded = [effect for effect in effects if effect.comparison.low is not None]
        return f"inert. The effect lies within its margin: {_margins(bounded)}."
    if not effects and sound(run.trial):
        return "inconclusive. No day has matured yet: the first will after 5 more sessions."
    return _inconclusive(run, effects, verdict.more_days_for_outcomes)


def _inconclusive(run: Run, effects: list[Effect], more_days: int | None) -> str:
    trial = run.trial
    if not trial.asked:
        return "inconclusive. The change reached no question on these days, so nothing was tested."
    if not sound(trial):
        return f"inconclusive. {trial.failed_calls:,} of {trial.model_calls:,} model calls failed."
    unsettled = _margins([effect for effect in effects if not effect.negligible])
    doubt = f", nor is one beyond these margins ruled out: {unsettled}" if unsettled else ""
    wait = (
        f" About {counted(more_days, 'more day')} would be needed, at the least."
        if more_days
        else ""
    )
    return f"inconclusive. No effect stands out from noise{doubt}.{wait}"


def notes(run: Run) -> list[str]:
    trial, said = run.trial, []
    if run.prompts and trial.asked and not trial.model_calls:
        said.append(
            "Rules filled these roles, and rules do not read prompts, so no prompt can change "
            "anything. Add --mind model to put it to a model."
        )
    if unasked := sorted(run.prompts.keys() - trial.asked.keys()):
        said.append(f"The prompt of {_some(unasked)} was not tested: no question went to it.")
    if run.other_server:
        said.append("The replies came from a server other than the provider's own.")
    for model, cutoff in run.cutoffs.items():
        if cutoff is None:
            said.append(f"The training cutoff of {model} is unknown: it may know these days.")
        elif seen := sum(day <= cutoff for day in trial.days):
            said.append(
                f"{seen} of {counted(len(trial.days), 'day')} fall before the training cutoff of "
                f"{model} ({cutoff}): it may know what followed."
            )
    if trial.series[BOOK_DISTANCE].horizon > 1:
        said.append("One reading of a filing serves a month of mornings, so they count as a block.")
    if earlier := run.verdict.earlier_tests:
        said.append(f"Holm's adjustment also counts {earlier} tests by other runs on these days.")
    if run.record == SURVIVORS:
        said.append("If the simulation's data holds survivors only, its returns are flattered.")
    said.append(
        "Each day starts from the recorded book and memory, so effects do not compound. Returns "
        "ignore stops and trading costs, and days that have not matured are left out."
    )
    return said


def effect_rows(run: Run) -> list[tuple[str, ...]]:
    """Without the figures that are zero in every arm. A star marks what is beyond noise."""
    return [
        (
            _name(effect),
            _figure(effect, effect.baseline),
            _figure(effect, effect.candidate),
            "0" if effect.identical else _interval(effect),
            _noise(effect),
            _p_value(effect),
        )
        for effect in run.verdict.effects
        if effect.baseline or effect.candidate or not effect.identical
    ]


def difference_rows(run: Run) -> list[tuple[str, str]]:
    return [
        (str(day), ", ".join(f"{d.symbol} {d.baseline:.1%} -> {d.candidate:.1%}" for d in moved))
        for day, moved in groupby(run.trial.differences, key=lambda each: each.day)
    ]


def summary(run: Run) -> RunSummary:
    trial, verdict = run.trial, run.verdict
    return RunSummary(
        **asdict(tables.outline(run)),
        format=run.format,
        evidence="replayed",
        record=run.record,
        baseline=run.baseline,
        days_changed_by_rerun=trial.days_changed_by_rerun,
        days_before_cutoff=sum(tables.before_cutoff(run, day) for day in trial.days),
        more_days_for_behaviour=verdict.more_days_for_behaviour,
        more_days_for_outcomes=verdict.more_days_for_outcomes,
        verdict=" ".join(verdicts(run)),
        caveats=notes(run),
        alpha=verdict.alpha,
        asked=trial.asked,
        model_calls=trial.model_calls,
        failed_calls=trial.failed_calls,
        cutoffs=run.cutoffs,
        prompts=run.prompts,
        effects=tables.records(tables.effects(run)),
        differences=tables.records(tables.differences(run)),
    )


def page(run: Run) -> list[Block]:
    blocks: list[Block] = [*map(Paragraph, verdicts(run)), Notes(notes(run))]
    blocks += [Table(("", ""), facts(run)), Heading("Effects")]
    blocks += [Table(EFFECT_HEADINGS, effect_rows(run))]
    if moved := difference_rows(run):
        blocks += [Heading("Where the books differ"), Table(DIFFERENCE_HEADINGS, moved)]
    return blocks


def _name(effect: Effect) -> str:
    return effect.metric.replace("_", " ")


def _figure(effect: Effect, value: float, sign: str = "") -> str:
    if effect.kind is Kind.USAGE:
        return f"{value:{sign}z,.0f}"
    if (metric := METRICS.get(effect.metric)) is None or not metric.fraction:
        return f"{value:{sign}z.2f}"
    return f"{value:{sign}z.2%}" if effect.kind is Kind.OUTCOME else f"{value:{sign}z.1%}"


def _interval(effect: Effect) -> str:
    seen, size = effect.comparison, _figure(effect, effect.candidate - effect.baseline, "+")
    if seen.low is None or seen.high is None:
        return f"{size} [too few days]"
    low, high = (_figure(effect, bound).rstrip("%") for bound in (seen.low, seen.high))
    return f"{size} [{low}, {high}]"


def _noise(effect: Effect) -> str:
    """How far from zero the interval reaches when the baseline is compared with its own rerun."""
    low, high = effect.noise.low, effect.noise.high
    if low is None or high is None:
        return ""
    return f"±{_figure(effect, reach)}" if (reach := max(-low, high)) else "0"


def _p_value(effect: Effect) -> str:
    if (p := effect.adjusted_p) is None or effect.identical:
        return ""
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + ("*" if effect.significant else " ")


def _sizes(effects: list[Effect]) -> str:
    said = (f"{_name(e)} {_figure(e, e.candidate - e.baseline, '+')}" for e in effects)
    return _some(list(said))


def _margins(effects: list[Effect]) -> str:
    return _some([f"{_name(e)} ±{_figure(e, e.margin)}" for e in effects if e.margin])


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
