"""Describes a stored experiment as blocks, JSON, CSV and DataFrames."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date, datetime
from itertools import groupby
from typing import TYPE_CHECKING

from steward.journal.provenance import SURVIVORS
from steward.render.blocks import (
    Block,
    Document,
    Facts,
    Heading,
    Table,
    TextLine,
    verdict_and_notes,
)
from steward.render.frames import to_frame
from steward.render.wording import counted, dollars, some
from steward.replay.experiment.metrics import BOOK_DISTANCE, METRICS, NET_RETURN, MetricKind
from steward.replay.experiment.runs import ExperimentRun
from steward.replay.experiment.verdict import (
    Behaviour,
    MetricEffect,
    Outcomes,
    differs_beyond_rerun,
    enough_answers,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_EFFECT_HEADINGS = (
    "Daily mean", ">Baseline", ">Candidate", ">Effect [interval]", ">Noise", ">Holm p",
)  # fmt: skip
_DAYS_SHOWN = 5
_DIFFERENCE_HEADINGS = ("Day", "Weights in the book, baseline -> candidate")


@dataclass(frozen=True, slots=True)
class RunOutline:
    id: str
    finished_at: datetime
    first: date
    last: date
    days: int
    days_changed: int
    candidate: str
    behaviour: str
    outcomes: str
    spent: float
    """In US dollars."""


@dataclass(frozen=True, slots=True)
class RunSummary(RunOutline):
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


@dataclass(frozen=True, slots=True, repr=False)
class ExperimentResult:
    """What `Lab.experiment` finds. It prints as its verdict."""

    run: ExperimentRun

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def behaviour(self) -> str:
        """One of changed, inert, inconclusive and not measurable."""
        return self.run.verdict.behaviour.value

    @property
    def outcomes(self) -> str:
        """One of better, worse, inert, inconclusive and not measurable."""
        return self.run.verdict.outcomes.value

    @property
    def effects(self) -> "DataFrame":
        """By metric: both means, the effect and its interval, the rerun noise, the p-values."""
        return to_frame(effects_table(self.run), "metric")

    @property
    def days(self) -> "DataFrame":
        """A row for each day and metric, with the value in each arm."""
        return to_frame(days_table(self.run))

    @property
    def differences(self) -> "DataFrame":
        """A row for each day and symbol whose weight differs between the two books."""
        return to_frame(differences_table(self.run))

    def __repr__(self) -> str:
        return "\n".join([*_verdicts(self.run), *_notes(self.run)])


def document(run: ExperimentRun, show_all: str | None = None) -> Document:
    """With `show_all`, the command that lists every day, it lists only the first few."""
    body: list[Block] = [
        Facts(_facts(run)),
        Heading("Effects", page_only=True),
        Table(_EFFECT_HEADINGS, _effect_rows(run)),
    ]
    if moved := _difference_rows(run):
        shown = moved[:_DAYS_SHOWN] if show_all else moved
        body.append(Heading("Where the books differ", page_only=True))
        body.append(Table(_DIFFERENCE_HEADINGS, shown))
        if len(shown) < len(moved):
            body.append(TextLine(f"All {len(moved)} days: {show_all}"))
    days = run.trial.days
    title = f"Run {run.id}: {days[0]} to {days[-1]}, {counted(len(days), 'day')}"
    return Document(title, body, conclusion=verdict_and_notes(_verdicts(run), _notes(run)))


def listing(runs: Iterable[ExperimentRun]) -> Table:
    rows = [
        (each.id, each.first, each.last, each.candidate, each.behaviour, each.outcomes)
        for each in map(outline, runs)
    ]
    return Table(("Run", "From", "To", "Candidate", "Behaviour", "Outcomes"), rows)


def outline(run: ExperimentRun) -> RunOutline:
    trial, verdict = run.trial, run.verdict
    period = trial.days[0], trial.days[-1], len(trial.days), trial.days_changed
    found = verdict.behaviour.value, verdict.outcomes.value
    return RunOutline(run.id, run.finished_at, *period, run.candidate, *found, float(run.spent))


def summary(run: ExperimentRun) -> RunSummary:
    trial, verdict = run.trial, run.verdict
    return RunSummary(
        **asdict(outline(run)),
        format=run.format,
        evidence="replayed",
        record=run.record,
        baseline=run.baseline,
        days_changed_by_rerun=trial.days_changed_by_rerun,
        days_before_cutoff=sum(_before_cutoff(run, day) for day in trial.days),
        more_days_for_behaviour=verdict.more_days_for_behaviour,
        more_days_for_outcomes=verdict.more_days_for_outcomes,
        verdict=" ".join(_verdicts(run)),
        caveats=_notes(run),
        alpha=verdict.alpha,
        asked=trial.asked,
        model_calls=trial.model_calls,
        failed_calls=trial.failed_calls,
        cutoffs=run.cutoffs,
        prompts=run.prompts,
        effects=effects_table(run).records(),
        differences=differences_table(run).records(),
    )


def effects_table(run: ExperimentRun) -> Table:
    headings = (
        "metric kind days baseline candidate effect low high noise noise_low noise_high margin "
        "p_value adjusted_p significant"
    )
    rows = []
    for each in run.verdict.effects:
        seen, noise = each.comparison, each.noise
        means = each.metric, each.kind, seen.days, each.baseline, each.candidate
        sizes = seen.effect, seen.low, seen.high, noise.effect, noise.low, noise.high, each.margin
        rows.append((*means, *sizes, seen.p_value, each.adjusted_p, each.significant))
    return Table(headings.split(), rows)


def days_table(run: ExperimentRun) -> Table:
    rows = []
    for at, day in enumerate(run.trial.days):
        for name, paired in run.trial.series.items():
            values = paired.baseline[at], paired.rerun[at], paired.candidate[at]
            if any(value is not None for value in values):
                rows.append((day, name, *values, _before_cutoff(run, day)))
    return Table(("date", "metric", "baseline", "rerun", "candidate", "before_cutoff"), rows)


def differences_table(run: ExperimentRun) -> Table:
    rows = [(d.day, d.symbol, d.baseline, d.rerun, d.candidate) for d in run.trial.differences]
    return Table(("date", "symbol", "baseline", "rerun", "candidate"), rows)


def _facts(run: ExperimentRun) -> list[tuple[str, str]]:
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


def _verdicts(run: ExperimentRun) -> tuple[str, str]:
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


def _notes(run: ExperimentRun) -> list[str]:
    trial, said = run.trial, []
    if run.prompts and trial.asked and not trial.model_calls:
        said.append(
            "Rules filled these roles, and rules do not read prompts, so no prompt can change "
            "anything. Add --mind model to put it to a model."
        )
    if unasked := sorted(run.prompts.keys() - trial.asked.keys()):
        said.append(f"The prompt of {some(unasked)} was not tested: no question went to it.")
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
    scored = "ignore stops and trading costs"
    if trial.cost_bps is not None:
        interest = "interest on cash" if trial.cash_rate_known else "no interest (none is recorded)"
        scored = f"count stops, gaps, {trial.cost_bps:g} bp a trade and {interest}"
    said.append(
        "Each day starts from the recorded book and memory, so effects do not compound. Returns "
        f"{scored}, and days that have not matured are left out."
    )
    return said


def _effect_rows(run: ExperimentRun) -> list[tuple[str, ...]]:
    """A row for each metric that is not zero in every arm. A star marks a significant one."""
    return [
        (
            _name(effect),
            _figure(effect, effect.baseline),
            _figure(effect, effect.candidate),
            _interval(effect),
            _noise(effect),
            _p_value(effect),
        )
        for effect in run.verdict.effects
        if effect.baseline or effect.candidate or not effect.identical
    ]


def _difference_rows(run: ExperimentRun) -> list[tuple[str, str]]:
    return [
        (str(day), ", ".join(f"{d.symbol} {d.baseline:.1%} -> {d.candidate:.1%}" for d in moved))
        for day, moved in groupby(run.trial.differences, key=lambda each: each.day)
    ]


def _before_cutoff(run: ExperimentRun, day: date) -> bool:
    """Whether a model that was asked may have read, in training, how that day turned out."""
    return any(cutoff and day <= cutoff for cutoff in run.cutoffs.values())


def _name(effect: MetricEffect) -> str:
    return effect.metric.replace("_", " ")


def _figure(effect: MetricEffect, value: float, sign: str = "") -> str:
    if effect.kind is MetricKind.USAGE:
        return f"{value:{sign}z,.0f}"
    if (metric := METRICS.get(effect.metric)) is None or not metric.fraction:
        return f"{value:{sign}z.2f}"
    return f"{value:{sign}z.2%}" if effect.kind is MetricKind.OUTCOME else f"{value:{sign}z.1%}"


def _interval(effect: MetricEffect) -> str:
    seen, size = effect.comparison, _figure(effect, effect.candidate - effect.baseline, "+")
    if seen.effect is None:
        return "not measurable"
    if effect.identical:
        return "0"
    if seen.low is None or seen.high is None:
        return f"{size} [too few days]"
    low, high = (_figure(effect, bound).rstrip("%") for bound in (seen.low, seen.high))
    return f"{size} [{low}, {high}]"


def _noise(effect: MetricEffect) -> str:
    """How far from zero the interval reaches when the baseline is compared with its own rerun."""
    low, high = effect.noise.low, effect.noise.high
    if low is None or high is None:
        return ""
    return f"±{_figure(effect, reach)}" if (reach := max(-low, high)) else "0"


def _p_value(effect: MetricEffect) -> str:
    if (p := effect.adjusted_p) is None or effect.identical:
        return ""
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + ("*" if effect.significant else " ")


def _sizes(effects: list[MetricEffect]) -> str:
    said = (f"{_name(e)} {_figure(e, e.candidate - e.baseline, '+')}" for e in effects)
    return some(list(said))


def _margins(effects: list[MetricEffect]) -> str:
    return some([f"{_name(e)} ±{_figure(e, e.margin)}" for e in effects if e.margin])
