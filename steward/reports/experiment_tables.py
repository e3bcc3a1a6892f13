"""A stored experiment as plain tables, headings first, for CSV, JSON and DataFrames."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from datetime import date, datetime

from steward.replay.experiment.runs import Run

Rows = list[tuple[object, ...]]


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


def before_cutoff(run: Run, day: date) -> bool:
    """Whether a model that was asked may have read, in training, how that day turned out."""
    return any(cutoff and day <= cutoff for cutoff in run.cutoffs.values())


def effects(run: Run) -> Rows:
    headings = (
        "metric kind days baseline candidate effect low high noise noise_low noise_high margin "
        "p_value adjusted_p significant"
    )
    rows: Rows = [tuple(headings.split())]
    for each in run.verdict.effects:
        seen, noise = each.comparison, each.noise
        means = each.metric, each.kind.value, seen.days, each.baseline, each.candidate
        sizes = seen.effect, seen.low, seen.high, noise.effect, noise.low, noise.high, each.margin
        rows.append((*means, *sizes, seen.p_value, each.adjusted_p, each.significant))
    return rows


def days(run: Run) -> Rows:
    rows: Rows = [("date", "metric", "baseline", "rerun", "candidate", "before_cutoff")]
    for at, day in enumerate(run.trial.days):
        for name, paired in run.trial.series.items():
            values = paired.baseline[at], paired.rerun[at], paired.candidate[at]
            if any(value is not None for value in values):
                rows.append((day, name, *values, before_cutoff(run, day)))
    return rows


def differences(run: Run) -> Rows:
    rows: Rows = [("date", "symbol", "baseline", "rerun", "candidate")]
    return rows + [
        (each.day, each.symbol, each.baseline, each.rerun, each.candidate)
        for each in run.trial.differences
    ]


def outline(run: Run) -> RunOutline:
    trial, verdict = run.trial, run.verdict
    period = trial.days[0], trial.days[-1], len(trial.days), trial.days_changed
    found = verdict.behaviour.value, verdict.outcomes.value
    return RunOutline(run.id, run.finished_at, *period, run.candidate, *found, float(run.spent))


def listing(runs: Iterable[Run]) -> Rows:
    headings = tuple(field.name for field in fields(RunOutline))
    return [headings, *(astuple(outline(run)) for run in runs)]


def records(rows: Rows) -> list[dict[str, object]]:
    return [dict(zip(map(str, rows[0]), row, strict=True)) for row in rows[1:]]
