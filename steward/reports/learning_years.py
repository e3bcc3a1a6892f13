"""One year's proposed learnings in outline, without the digests and diffs that make them slow."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from steward.evolution.dossier import Dossier, read_reflections
from steward.evolution.repository import Repository
from steward.market.clock import WallClock
from steward.memory.journal import Journal
from steward.memory.learnings import Standing
from steward.memory.records import MindKind, Outcome
from steward.reports.learnings import current_dossiers


@dataclass(frozen=True, slots=True)
class Proposed:
    key: str
    cycle: str
    agent: str
    text: str
    standing: Standing
    reason: str


@dataclass(frozen=True, slots=True)
class Reflected:
    cycle: str
    date: date
    mind: MindKind
    outcome: Outcome
    summary: str


@dataclass(frozen=True, slots=True)
class LearningYear:
    year: int | None
    years: list[int]
    """All in which something was asked or proposed."""
    current: list[Proposed]
    """Ready for approval or in force, whenever they were proposed."""
    cycles: list[Reflected]
    proposals: list[Proposed]
    """Like `cycles`, newest first."""


def learning_year(journal: Journal, prompts: Path, year: int | None = None) -> LearningYear:
    """By default the latest."""
    history = Repository(prompts, WallClock()).history()
    dossiers, rows = current_dossiers(journal, history), read_reflections(journal)
    years = sorted({each.day.year for each in rows} | {d.proposal.day.year for d in dossiers})
    year = year or max(years, default=None)
    current = (d for d in dossiers if d.standing.in_force or d.standing is Standing.READY)
    return LearningYear(
        year,
        years,
        [_outline(each) for each in current],
        [
            Reflected(row.cycle, row.day, row.mind, row.outcome, row.summary)
            for row in reversed(rows)
            if row.day.year == year
        ],
        [_outline(each) for each in reversed(dossiers) if each.proposal.day.year == year],
    )


def _outline(each: Dossier) -> Proposed:
    row = each.proposal
    return Proposed(row.key, row.cycle, row.agent, row.text, each.standing, each.rows[-1].reason)
