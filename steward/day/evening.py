"""After the close: the account is noted, code grades what has matured, and the analyst comments."""

from datetime import date, timedelta

from steward.agents.roles.evening import EVENING, EveningBrief, HoldingReturn, Mover, TradeResult
from steward.core.grades import HEADLINE_HORIZON, HORIZONS
from steward.day.context import NotReady, StepContext
from steward.day.gathering import note_missing_bars
from steward.day.grading import TradeOutcome, grade_trades, score_opinions, trade_outcomes
from steward.day.premarket import announce_actions
from steward.day.source_health import SourceHealthLog
from steward.journal.database import Between, document
from steward.journal.tables import BarsRow, CloseRow, FillRow, OpinionRow
from steward.market.bars import Bar, Bars
from steward.market.evidence import CASH_RATE_SERIES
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
    returns = Returns(bars, context.settings.market.benchmark_symbol)
    cash_rate = _cash_rate(context, health_log)
    note_missing_bars(bars, day, health_log)
    context.record_health(health_log.health)
    if not any(series.day(-1) == day for series in bars.values()):
        raise NotReady(f"there are no closing prices for {day}")
    for back in reversed(range(len(missed))):
        _grade_day(context, bars, returns, days[back:], cash_rate)
    brief = context.once(EveningBrief, lambda: _brief(context, returns, days))
    context.runner().ask(EVENING, brief)


def _bars(context: StepContext, days: list[date], health_log: SourceHealthLog) -> dict[str, Bars]:
    traded = context.journal.values(FillRow.symbol, day=Between(days[-1], date.max))
    benchmark, held = context.settings.market.benchmark_symbol, context.view().book.shares
    symbols = sorted({*context.sources.instruments, *traded, *held, benchmark})
    bars = health_log.ask("prices", lambda: context.sources.bars.bars(symbols, days[0], len(days)))
    return {symbol: series for symbol, series in (bars or {}).items() if len(series)}


def _cash_rate(context: StepContext, health_log: SourceHealthLog) -> float | None:
    if (macro := context.sources.macro) is None:
        return None
    now = context.clock.now()
    latest = health_log.ask(
        "macro", lambda: macro.series(CASH_RATE_SERIES, now, 1) or macro.series("DFF", now, 1)
    )
    return latest[-1].value / 100 if latest else None


def _grade_day(
    context: StepContext,
    bars: dict[str, Bars],
    returns: Returns,
    days_back: list[date],
    cash_rate: float | None,
) -> None:
    """A day's bars and all that matured on it are written together, and so exactly once."""
    journal, day, now = context.journal, days_back[0], context.clock.now()
    closes = {symbol: bar for symbol, series in bars.items() if (bar := series.on(day))}
    body = document(closes, dict[str, Bar])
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


def _brief(context: StepContext, returns: Returns, days: list[date]) -> EveningBrief:
    journal, day = context.journal, context.day
    closed = journal.earliest(CloseRow, day=day)
    snapshot = closed.snapshot if closed else context.view().snapshot
    equity, previous = snapshot.equity, snapshot.previous_equity
    trades = trade_outcomes(journal, returns, [day, days[HEADLINE_HORIZON]], day)
    record = forecast_record(journal, day + timedelta(1))
    return EveningBrief(
        day,
        _rounded(float(equity) / previous - 1 if equity and previous else None),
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
    moves = {symbol: returns.from_price(symbol, previous, None, day) or 0 for symbol in others}
    best = sorted((s for s in others if moves[s] > 0), key=lambda s: (-moves[s], s))[:_MOVERS]
    rated = context.journal.rows(OpinionRow, day=day, role="technical", symbol=best)
    ratings = {row.symbol: row.opinion.label for row in rated}
    return tuple(Mover(s, round(moves[s], 4), ratings.get(s, "not rated")) for s in best)


def _trade_result(r: TradeOutcome, days_since: int) -> TradeResult:
    own, excess = round(r.symbol_return, 4), round(r.excess_return, 4)
    return TradeResult(r.symbol, r.side, r.cause, r.traded_on, days_since, own, excess)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
