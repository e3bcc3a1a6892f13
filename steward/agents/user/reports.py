"""How the record holds the answer of a user's desk or signal: as the report of a role."""

from dataclasses import dataclass
from datetime import date

from steward.agents.role import Report, Role, Tier, no_rule
from steward.agents.user.names import SourceName
from steward.core.intents import Target
from steward.journal.records import Opinion, stance_of


@dataclass(frozen=True, slots=True)
class SourceBrief:
    day: date
    source: SourceName


class SourceReport(Report):
    source: str
    source_hash: str
    """The SHA-256 of the file that answered."""
    roles: tuple[str, ...] = ()
    """The user's own roles that it asked."""
    last_dated: date | None = None
    """Of a table: the latest date before this day that has rows, which shows a stale file."""

    def _signed(self, said: str) -> str:
        said += f"; its latest rows are dated {self.last_dated}" if self.last_dated else ""
        version = f" ({self.source_hash[:12]})" if self.source_hash else ""
        return f"{self.source}{version} gave {said}."


class TargetsReport(SourceReport):
    targets: tuple[Target, ...]

    def summarize(self) -> str:
        return self._signed(f"{len(self.targets)} target{'s' * (len(self.targets) != 1)}")


class ScoresReport(SourceReport):
    scores: dict[str, float]

    def summarize(self) -> str:
        return self._signed(f"{len(self.scores)} score{'s' * (len(self.scores) != 1)}")

    def opinions(self) -> list[Opinion]:
        return [Opinion(s, score, stance_of(score).value) for s, score in self.scores.items()]


USER_DESK = Role("desk", SourceBrief, TargetsReport, no_rule, Tier.SMALL, decides=True)


def signal_role(name: str) -> Role[SourceBrief, ScoresReport]:
    return Role(name, SourceBrief, ScoresReport, no_rule, Tier.SMALL)
