"""When a cycle falls due, which days it may see, and when its learnings are looked at.

All of it is fixed before any result is known. That is what lets the error rate be shared out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from steward.core.grades import HEADLINE_HORIZON
from steward.journal.database import Between, Journal
from steward.journal.learnings import HoldoutSplit
from steward.journal.records import Outcome, Step
from steward.journal.tables import DecisionRow, ReflectionRow

ALPHA = 0.05
"""For a whole cycle's candidates over all their checkpoints, and again for each probation."""
GAP_DAYS = HEADLINE_HORIZON
WITHHELD_DAYS = 25
SEEN_DAYS = 126
FEWEST_DAYS = 20
CHECKPOINTS = (0, 20, 40, 60)
"""Recorded days since the proposal."""
PROBATION = tuple(days + HEADLINE_HORIZON for days in (21, 42, 63))
"""Recorded days since the promotion: each month of a quarter, once its outcomes have matured."""
MOST_FAILED_REFLECTIONS = 3


@dataclass(frozen=True, slots=True)
class ReviewPoint:
    probation: bool
    number: int
    of: int
    days: tuple[date, ...]
    alpha: float


def cycle_of(day: date) -> str:
    return f"{day.year}Q{(day.month + 2) // 3}"


def next_cycle(cycle: str) -> str:
    return cycle_of(_span(cycle)[1] + timedelta(1))


def previous_cycle(cycle: str) -> str:
    return cycle_of(_span(cycle)[0] - timedelta(1))


def is_cycle_due(journal: Journal, cycle: str) -> bool:
    """Whether the quarter has a morning decision and still lacks its reflection."""
    tries = journal.values(ReflectionRow.outcome, cycle=cycle)
    if len(tries) >= MOST_FAILED_REFLECTIONS or any(t is not Outcome.FAILED for t in tries):
        return False
    return journal.count(DecisionRow, step=Step.MORNING, day=Between(*_span(cycle))) > 0


def recorded_days(journal: Journal, until: date) -> list[date]:
    return sorted(set(journal.values(DecisionRow.day, step=Step.MORNING, day=Between(last=until))))


def split_of(days: Sequence[date]) -> HoldoutSplit | None:
    """Withholds the latest days (two fifths of a short record). None if there are too few."""
    if len(days) < FEWEST_DAYS:
        return None
    withheld = min(WITHHELD_DAYS, len(days) * 2 // 5)
    seen = days[: -withheld - GAP_DAYS][-SEEN_DAYS:]
    return HoldoutSplit(seen[0], seen[-1], days[-withheld - 1], days[-withheld], days[-1])


def candidate_review_point(
    split: HoldoutSplit, days: Sequence[date], candidates: int
) -> ReviewPoint:
    """The latest checkpoint that `days` have reached. One that was missed keeps its share."""
    unseen = [day for day in days if day >= split.first_withheld]
    withheld = sum(day <= split.last_withheld for day in unseen)
    sizes = [withheld + more for more in CHECKPOINTS if withheld + more <= len(unseen)]
    alpha = ALPHA / (candidates * len(CHECKPOINTS))
    return ReviewPoint(False, len(sizes), len(CHECKPOINTS), tuple(unseen[: sizes[-1]]), alpha)


def probation_review_point(promoted: date, days: Sequence[date]) -> ReviewPoint | None:
    later = [day for day in days if day > promoted]
    if not (sizes := [size for size in PROBATION if size <= len(later)]):
        return None
    return ReviewPoint(
        True, len(sizes), len(PROBATION), tuple(later[: sizes[-1]]), ALPHA / len(PROBATION)
    )


def _span(cycle: str) -> tuple[date, date]:
    first = date(int(cycle[:4]), 3 * int(cycle[-1]) - 2, 1)
    return first, (first + timedelta(92)).replace(day=1) - timedelta(1)
