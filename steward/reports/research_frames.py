"""Experiments, comparisons and learnings, as a notebook wants them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from steward.replay.compare.standings import COSTS_BPS
from steward.replay.compare.store import DeskComparison
from steward.replay.experiment.runs import Run
from steward.reports import comparison, experiment
from steward.reports import experiment_tables as tables
from steward.reports.learnings import Learnings

if TYPE_CHECKING:
    from pandas import DataFrame

_STANDING = (
    "worst", "best", "exposure", "turnover", "sharpe", "deflated", "calls", "dollars", "flips",
    "failures",
)  # fmt: skip
_TEST = ("days", "effect", "low", "high", "p_value")


@dataclass(frozen=True, slots=True, repr=False)
class ExperimentResult:
    """It prints as its verdict."""

    run: Run

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def behaviour(self) -> str:
        """One of changed, inert and inconclusive."""
        return self.run.verdict.behaviour.value

    @property
    def outcomes(self) -> str:
        """One of better, worse, inert and inconclusive."""
        return self.run.verdict.outcomes.value

    @property
    def effects(self) -> "DataFrame":
        """By metric: both means, the effect and its interval, the rerun noise, the p-values."""
        return frame(tables.effects(self.run)).set_index("metric")

    @property
    def days(self) -> "DataFrame":
        """A row for each day and metric, with the value in each arm."""
        return frame(tables.days(self.run))

    @property
    def differences(self) -> "DataFrame":
        """A row for each day and symbol whose weight differs between the two books."""
        return frame(tables.differences(self.run))

    def __repr__(self) -> str:
        return "\n".join([*experiment.verdicts(self.run), *experiment.notes(self.run)])


@dataclass(frozen=True, slots=True, repr=False)
class ComparisonResult:
    """It prints as its verdict."""

    comparison: DeskComparison

    @property
    def standings(self) -> "DataFrame":
        """A row for each desk, noise-free rule, signal and combination, and for the market."""
        headings = "kind", "desk", "name", *(f"return_{bps}bp" for bps in COSTS_BPS), *_STANDING
        rows = (
            (
                *(row.kind.value, row.entrant.desk if row.entrant else "", row.name),
                *(row.returns[bps] for bps in COSTS_BPS),
                *(getattr(row, figure) for figure in _STANDING),
            )
            for row in self.comparison.rows
        )
        return frame([headings, *rows])

    @property
    def tests(self) -> "DataFrame":
        """A row for each question put to each desk: the daily effect, its interval, p-values."""
        rows = (
            (
                *(test.question.value, test.kind.value, test.entrant.desk, test.entrant.name),
                *(getattr(test.comparison, figure) for figure in _TEST),
                test.adjusted_p,
            )
            for test in self.comparison.findings
        )
        return frame([("question", "kind", "desk", "name", *_TEST, "adjusted_p"), *rows])

    def __repr__(self) -> str:
        found = self.comparison
        return "\n".join([*comparison.verdict(found), *comparison.caveats(found)])


def shown(report: Learnings) -> dict[str, Any]:
    """The one proposal of a report with its cycle, as plain values."""
    (proposal,) = report.proposals
    cycles = {"evidence_kind": report.evidence, "cycles": to_jsonable_python(report.cycles)}
    return dict(to_jsonable_python(proposal)) | cycles


def frame(rows: Sequence[Sequence[object]]) -> "DataFrame":
    """From headings and then rows."""
    import pandas as pd

    table = pd.DataFrame(list(rows[1:]), columns=list(rows[0]))
    dates = (name for name in table.columns if name.split("_")[-1] == "date")
    return table.assign(**{name: pd.to_datetime(table[name]) for name in dates})
