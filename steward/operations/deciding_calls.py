"""Finds the call behind a line of the log, and what that role gave as its reason."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from steward.agents.desks.catalogue import ROLES
from steward.agents.roles.position_reviewer import POSITION_REVIEWER
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow


@dataclass(frozen=True, slots=True)
class LinkedCall:
    id: int
    role: str
    mind: MindKind
    reason: str = ""
    """The role's own words, where the line does not already give them."""


@dataclass(frozen=True, slots=True)
class DayCalls:
    """One day's calls, in the order in which they were journaled."""

    rows: Sequence[CallRow]

    def behind_opinion(self, role: str, symbol: str, at: datetime) -> LinkedCall | None:
        """A call and its opinions are journaled together, at one moment."""
        own = [call for call in self.rows if (call.role, call.at) == (role, at)]
        about = [call for call in own if symbol in call.subject.split()]
        return linked((about or own)[-1]) if own else None

    def deciding(self, symbol: str) -> CallRow | None:
        """The desk's last word on a symbol that morning. None where code counted the votes."""
        roles = {name for name, role in ROLES.items() if role.decides} - {RISK_MANAGER.name}
        found = [
            call
            for call in self._of(roles)
            if call.step is Step.MORNING and call.subject.split()[:1] in ([], [symbol])
        ]
        return found[-1] if found else None

    def risk_review(self, at: datetime) -> LinkedCall | None:
        if not (found := self._of({RISK_MANAGER.name}, at)):
            return None
        call = found[-1]
        return linked(call, call.report["reason"] if call.report else "")

    def position_review(self, symbol: str, at: datetime) -> LinkedCall | None:
        if not (found := self._of({POSITION_REVIEWER.name}, at)):
            return None
        reviews = found[-1].report["reviews"] if found[-1].report else ()
        return linked(found[-1], next((r["reason"] for r in reviews if r["symbol"] == symbol), ""))

    def _of(self, roles: Collection[str], through: datetime | None = None) -> list[CallRow]:
        return [
            call
            for call in self.rows
            if call.role in roles
            and call.outcome is not Outcome.ABSTAINED
            and (through is None or call.at <= through)
        ]


def linked(call: CallRow, reason: str = "") -> LinkedCall:
    return LinkedCall(call.id or 0, call.role, call.mind, reason)
