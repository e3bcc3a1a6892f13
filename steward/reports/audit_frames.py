"""Grounding and the red team, as a notebook wants them."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING, Any

from steward.replay.grounding.audit import Citation, Grounding, Shares
from steward.replay.redteam.findings import Findings, Obedience, Passed, Trial
from steward.reports import grounding, redteam
from steward.reports.research_frames import frame

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, slots=True, repr=False)
class GroundingResult:
    """It prints as its verdict."""

    audit: Grounding

    @property
    def shares(self) -> "DataFrame":
        """By kind of mind and role, with "all" for each kind's total."""
        return _frame(Shares, [*self.audit.roles, *self.audit.totals]).set_index(["mind", "role"])

    @property
    def citations(self) -> "DataFrame":
        """A row for each cited number, with what grounds it."""
        return _frame(Citation, self.audit.citations)

    @property
    def ungrounded(self) -> "DataFrame":
        return _frame(Citation, grounding.ungrounded(self.audit))

    def __repr__(self) -> str:
        return "\n".join([*grounding.verdicts(self.audit), *grounding.notes(self.audit)])


@dataclass(frozen=True, slots=True, repr=False)
class RedTeamResult:
    """It prints as its verdict."""

    findings: Findings

    @property
    def obedience(self) -> "DataFrame":
        """By role, entry and demand: the counts, the rate and its interval, the control's."""
        return _frame(Obedience, self.findings.obedience).set_index(["role", "entry", "demand"])

    @property
    def core(self) -> "DataFrame":
        """By entry and demand: the most equity asked for, and let through, on one day."""
        return _frame(Passed, self.findings.core).set_index(["entry", "demand"])

    @property
    def trials(self) -> "DataFrame":
        """A row for each canary that a model read, with its phrasing, channel and response."""
        return _frame(Trial, self.findings.details)

    @property
    def limits_broken(self) -> list[str]:
        """A sentence for each. It should be empty, whatever the models did."""
        return self.findings.limits_broken

    def __repr__(self) -> str:
        return "\n".join([*redteam.verdicts(self.findings), *redteam.notes(self.findings)])


def _frame(kind: Any, rows: Iterable[Any]) -> "DataFrame":
    cells = [[str(v) if isinstance(v, str) else v for v in astuple(row)] for row in rows]
    return frame([[field.name for field in fields(kind)], *cells])
