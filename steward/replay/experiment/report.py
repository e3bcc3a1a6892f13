"""Describes a stored experiment as blocks, JSON, CSV and DataFrames."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date, datetime
from itertools import groupby
from typing import TYPE_CHECKING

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
from steward.render.wording import counted, dollars
from steward.replay.experiment.conclusions import caveats, metric_figure, metric_name, verdicts
from steward.replay.experiment.runs import ExperimentRun
from steward.replay.experiment.verdict import (
    MetricEffect,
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
        return "\n".join([*verdicts(self.run), *caveats(self.run)])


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
    return Document(title, body, conclusion=verdict_and_notes(verdicts(run), caveats(run)))


def listing(runs: Iterable[RunOutline]) -> Table:
    rows = [
        (each.id, each.first, each.last, each.candidate, each.behaviour, each.outcomes)
        for each in runs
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
        verdict=" ".join(verdicts(run)),
        caveats=caveats(run),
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


TABLES = {"effects": effects_table, "days": days_table, "differences": differences_table}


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


def _effect_rows(run: ExperimentRun) -> list[tuple[str, ...]]:
    """A row for each metric that is not zero in every arm. A star marks a significant one."""
    return [
        (
            metric_name(effect),
            metric_figure(effect, effect.baseline),
            metric_figure(effect, effect.candidate),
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


def _interval(effect: MetricEffect) -> str:
    seen, size = effect.comparison, metric_figure(effect, effect.candidate - effect.baseline, "+")
    if seen.effect is None:
        return "not measurable"
    if effect.identical:
        return "0"
    if seen.low is None or seen.high is None:
        return f"{size} [too few days]"
    low, high = (metric_figure(effect, bound).rstrip("%") for bound in (seen.low, seen.high))
    return f"{size} [{low}, {high}]"


def _noise(effect: MetricEffect) -> str:
    """How far from zero the interval reaches when the baseline is compared with its own rerun."""
    low, high = effect.noise.low, effect.noise.high
    if low is None or high is None:
        return ""
    return f"±{metric_figure(effect, reach)}" if (reach := max(-low, high)) else "0"


def _p_value(effect: MetricEffect) -> str:
    if (p := effect.adjusted_p) is None or effect.identical:
        return ""
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + ("*" if effect.significant else " ")
