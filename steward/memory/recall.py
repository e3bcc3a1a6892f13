"""Assembles memory from the journal. It reads only days before the one asked about.

Every layer is bounded in rows and in characters, so a prompt is as long after ten years as after
ten weeks. No grade given by a model is read here: calibration comes from code's grades alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from itertools import groupby

from steward.core.intents import Target
from steward.journal import memory_queries as queries
from steward.journal.database import Between, Journal
from steward.journal.records import MARKET, Opinion
from steward.journal.tables import ClosedLotRow, CloseRow, DecisionRow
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


def recall(journal: Journal, day: date, opened: dict[str, date]) -> Memory:
    """`opened` says when each holding was first bought."""
    decisions = queries.decisions_before(journal, day)
    ratings = earlier_ratings(journal, day, opened)
    return Memory(
        holdings=holding_histories(journal, day, opened, ratings, day - timedelta(1)),
        reviews=_reviews(journal, day),
        regimes=_regimes(journal, day),
        news=_news_in_force(journal, day),
        calibration=calibration(journal, day),
        verdicts=last_summaries(journal, "risk_manager", day, 5),
        decisions=tuple(_describe(row) for row in decisions),
        exposure_gap=_exposure_gap(journal, decisions[-1]) if decisions else None,
    )


def holding_histories(
    journal: Journal,
    day: date,
    opened: dict[str, date],
    ratings: Mapping[str, tuple[str, ...]],
    through: date,
) -> tuple[HoldingHistory, ...]:
    """The thesis and price target are those of the last purchase that filled by `through`."""
    held = dict(sorted(opened.items())[:_MOST_HOLDINGS])
    if not held:
        return ()
    bought = queries.last_purchase_days(journal, held, through)
    topped_up = {symbol: last for symbol, last in bought.items() if last > held[symbol]}
    targets: dict[str, Target] = {}
    price_targets: dict[str, float] = {}
    for days in filter(None, (held, topped_up)):
        targets |= {
            s: t
            for s, t in queries.entry_targets(journal, days).items()
            if t.thesis or days is held
        }
        views = queries.entry_ratings(journal, days)
        price_targets |= {s: view.price_target for s, view in views.items() if view.price_target}
    return tuple(
        HoldingHistory(
            symbol,
            (day - since).days,
            _clip(targets[symbol].thesis) if symbol in targets else "",
            _clip(targets[symbol].invalidation) if symbol in targets else "",
            price_targets.get(symbol),
            ratings.get(symbol, ()),
        )
        for symbol, since in held.items()
    )


def earlier_ratings(
    journal: Journal, day: date, symbols: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """The technical analyst's ratings of the past week, oldest first."""
    since, until = _window(day, _RATING_DAYS)
    ratings: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for _, symbol, opinion in queries.role_opinions(journal, "technical", symbols, since, until):
        ratings[symbol] += (opinion.label,)
    return dict(sorted(ratings.items()))


def last_summaries(journal: Journal, role: str, day: date, count: int) -> tuple[Remark, ...]:
    rows = queries.summaries_before(journal, role, day, count)
    return tuple(Remark(when, role, _clip(text, 800)) for when, text in rows)


def in_force(journal: Journal, role: str, day: date, through: date) -> list[tuple[date, Opinion]]:
    """A role's latest opinion of each symbol that was given by `through` and lasts until `day`."""
    rows = queries.unexpired_opinions(journal, role, day)
    latest = {opinion.symbol: (when, opinion) for when, opinion in rows if when <= through}
    return [latest[symbol] for symbol in sorted(latest)]


def calibration(journal: Journal, day: date) -> tuple[Calibration, ...]:
    """How trades, closed lots and each role's opinions turned out over the last 45 days."""
    window = _window(day, CALIBRATION_DAYS)
    table = [
        _row(f"{side}s by {cause}, excess return of the symbol 5 days on", count, hits, excess)
        for side, cause, count, hits, excess in queries.grade_totals(journal, *window)
    ]
    lots = journal.values(ClosedLotRow.lot, day=Between(*window))
    if returns := [lot.realised_return for lot in lots if not lot.estimated]:
        gains = sum(lot.profit > 0 for lot in lots if not lot.estimated)
        table.append(_row("closed lots, realised return", len(returns), gains, sum(returns)))
    return tuple(sorted([*table, *forecast_record(journal, day)], key=lambda row: row.subject))


def forecast_record(journal: Journal, day: date) -> list[Calibration]:
    """The part of calibration that scores each role's opinions."""
    rows = queries.score_totals(journal, *_window(day, CALIBRATION_DAYS))
    return [
        _row(f"{role} {stance} calls", count, hits, returns)
        for role, stance, count, hits, returns in rows
    ]


def _row(subject: str, count: int, hits: int, returns: float) -> Calibration:
    return Calibration(subject, count, round(hits / count, 2), round(returns / count, 4))


def _window(day: date, days: int) -> tuple[date, date]:
    return day - timedelta(days), day - timedelta(1)


def _remarks(rows: Iterable[tuple[date, str, Opinion]]) -> tuple[Remark, ...]:
    return tuple(Remark(when, opinion.label, _clip(opinion.note)) for when, _, opinion in rows)


def _reviews(journal: Journal, day: date) -> tuple[Remark, ...]:
    return _remarks(queries.role_opinions(journal, "evening", [MARKET], *_window(day, 10))[-3:])


def _regimes(journal: Journal, day: date) -> tuple[Remark, ...]:
    """The first day of each of the last few regimes."""
    rows = queries.role_opinions(journal, "macro", [MARKET], *_window(day, 90))
    firsts = [next(run) for _, run in groupby(rows, key=lambda row: row[2].label)]
    return _remarks(firsts[-5:])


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
    close = next(iter(journal.values(CloseRow.snapshot, day=row.day)), None)
    if close is None:
        return None
    books = row.decision.books
    stages = (books.intended, books.sized, books.screened, books.final)
    intended, sized, screened, final = (round(sum(book.values()), 3) for book in stages)
    return ExposureGap(row.day, intended, sized, screened, final, round(close.invested, 3))


def _clip(text: str, most: int = _TEXT_CHARACTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
