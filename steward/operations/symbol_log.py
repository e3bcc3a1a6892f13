"""Turns journal rows into log lines: what happened to each symbol, from opinion to grade."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any, TypeVar

from steward.core.grades import HEADLINE_HORIZON
from steward.core.intents import Trigger
from steward.core.orders import Cause, Goal, Order, OrderStatus, OrderType, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.database import Journal
from steward.journal.log_queries import last_days_refused, last_days_with_symbol
from steward.journal.records import MARKET, Step
from steward.journal.tables import (
    AdjustmentRow,
    CallRow,
    ClosedLotRow,
    EventRow,
    FillRow,
    GoalRow,
    GradeRow,
    OpinionRow,
    OrderRow,
    Row,
    StopRow,
    TargetRow,
)
from steward.operations.deciding_calls import DayCalls, LinkedCall, linked
from steward.render.wording import counted, duration, price

T = TypeVar("T", bound=Row)

_REFUSING_STAGES = (Stage.RULES, Stage.EXECUTION)
_REFUSALS = frozenset(
    {
        Reason.BAD_ACCOUNT,
        Reason.BAD_PRICE,
        Reason.BOARD_LOT,
        Reason.BAD_TARGET,
        Reason.NO_TRIGGER,
        Reason.NO_VOLATILITY,
        Reason.NOT_IN_UNIVERSE,
        Reason.ONE_SHARE,
        Reason.RISK_REJECTED,
        Reason.RISK_UNAVAILABLE,
    }
)
_CUTS = (Reason.RISK_AMENDED, Reason.RISK_SCALED)

_BUDGET = "the size that risks one budget to its stop"


class LineKind(StrEnum):
    """In the order in which one leads to the next."""

    OPINION = "opinion"
    UNANSWERED = "unanswered"
    TARGET = "target"
    ADJUSTMENT = "adjustment"
    REFUSAL = "refusal"
    GOAL = "goal"
    ORDER = "order"
    FILL = "fill"
    RESULT = "result"
    STOP = "stop"
    EVENT = "event"
    GRADE = "grade"


_ORDER = {kind: place for place, kind in enumerate(LineKind)}
_NOTICED_LATE = timedelta(minutes=2)
AGENTS = tuple(cause for cause in Cause if cause.is_agent)


@dataclass(frozen=True, slots=True)
class LogLine:
    date: date
    at: datetime
    symbol: str
    kind: LineKind
    by: str
    """The role, stage or cause behind it."""
    text: str
    reason: Reason | None = None
    score: float | None = None
    """For an opinion, from -1 to 1."""
    estimated: bool = False
    """For a fill or a result, that a price in it is an estimate."""
    meaning: str = ""
    """What `reason` meant in this case, without the figures."""
    call: LinkedCall | None = None
    """The call to the role that said or decided it."""

    @property
    def is_routine(self) -> bool:
        """Whether such a line appears on any day that a symbol is analysed or simply held."""
        return self.kind in (LineKind.OPINION, LineKind.TARGET, LineKind.ADJUSTMENT, LineKind.GRADE)


def symbol_log(journal: Journal, day: date, symbol: str | None = None) -> list[LogLine]:
    """One day's lines in order of time, then its trades' grades (for one symbol, all of them)."""

    about: dict[str, object] = {"symbol": symbol} if symbol else {}

    def rows(table: type[T]) -> list[T]:
        return journal.rows(table, day=day, **about)

    goals, stops, calls = rows(GoalRow), rows(StopRow), DayCalls(journal.rows(CallRow, day=day))
    grades = journal.rows(GradeRow, traded_on=day, **(about or {"horizon": HEADLINE_HORIZON}))
    prices = {row.key: row.goal.price for row in goals}
    lines = [
        *(_opinion(row, calls) for row in rows(OpinionRow) if row.symbol != MARKET),
        *_unanswered(calls, symbol),
        *(_target(row, calls) for row in rows(TargetRow)),
        *_adjustments(rows(AdjustmentRow), goals, stops, calls),
        *(_goal(row, calls) for row in goals),
        *(_raised_stop(row, calls) for row in stops),
        *_orders(rows(OrderRow)),
        *(_fill(row, prices.get(row.goal_key or "")) for row in rows(FillRow)),
        *_results(rows(ClosedLotRow)),
        *(_line(r, LineKind.EVENT, r.kind, r.message) for r in rows(EventRow) if r.symbol),
        *map(_grade, grades),
    ]
    return sorted(lines, key=_sort_key)


def matured_grades(journal: Journal, day: date) -> list[LogLine]:
    """The grades of earlier trades that became known on this day."""
    rows = journal.rows(GradeRow, day=day, horizon=HEADLINE_HORIZON)
    return [_grade(row, f" of {row.traded_on}") for row in rows]


def eventful_days(journal: Journal, symbol: str, through: date, most: int) -> list[date]:
    """The last days on which a symbol was traded or refused, or failing that, discussed."""
    days = {
        *last_days_with_symbol(journal, FillRow, symbol, through, most),
        *last_days_with_symbol(journal, GoalRow, symbol, through, most),
        *last_days_refused(
            journal, symbol, through, most, stages=_REFUSING_STAGES, reasons=_REFUSALS, cuts=_CUTS
        ),
    }
    return sorted(days or last_days_with_symbol(journal, OpinionRow, symbol, through, most))[-most:]


def _sort_key(line: LogLine) -> tuple[float, int, datetime]:
    """Within a minute, cause comes before effect: a tick may journal a stop before its fill."""
    decided = line.kind is LineKind.STOP and line.by in AGENTS
    return line.at.timestamp() // 60, _ORDER[LineKind.GOAL if decided else line.kind], line.at


def _line(row: Any, kind: LineKind, by: str, text: str, **more: Any) -> LogLine:
    return LogLine(row.day, row.at, row.symbol, kind, str(by), text.strip(), **more)


def _opinion(row: OpinionRow, calls: DayCalls) -> LogLine:
    opinion = row.opinion
    text = f"{opinion.label.replace('_', ' ')} ({opinion.score:+z.2f}): {opinion.note}"
    call = calls.behind_opinion(row.role, row.symbol, row.at)
    return _line(
        row, LineKind.OPINION, row.role, text.removesuffix(": "), score=opinion.score, call=call
    )


def _unanswered(calls: DayCalls, symbol: str | None) -> Iterator[LogLine]:
    for call in calls.rows:
        for each in call.exchange.unanswered if call.exchange else ():
            if symbol in (None, each):
                text = f"{call.role} was asked about it and did not answer"
                yield LogLine(
                    call.day, call.at, each, LineKind.UNANSWERED, call.role, text, call=linked(call)
                )


def _target(row: TargetRow, calls: DayCalls) -> LogLine:
    target = row.target
    parts = [f"{target.weight:.1%}.", target.thesis]
    if target.stop:
        parts.append(f"Stop {price(target.stop)}.")
    if target.invalidation:
        parts.append(f"Wrong if: {target.invalidation}")
    if target.trigger is not Trigger.NONE:
        parts.append(f"Trigger: {target.trigger}.")
    text, call = " ".join(filter(None, parts)), calls.deciding(row.symbol)
    return _line(row, LineKind.TARGET, "desk", text, call=linked(call) if call else None)


def _adjustments(
    rows: list[AdjustmentRow], goals: list[GoalRow], stops: list[StopRow], calls: DayCalls
) -> Iterator[LogLine]:
    """A decision's rows are journaled together, at one moment."""
    decided = {(row.symbol, row.at): row.goal for row in goals}
    raised = {(row.symbol, row.at) for row in stops}
    for row in rows:
        key = row.symbol, row.at
        together = [each for each in rows if (each.symbol, each.at) == key]
        call = None
        if row.stage is Stage.RISK_MANAGER:
            call = calls.risk_review(row.at)
        elif row.stage is Stage.REVIEW:
            call = calls.position_review(*key)
        yield replace(_adjustment(row, together, decided.get(key), key in raised), call=call)


def _adjustment(
    row: AdjustmentRow, decision: Sequence[AdjustmentRow], goal: Goal | None, stop_raised: bool
) -> LogLine:
    """Worded by what really came of it, which its reason code alone does not say.

    `decision` has every adjustment that the same decision made to the symbol, in order.
    `goal` and `stop_raised` are what that decision handed to the order writer.
    """
    before, after, detail = row.weight_before, row.weight_after, row.detail
    nothing_left = after == 0 or (decision[-1] is row and goal is None)
    vetoed = row.reason in _CUTS and before != after and nothing_left
    refused = vetoed or row.stage in _REFUSING_STAGES or row.reason in _REFUSALS
    meaning, resized = row.reason.meaning, row.reason in _CUTS and not vetoed
    match row.reason:
        case _ if vetoed:
            meaning = "the Risk Manager cut the purchase to nothing"
        case Reason.RISK_AMENDED if before != after:
            meaning = "the Risk Manager cut the purchase"
        case Reason.RISK_AMENDED:
            meaning = f"the Risk Manager {'raised the' if goal else 'asked for a higher'} stop"
        case Reason.RISK_BUDGET if goal and goal.side is Side.SELL:
            meaning = f"the holding had outgrown {_BUDGET}, and is trimmed to it"
            # The recorded figures start from the target, not from what was held.
            before, detail = after, ""
        case Reason.RISK_BUDGET if goal or decision[-1].stage is not Stage.SIZER:
            meaning, resized = f"the purchase was cut to {_BUDGET}", True
        case Reason.RISK_BUDGET:
            # The recorded share counts are of a trade that was never made.
            meaning = f"{meaning}, which leaves nothing worth buying"
            after, detail = decision[-1].weight_after, ""
        case Reason.NO_TRIGGER:
            meaning += " and the stop was raised" if stop_raised else ""
        case Reason.NO_VOLATILITY if row.stage is Stage.REVIEW:
            meaning = "too little history for an ATR, so the stop was left as it was"
    weights = _weights(before, after, resized, row.stage)
    text = weights + meaning + (f" ({detail})" if detail else "")
    kind = LineKind.REFUSAL if refused else LineKind.ADJUSTMENT
    return _line(row, kind, row.stage, text, reason=row.reason, meaning=meaning)


def _weights(before: float, after: float, resized: bool, stage: Stage) -> str:
    """An arrow is for an order that was made smaller. Beside a holding it would read as a sale."""
    wanted, got = f"{before:.1%}", f"{after:.1%}"
    if wanted == got:
        return ""
    if resized:
        return f"{wanted} -> {got}: "
    if not after:
        return f"{wanted} wanted, none bought: "
    return f"{wanted} wanted, {'ends' if stage is Stage.EXECUTION else 'stays'} at {got}: "


def _goal(row: GoalRow, calls: DayCalls) -> LogLine:
    goal = row.goal
    text = f"{goal.side} {abs(goal.shares - goal.held):,} to hold {goal.shares:,}"
    text += f", at about {price(goal.price)}" if goal.price else ""
    call = calls.position_review(row.symbol, row.at) if goal.cause is Cause.REVIEWER else None
    return _line(row, LineKind.GOAL, goal.cause, text, call=call)


def _raised_stop(row: StopRow, calls: DayCalls) -> LogLine:
    text = f"raise to {price(row.price)}"
    if row.step is Step.MORNING:
        return _line(row, LineKind.STOP, Cause.MANAGER, text)
    call = calls.position_review(row.symbol, row.at)
    return _line(row, LineKind.STOP, Cause.REVIEWER, text, call=call)


def _orders(rows: list[OrderRow]) -> Iterator[LogLine]:
    """One line an order, at the time it first appears that day, in the state it ended the day."""
    histories: dict[str, list[OrderRow]] = defaultdict(list)
    for row in rows:
        histories[row.client_id].append(row)
    for history in histories.values():
        last, ticket = history[-1], history[-1].order.ticket
        by = "outside" if last.cause is Cause.OUTSIDE else "writer"
        if ticket.kind is not OrderType.STOP:
            terms = f"limit {price(ticket.limit)}" if ticket.limit else "at market"
            text = f"{ticket.side} {ticket.shares:,} {terms}, {_state(last.order)}"
            yield _line(history[0], LineKind.ORDER, by, text)
        elif ticket.stop:
            yield from _stop(history, by, f"{ticket.shares:,} at {price(ticket.stop)}")


def _stop(history: list[OrderRow], by: str, terms: str) -> Iterator[LogLine]:
    """When it took effect, and how it ended. One attached to an unfilled entry did neither."""
    last, states = history[-1], {row.status for row in history}
    resting = [row for row in history if row.status is OrderStatus.WORKING and not row.order.filled]
    if resting:
        yield _line(resting[0], LineKind.STOP, by, f"{terms}, in place")
    never_started = OrderStatus.HELD in states and not states & {
        OrderStatus.WORKING,
        OrderStatus.FILLED,
    }
    if not never_started and not (resting and resting[-1] is last):
        state = "hit" if last.status is OrderStatus.FILLED else _state(last.order)
        yield _line(last, LineKind.ORDER, by, f"stop for {terms}, {state}")


def _state(order: Order) -> str:
    state = f"{order.status}: {order.message}" if order.message else str(order.status)
    partly = 0 < order.filled < order.ticket.shares
    return f"{order.filled:,} filled, the rest {state}" if partly else state


def _fill(row: FillRow, decided_at: float | None) -> LogLine:
    fill = row.fill
    verb = "sold"
    if fill.side is Side.BUY:
        verb = "delivered" if fill.cause is Cause.CORPORATE_ACTION else "bought"
    text = f"{verb} {fill.shares:,} at {'an estimated ' * fill.estimated}{price(fill.price)}"
    if fill.estimated and fill.cause is Cause.OPERATOR and not fill.price:
        text = f"written off, {counted(fill.shares, 'share')} at an estimated 0"
    elif decided_at and not fill.estimated:
        text += f", {(float(fill.price) / decided_at - 1) * 10_000:+z.0f} bp from the decision"
    if (delay := row.at - fill.at) > _NOTICED_LATE:
        text += f", {duration(delay)} earlier"
    return _line(row, LineKind.FILL, fill.cause, text, estimated=fill.estimated)


def _results(rows: list[ClosedLotRow]) -> Iterator[LogLine]:
    """One line for all the lots of a symbol that one cause closed that day."""
    for (symbol, cause), last in {(r.symbol, r.lot.closed_by): r for r in rows}.items():
        lots = [r.lot for r in rows if (r.symbol, r.lot.closed_by) == (symbol, cause)]
        profit, cost = sum(lot.profit for lot in lots), sum(lot.cost for lot in lots)
        days = (last.lot.closed_at.date() - lots[0].opened_at.date()).days
        shares = counted(sum(lot.shares for lot in lots), "share")
        held = f"held {counted(days, 'day')}" if days else "bought that day"
        change = f" ({profit / cost:+z.1%})" if cost else ""
        estimated = any(lot.estimated for lot in lots)
        text = f"{'an estimated ' * estimated}{profit:+z,.2f}{change} on {shares} {held}"
        yield _line(last, LineKind.RESULT, cause, text, estimated=estimated)


def _grade(row: GradeRow, when: str = "") -> LogLine:
    trade = "purchase" if row.side is Side.BUY else f"sale by {row.cause}"
    text = (
        f"{trade}{when} was {row.grade} after {counted(row.horizon, 'day')}: "
        f"{row.symbol_return:+z.1%} since, against the benchmark's {row.benchmark_return:+z.1%}"
    )
    return _line(row, LineKind.GRADE, "code", text)
