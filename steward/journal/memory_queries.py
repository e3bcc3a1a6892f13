"""The queries that memory is built from. Each is bounded by days or by rows."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement
from sqlmodel import bindparam, col, func, or_, select, tuple_

from steward.core.grades import HEADLINE_HORIZON, Grade
from steward.core.intents import Target
from steward.core.orders import Cause, Side
from steward.journal.database import Journal
from steward.journal.records import Opinion, Outcome, Stance, Step
from steward.journal.statements import items_of
from steward.journal.tables import (
    CallRow,
    DecisionRow,
    FillRow,
    GoalRow,
    GradeRow,
    OpinionRow,
    Row,
    ScoreRow,
    TargetRow,
)


def _at_entry(table: type[TargetRow] | type[OpinionRow] | type[GoalRow]) -> ColumnElement[bool]:
    # Through JSON, since SQLite uses no index for a plain list of pairs.
    opened = items_of("opened")
    return tuple_(col(table.symbol), col(table.day)).in_(select(opened.c.key, opened.c.value))


def _in_window(table: type[Row]) -> ColumnElement[bool]:
    return col(table.day).between(bindparam("since"), bindparam("until"))


def graded_on_real_prices() -> ColumnElement[bool]:
    """Leaves out the grades that 1.0.0 gave to fills which it had inferred."""
    inferred = select(FillRow.id).where(
        FillRow.symbol == GradeRow.symbol,
        FillRow.day == GradeRow.traded_on,
        func.json_extract(FillRow.fill, "$.side") == GradeRow.side,
        func.json_extract(FillRow.fill, "$.client_id").is_(None),
        func.json_extract(FillRow.fill, "$.estimated").is_(None),
    )
    return or_(GradeRow.cause != Cause.OUTSIDE, ~inferred.exists())


# Built once: they run every morning, and building one takes longer than running it.
_ENTRY_TARGETS = select(TargetRow.symbol, col(TargetRow.target)).where(_at_entry(TargetRow))
_ENTRY_RATINGS = select(OpinionRow.symbol, col(OpinionRow.opinion)).where(
    _at_entry(OpinionRow), OpinionRow.role == "technical"
)
_ENTRY_GOALS = select(col(GoalRow.goal)).where(_at_entry(GoalRow))
_HELD = items_of("opened")
_LAST_PURCHASES = (
    select(GoalRow.symbol, func.max(col(GoalRow.day)))
    .join(_HELD, _HELD.c.key == GoalRow.symbol)
    .where(col(GoalRow.day).between(_HELD.c.value, bindparam("until")))
    .where(
        select(FillRow.id)
        .where(
            FillRow.goal_key == GoalRow.key, func.json_extract(FillRow.fill, "$.side") == Side.BUY
        )
        .exists()
    )
    .group_by(GoalRow.symbol)
)
_EXCESS = col(GradeRow.symbol_return) - col(GradeRow.benchmark_return)
_CORRECT = func.count().filter(col(GradeRow.grade) == Grade.CORRECT)
_GRADE_SUMS: list[Any] = [func.count(), _CORRECT, func.sum(_EXCESS)]
_GRADES = (
    select(GradeRow.side, GradeRow.cause, *_GRADE_SUMS)
    .where(_in_window(GradeRow), GradeRow.horizon == HEADLINE_HORIZON, graded_on_real_prices())
    .group_by(GradeRow.side, GradeRow.cause)
)
_SUMS = ScoreRow.samples, ScoreRow.hits, col(ScoreRow.excess_return) * col(ScoreRow.samples)
_SCORES = (
    select(ScoreRow.role, ScoreRow.stance, *(func.sum(column) for column in _SUMS))
    .where(_in_window(ScoreRow))
    .group_by(ScoreRow.role, ScoreRow.stance)
)
_OPINIONS = (
    select(col(OpinionRow.day), OpinionRow.symbol, col(OpinionRow.opinion))
    .where(
        col(OpinionRow.symbol).in_(select(items_of("symbols").c.value)),
        _in_window(OpinionRow),
        OpinionRow.role == bindparam("role"),
    )
    .order_by(col(OpinionRow.day))
)
_IN_FORCE = select(col(OpinionRow.day), OpinionRow.id, col(OpinionRow.opinion)).where(
    col(OpinionRow.until) >= bindparam("day"), OpinionRow.role == bindparam("role")
)
_SUMMARIES = (
    select(col(CallRow.day), CallRow.summary)
    .where(CallRow.role == bindparam("role"), CallRow.day < bindparam("day"))
    .where(CallRow.outcome == Outcome.REPORTED)
    .order_by(col(CallRow.day).desc())
    .limit(bindparam("count"))
)
_DECISIONS = (
    select(DecisionRow)
    .where(DecisionRow.day < bindparam("day"), DecisionRow.step == Step.MORNING)
    .order_by(col(DecisionRow.day).desc())
    .limit(3)
)


def last_purchase_days(
    journal: Journal, opened: Mapping[str, date], until: date
) -> dict[str, date]:
    """The last day, from its opening through `until`, on which a purchase of each symbol filled."""
    return dict(journal.all(_LAST_PURCHASES, {"opened": opened, "until": until}))


def entry_stops(journal: Journal, opened: Mapping[str, date]) -> dict[str, float]:
    """The stop that was planned for each symbol's purchase on that day."""
    goals = journal.all(_ENTRY_GOALS, {"opened": opened})
    return {goal.symbol: goal.stop for goal in goals if goal.stop}


def entry_targets(journal: Journal, opened: Mapping[str, date]) -> dict[str, Target]:
    """Each symbol's target on the day given for it."""
    return dict(journal.all(_ENTRY_TARGETS, {"opened": opened}))


def entry_ratings(journal: Journal, opened: Mapping[str, date]) -> dict[str, Opinion]:
    """The technical analyst's opinion of each symbol on the day given for it."""
    return dict(journal.all(_ENTRY_RATINGS, {"opened": opened}))


def grade_totals(
    journal: Journal, since: date, until: date
) -> list[tuple[Side, Cause, int, int, float]]:
    """For each side and cause: the trades, the correct ones and the sum of excess returns."""
    return journal.all(_GRADES, {"since": since, "until": until})


def score_totals(
    journal: Journal, since: date, until: date
) -> list[tuple[str, Stance, int, int, float]]:
    """For each role and stance: the samples, the hits and the sum of excess returns."""
    return journal.all(_SCORES, {"since": since, "until": until})


def role_opinions(
    journal: Journal, role: str, symbols: Iterable[str], since: date, until: date
) -> list[tuple[date, str, Opinion]]:
    """A role's opinions of those symbols, oldest first."""
    asked = {"role": role, "symbols": [*symbols], "since": since, "until": until}
    return journal.all(_OPINIONS, asked)


def unexpired_opinions(journal: Journal, role: str, day: date) -> list[tuple[date, Opinion]]:
    """A role's opinions that last until `day` or longer, oldest first."""
    rows = sorted(journal.all(_IN_FORCE, {"role": role, "day": day}), key=lambda row: row[:2])
    return [(when, opinion) for when, _, opinion in rows]


def summaries_before(journal: Journal, role: str, day: date, count: int) -> list[tuple[date, str]]:
    """The summaries of a role's last `count` reports, oldest first."""
    return journal.all(_SUMMARIES, {"role": role, "day": day, "count": count})[::-1]


def decisions_before(journal: Journal, day: date) -> list[DecisionRow]:
    """The last three morning decisions, oldest first."""
    return journal.all(_DECISIONS, {"day": day})[::-1]
