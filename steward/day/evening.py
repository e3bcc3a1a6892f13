"""After the close: the account is noted, code grades what has matured, and the analyst comments."""

from datetime import date, timedelta
from functools import lru_cache

from steward.agents.roles.evening import EVENING, EveningBrief, HoldingReturn, Mover, TradeResult
from steward.core.grades import HEADLINE_HORIZON, HORIZONS
from steward.day.context import NotReady, StepContext
from steward.day.gathering import note_missing_bars
from steward.day.grading import TradeOutcome, grade_trades, score_opinions, trade_outcomes
from steward.day.premarket import announce_actions
from steward.day.source_health import SourceHealthLog
from steward.journal.database import Between, document
from steward.journal.tables import BarsRow, CloseRow, DocumentRow, FillRow, OpinionRow
from steward.market.bars import Bar, Bars
from steward.market.evidence import CASH_RATE_SERIES
from steward.market.indicators import LOOKBACK
from steward.market.returns import Returns
from steward.memory.recall import forecast_record

# Evenings missed during downtime are graded afterwards, up to this many.
_MOST_MISSED = 60
_MONTH = 21
_HISTORY = max(*HORIZONS, _MONTH)
_MOVERS = 5


def close(context: StepContext) -> None:
    snapshot = context.view().snapshot
    if snapshot.at < context.session.close or snapshot.equity is None or snapshot.cash is None:
        raise NotReady("the broker has not reported cash and equity since the close")
    if not context.journal.count(CloseRow, day=context.day):
        context.journal.add(CloseRow(**context.when(), snapshot=snapshot))


def evening(context: StepContext) -> None:
    journal, day, health_log = context.journal, context.day, SourceHealthLog(context.clock)
    announce_actions(context, context.calendar.session_after(day).day, health_log)
    last_graded = journal.latest(BarsRow)
    first_ungraded = last_graded.day + timedelta(1) if last_graded else day
    missed = context.calendar.sessions(first_ungraded, day)[-_MOST_MISSED:]
    days = [day]  # Newest first, so days[n] is n sessions back.
    while len(days) < len(missed) + _HISTORY + 1:
        days.append(context.calendar.session_before(days[-1]).day)
    bars = _bars(context, days, health_log)
    returns = _returns(tuple(bars.items()), context.settings.market.benchmark_symbol)
    cash_rate = _cash_rate(context, health_log)
    note_missing_bars(bars, day, health_log)
    context.record_health(health_log.health)
    if not any(series.day(-1) == day for series in bars.values()):
        raise NotReady(f"there are no closing prices for {day}")
    for back in reversed(range(len(missed))):
        _grade_day(context, returns, days[back:], cash_rate)
    brief = context.once(EveningBrief, lambda: _brief(context, returns, days))
    context.runner().ask(EVENING, brief)


def _bars(context: StepContext, days: list[date], health_log: SourceHealthLog) -> dict[str, Bars]:
    traded = context.journal.values(FillRow.symbol, day=Between(days[-1], date.max))
    benchmark, held = context.settings.market.benchmark_symbol, context.view().book.shares
    symbols = sorted({*context.sources.instruments, *traded, *held, benchmark})
    # The next morning asks for the same window, and finds it ready.
    count = max(len(days), LOOKBACK)
    bars = health_log.ask("prices", lambda: context.sources.bars.bars(symbols, days[0], count))
    return {symbol: series for symbol, series in (bars or {}).items() if len(series)}


@lru_cache(maxsize=1)
def _returns(bars: tuple[tuple[str, Bars], ...], benchmark: str) -> Returns:
    """Shadows are given the same bars, and so share what is worked out from them."""
    return Returns(dict(bars), benchmark)


def _cash_rate(context: StepContext, health_log: SourceHealthLog) -> float | None:
    if (macro := context.sources.macro) is None:
        return None
    now = context.clock.now()
    latest = health_log.ask(
        "macro", lambda: macro.series(CASH_RATE_SERIES, now, 1) or macro.series("DFF", now, 1)
    )
    return latest[-1].value / 100 if latest else None


def _grade_day(
    context: StepContext, returns: Returns, days_back: list[date], cash_rate: float | None
) -> None:
    """A day's bars and all that matured on it are written together, and so exactly once."""
    journal, day, now = context.journal, days_back[0], context.clock.now()
    body = _closing_bars(returns, day)
    row = BarsRow(
        day=day,
        at=now,
        document_hash=body.hash,
        benchmark=returns.benchmark,
        benchmark_return=returns.benchmark_from_price(days_back[1], None, day),
        cash_rate=cash_rate,
    )
    grades = grade_trades(journal, returns, days_back, now)
    journal.add(body, row, *grades, *score_opinions(journal, returns, days_back, now))


@lru_cache(maxsize=1)
def _closing_bars(returns: Returns, day: date) -> DocumentRow:
    closes = {symbol: bar for symbol, series in returns.bars.items() if (bar := series.on(day))}
    return document(closes, dict[str, Bar])


@lru_cache(maxsize=1)
def _moves(returns: Returns, previous: date, day: date) -> dict[str, float]:
    return {s: returns.from_price(s, previous, None, day) or 0 for s in returns.bars}


def _brief(context: StepContext, returns: Returns, days: list[date]) -> EveningBrief:
    journal, day = context.journal, context.day
    closed = journal.earliest(CloseRow, day=day)
    snapshot = closed.snapshot if closed else context.view().snapshot
    trades = trade_outcomes(journal, returns, [day, days[HEADLINE_HORIZON]], day)
    record = forecast_record(journal, day + timedelta(1))
    return EveningBrief(
        day,
        _rounded(snapshot.day_return),
        round(snapshot.invested, 4),
        _rounded(returns.benchmark_from_price(days[1], None, day)),
        _rounded(returns.benchmark_from_price(days[_MONTH], None, day)),
        tuple(_trade_result(trade, 0) for trade in trades if trade.traded_on == day),
        tuple(_trade_result(trade, HEADLINE_HORIZON) for trade in trades if trade.traded_on != day),
        _missed_movers(context, returns, days[1], {p.symbol for p in snapshot.positions}),
        tuple(row for row in record if row.subject.startswith(EVENING.name)),
        tuple(
            HoldingReturn(
                p.symbol,
                round(snapshot.weight(p), 4),
                _rounded(returns.from_price(p.symbol, days[1], None, day)),
            )
            for p in snapshot.positions
        ),
    )


def _missed_movers(
    context: StepContext, returns: Returns, previous: date, held: set[str]
) -> tuple[Mover, ...]:
    day, others = context.day, context.sources.instruments.keys() - held
    moves = _moves(returns, previous, day)
    risen = (symbol for symbol, move in moves.items() if move > 0 and symbol in others)
    best = sorted(risen, key=lambda s: (-moves[s], s))[:_MOVERS]
    rated = context.journal.rows(OpinionRow, day=day, role="technical", symbol=best)
    ratings = {row.symbol: row.opinion.label for row in rated}
    return tuple(Mover(s, round(moves[s], 4), ratings.get(s, "not rated")) for s in best)


def _trade_result(r: TradeOutcome, days_since: int) -> TradeResult:
    own, excess = round(r.symbol_return, 4), round(r.excess_return, 4)
    return TradeResult(r.symbol, r.side, r.cause, r.traded_on, days_since, own, excess)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
