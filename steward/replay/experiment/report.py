"""Describes a stored experiment as blocks, for the terminal and for a page."""

from collections.abc import Iterable
from itertools import groupby

from steward.render.blocks import (
    Block,
    Document,
    Facts,
    Heading,
    Table,
    TextLine,
    verdict_and_notes,
)
from steward.render.wording import counted, dollars, spaced
from steward.replay.experiment.conclusions import caveats, metric_figure, verdicts
from steward.replay.experiment.runs import ExperimentRun
from steward.replay.experiment.summary import RunOutline
from steward.replay.experiment.verdict import MetricEffect

_EFFECT_HEADINGS = (
    "Daily mean", ">Baseline", ">Candidate", ">Effect [interval]", ">Noise", ">Holm p",
)  # fmt: skip
_DAYS_SHOWN = 5
_DIFFERENCE_HEADINGS = ("Day", "Weights in the book, baseline -> candidate")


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
            spaced(effect.metric),
            metric_figure(effect, effect.baseline),
            metric_figure(effect, effect.candidate),
            effect_with_interval(effect),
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


def effect_with_interval(effect: MetricEffect) -> str:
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
