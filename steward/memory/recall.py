"""Assembles memory from the journal. It reads only days before the one asked about.

Every layer is bounded in rows and in characters, so a prompt is as long after ten years as after
ten weeks. No grade given by a model is read here: calibration comes from code's grades alone.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from itertools import groupby

from sqlalchemy import ColumnElement
from sqlmodel import bindparam, col, func, or_, select, tuple_

from steward.core.grades import HEADLINE_HORIZON, Grade
from steward.core.orders import Cause
from steward.journal.database import Journal
from steward.journal.records import MARKET, Opinion, Outcome, Step
from steward.journal.tables import (
    CallRow,
    ClosedLotRow,
    CloseRow,
    DecisionRow,
    FillRow,
    GradeRow,
    OpinionRow,
    Row,
    ScoreRow,
    TargetRow,
)
from steward.memory.layers import (
    Calibration,
    ExposureGap,
    HoldingHistory,
    Memory,
    NewsChange,
    Remark,
)

CALIBRATION_DAYS = 45
_RATING_DAYS = 7
_MOST_HOLDINGS = 60
_MOST_NEWS = 20
_TEXT_CHARACTERS = 400


def _at_entry(table: type[TargetRow] | type[OpinionRow]) -> ColumnElement[bool]:
    # Through JSON, since SQLite uses no index for a plain list of pairs.
    opened = func.json_each(bindparam("opened")).table_valued("key", "value")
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
_EXCESS = col(GradeRow.symbol_return) - col(GradeRow.benchmark_return)
_GRADES = select(GradeRow.side, GradeRow.cause, GradeRow.grade, _EXCESS).where(
    _in_window(GradeRow), GradeRow.horizon == HEADLINE_HORIZON, graded_on_real_prices()
)
_LOTS = select(col(ClosedLotRow.lot)).where(_in_window(ClosedLotRow))
_SUMS = ScoreRow.samples, ScoreRow.hits, col(ScoreRow.excess_return) * col(ScoreRow.samples)
_SCORES = (
    select(ScoreRow.role, ScoreRow.stance, *(func.sum(column) for column in _SUMS))
    .where(_in_window(ScoreRow))
    .group_by(ScoreRow.role, ScoreRow.stance)
)
_OPINIONS = (
    select(col(OpinionRow.day), OpinionRow.symbol, col(OpinionRow.opinion))
    .where(
        col(OpinionRow.symbol).in_(bindparam("symbols", expanding=True)),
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


def recall(journal: Journal, day: date, opened: dict[str, date]) -> Memory:
    """`opened` says when each holding was first bought."""
    decisions = journal.all(_DECISIONS, {"day": day})[::-1]
    return Memory(
        holdings=holding_histories(journal, day, opened, earlier_ratings(journal, day, opened)),
        reviews=tuple(_market_views(journal, "evening", day, days=10)[-3:]),
        regimes=_regimes(journal, day),
        news=_news_in_force(journal, day),
        calibration=calibration(journal, day),
        verdicts=last_summaries(journal, "risk_manager", day, 5),
        decisions=tuple(_describe(row) for row in decisions),
        exposure_gap=_exposure_gap(journal, decisions[-1]) if decisions else None,
    )


def holding_histories(
    journal: Journal, day: date, opened: dict[str, date], ratings: Mapping[str, tuple[str, ...]]
) -> tuple[HoldingHistory, ...]:
    held = sorted(opened.items())[:_MOST_HOLDINGS]
    if not held:
        return ()
    entries = {"opened": json.dumps(dict(held), default=str)}
    targets = dict(journal.all(_ENTRY_TARGETS, entries))
    price_targets = {s: view.price_target for s, view in journal.all(_ENTRY_RATINGS, entries)}
    return tuple(
        HoldingHistory(
            symbol,
            (day - since).days,
            _clip(targets[symbol].thesis) if symbol in targets else "",
            _clip(targets[symbol].invalidation) if symbol in targets else "",
            price_targets.get(symbol),
            ratings.get(symbol, ()),
        )
        for symbol, since in held
    )


def earlier_ratings(
    journal: Journal, day: date, symbols: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """The technical analyst's ratings of the past week, oldest first."""
    asked = {"role": "technical", "symbols": list(symbols), **_window(day, _RATING_DAYS)}
    ratings: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for _, symbol, opinion in journal.all(_OPINIONS, asked):
        ratings[symbol] += (opinion.label,)
    return dict(sorted(ratings.items()))


def last_summaries(journal: Journal, role: str, day: date, count: int) -> tuple[Remark, ...]:
    rows = journal.all(_SUMMARIES, {"role": role, "day": day, "count": count})
    return tuple(Remark(when, role, _clip(text, 800)) for when, text in reversed(rows))


def in_force(journal: Journal, role: str, day: date, through: date) -> list[tuple[date, Opinion]]:
    """A role's last word on each symbol, said by `through` and lasting until `day`, by symbol."""
    rows = sorted(journal.all(_IN_FORCE, {"role": role, "day": day}), key=lambda row: row[:2])
    latest = {opinion.symbol: (when, opinion) for when, _, opinion in rows if when <= through}
    return [latest[symbol] for symbol in sorted(latest)]


def calibration(journal: Journal, day: date) -> tuple[Calibration, ...]:
    """How trades, closed lots and each role's opinions turned out over the last 45 days."""
    window = _window(day, CALIBRATION_DAYS)
    samples: dict[str, list[tuple[int, int, float]]] = defaultdict(list)
    for side, cause, grade, value in journal.all(_GRADES, window):
        subject = f"{side}s by {cause}, excess return of the symbol 5 days on"
        samples[subject].append((1, grade is Grade.CORRECT, value))
    for lot in (lot for lot in journal.all(_LOTS, window) if not lot.estimated):
        samples["closed lots, realised return"].append((1, lot.profit > 0, lot.realised_return))
    table = [_row(subject, *map(sum, zip(*rows, strict=True))) for subject, rows in samples.items()]
    return tuple(sorted([*table, *forecast_record(journal, day)], key=lambda row: row.subject))


def forecast_record(journal: Journal, day: date) -> list[Calibration]:
    """The part of calibration that scores each role's opinions."""
    rows = journal.all(_SCORES, _window(day, CALIBRATION_DAYS))
    return [_row(f"{role} {stance} calls", *sums) for role, stance, *sums in rows]


def _row(subject: str, count: int, hits: int, returns: float) -> Calibration:
    return Calibration(subject, count, round(hits / count, 2), round(returns / count, 4))


def _window(day: date, days: int) -> dict[str, date]:
    return {"since": day - timedelta(days), "until": day - timedelta(1)}


def _market_views(journal: Journal, role: str, day: date, days: int) -> list[Remark]:
    rows = journal.all(_OPINIONS, {"role": role, "symbols": [MARKET], **_window(day, days)})
    return [Remark(when, opinion.label, _clip(opinion.note)) for when, _, opinion in rows]


def _regimes(journal: Journal, day: date) -> tuple[Remark, ...]:
    """The first day of each of the last few regimes."""
    views = _market_views(journal, "macro", day, days=90)
    return tuple(next(run) for _, run in groupby(views, key=lambda view: view.label))[-5:]


def _news_in_force(journal: Journal, day: date) -> tuple[NewsChange, ...]:
    changes = sorted(in_force(journal, "news", day, day - timedelta(1)), key=lambda said: said[0])
    return tuple(
        NewsChange(when, change.symbol, change.score, _clip(change.note))
        for when, change in changes[-_MOST_NEWS:]
    )


def _describe(row: DecisionRow) -> Remark:
    if row.decision.failed:
        return Remark(row.day, "failed", "No decision was made.")
    targets = ", ".join(f"{t.symbol} {t.weight:g}" for t in row.decision.targets)
    return Remark(row.day, "targets" if targets else "held", _clip(targets))


def _exposure_gap(journal: Journal, row: DecisionRow) -> ExposureGap | None:
    close = journal.first(select(col(CloseRow.snapshot)).where(CloseRow.day == row.day))
    if close is None:
        return None
    books = row.decision.books
    stages = (books.intended, books.sized, books.screened, books.final)
    intended, sized, screened, final = (round(sum(book.values()), 3) for book in stages)
    return ExposureGap(row.day, intended, sized, screened, final, round(close.invested, 3))


def _clip(text: str, most: int = _TEXT_CHARACTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
