"""The order planner: compares the desired book with the broker's and says what to do next.

It keeps no state and runs no procedure. Cancelling a stop, selling and restoring the stop are
three answers to three successive states, so recovery from a crash is just the next tick.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from steward.core.book import Book, OpenPurchase
from steward.core.limits import ExecutionSettings, Limits
from steward.core.orders import Goal, Order, OrderStatus, OrderType, Side, Ticket
from steward.core.prices import Price, round_down, round_up
from steward.core.reasons import Reason
from steward.core.rules import Refusal, judge_purchase
from steward.core.symbol_state import Rejection, SymbolState

# Brokers cancel a standing order after 90 days.
_RENEW_WITHIN = timedelta(days=7)
# Purchases wait this long for the sales before them; after that the cash rule alone decides.
_SALES_FIRST = timedelta(seconds=60)
# A bad quote or reply that outlasts a deadline by this much is given as the reason.
_BAD_REPLY_PASSES = timedelta(seconds=30)
# An order refused this often will be refused again. The wait then doubles each time up to the
# longest, which overnight or in a holding that is set apart applies at once.
_MANY_REFUSALS, _LONGEST_RETRY = 5, timedelta(minutes=10)
# Where the price is already under a stop and nothing can be sold, the stop goes this far below it.
_UNDER_THE_MARKET = 0.995
# A stop this many times the desired one is about other shares, and not merely tighter.
_RESTATED = Decimal("1.4")
# Refusals that waiting for the deadline would not cure.
_FINAL = frozenset(
    {
        Reason.HALTED,
        Reason.DAILY_LOSS,
        Reason.PAUSED,
        Reason.LOCKED,
        Reason.NOT_IN_UNIVERSE,
        Reason.NOT_TRADABLE,
    }
)


@dataclass(frozen=True, slots=True)
class Place:
    ticket: Ticket
    replaces: Order | None = None
    """A stop that the broker exchanges for this one, with no moment between them."""


@dataclass(frozen=True, slots=True)
class Cancel:
    order: Order
    why: str
    """The owner is told this, if the order is theirs."""


@dataclass(frozen=True, slots=True)
class Finish:
    """The goal is reached or, with a refusal, given up."""

    refusal: Refusal | None = None


@dataclass(frozen=True, slots=True)
class Liquidate:
    """The price is through a stop that the broker does not hold."""


OrderAction = Place | Cancel | Finish | Liquidate


@dataclass(frozen=True, slots=True)
class PlannerInputs:
    now: datetime
    closing: bool
    """The market is about to close: working orders come off so that stops can go back on."""
    limits: Limits
    execution: ExecutionSettings


def plan_orders(
    symbol_states: Sequence[SymbolState], book: Book, conditions: PlannerInputs
) -> list[tuple[str, OrderAction]]:
    """The next actions by symbol: sales and stops first, then purchases in the order decided."""
    sales = [s.goal for s in symbol_states if s.goal and s.goal.side is Side.SELL]
    sales_pending = any(conditions.now - goal.set_at < _SALES_FIRST for goal in sales)
    actions = []
    for symbol_state in sorted(symbol_states, key=lambda s: s.is_buying):
        for action in _next(symbol_state, book, conditions, sales_pending):
            actions += [(symbol_state.symbol, each) for each in _parts(action, symbol_state)]
            if isinstance(action, Place) and (ticket := action.ticket).side is Side.BUY:
                book = book.with_purchase(_pending(ticket))
    return actions


def _parts(action: OrderAction, s: SymbolState) -> list[OrderAction]:
    """Shares that a lost sale may hold go last and alone, so that a refusal costs no others."""
    if isinstance(action, Place) and action.ticket.side is Side.SELL and not action.replaces:
        parts = action.ticket.shares - s.in_lost_sales, s.in_lost_sales
        if min(parts) > 0:
            return [Place(replace(action.ticket, shares=shares)) for shares in parts]
    return [action]


def _next(s: SymbolState, book: Book, c: PlannerInputs, sales_pending: bool) -> list[OrderAction]:
    if s.left_to_owner or s.untradable:
        return _withdraw(s)
    if s.is_at_rest and not _is_near(s.first_expiry, c):
        return []
    price = book.prices.get(s.symbol)
    if book.market_open and _is_through_its_stop(s, price) and not s.is_liquidating:
        return [Liquidate()]
    if s.working:
        return _manage_working_orders(s, book, c)
    if s.has_unknown_order:
        return []
    if s.goal is None:
        return _protect(s, book, c)
    if s.goal.side is Side.BUY:
        return _buy(s, s.goal, book, c, sales_pending)
    return _sell(s, s.goal, book, c)


def _withdraw(s: SymbolState) -> list[OrderAction]:
    """Send nothing more. A holding that cannot be traded keeps whatever stop it has."""
    reason = Reason.LOCKED if s.left_to_owner else Reason.NOT_TRADABLE
    ours = [
        o for o in (s.orders if s.left_to_owner else s.working) if o.client_id not in s.external
    ]
    return [*([Finish(Refusal(reason))] if s.goal else []), *_cancel(ours, reason.meaning)]


def owners_orders_in_the_way(s: SymbolState) -> list[Order]:
    """Someone else's order is left alone unless it keeps shares from having a stop."""
    if s.covered >= s.held:
        return []
    reserving = not s.unreconciled and s.free < s.held - s.covered
    opposing = s.stop_refused is not None and s.stop_refused.opposed
    resting = (
        o for o in s.working if o.client_id in s.external and o.ticket.kind is not OrderType.MARKET
    )
    return [o for o in resting if (opposing if o.ticket.side is Side.BUY else reserving)]


def _manage_working_orders(s: SymbolState, book: Book, c: PlannerInputs) -> list[OrderAction]:
    """Cancel what is stale or in the way, and cover whatever a working sale leaves over."""
    ours = [order for order in s.working if order.client_id not in s.external]
    theirs = [order for order in s.working if order.client_id in s.external]
    actions = _cancel([o for o in ours if _is_stale(o, s, book, c)], "it has not filled")
    if s.goal and not ours and _is_overdue(s.goal, c):
        actions.append(Finish(_reason_to_wait(s, book, c) or Refusal(Reason.DEADLINE)))
    elif s.goal and not _reason_to_wait(s, book, c) and not (s.is_buying and book.doubt):
        actions += _cancel(theirs, f"Steward has to {s.goal.side} that symbol")
    else:
        actions += _cancel(owners_orders_in_the_way(s), "it keeps shares from having a stop")
    blocked = s.has_unknown_order or any(order.ticket.side is Side.BUY for order in ours)
    if blocked:
        return actions
    if s.is_liquidating and not _reason_to_wait(s, book, c) and (rest := _not_on_offer(s)) > 0:
        return [*actions, *_offer(s, Ticket(s.symbol, Side.SELL, OrderType.MARKET, rest), book, c)]
    return [*actions, *_protect(s, book, c)]


def _not_on_offer(s: SymbolState) -> int:
    """Shares that can be sold beside the working orders. A purchase would make it a wash trade."""
    if any(order.ticket.side is Side.BUY for order in s.working):
        return 0
    return s.held - s.unsellable - sum(order.remaining for order in s.working)


def _is_stale(order: Order, s: SymbolState, book: Book, c: PlannerInputs) -> bool:
    if order.client_id not in s.goal_orders or s.goal is None or not book.market_open:
        return True
    old = (c.now - order.submitted_at).total_seconds() >= c.execution.reprice_seconds
    if order.ticket.kind is OrderType.MARKET:
        return c.closing and old
    if order.ticket.side is Side.BUY:
        # The attached stop starts only with a complete fill, so a partial one is bare until then.
        stop_now = order.filled > 0 or book.halted or book.paused or s.symbol in book.locked
        return old or c.closing or stop_now
    return old or c.closing


def _buy(
    s: SymbolState, goal: Goal, book: Book, c: PlannerInputs, sales_pending: bool
) -> list[OrderAction]:
    shares = min(goal.shares - s.held, goal.shares - goal.held - s.filled)
    if shares <= 0:
        return [Finish(), *_protect(s, book, c)]
    ticket = _reason_to_wait(s, book, c) or _purchase_ticket(s, goal, shares, book, c)
    refusal = ticket if isinstance(ticket, Refusal) else None
    if (refusal and refusal.reason in _FINAL) or _is_overdue(goal, c):
        return [*_give_up(goal, refusal, c), *_protect(s, book, c)]
    if isinstance(ticket, Refusal) or sales_pending or s.unreconciled:
        return _protect(s, book, c)
    if s.stops_block_buying:
        # The broker calls a purchase beside a stop a wash trade, so the stops come off first.
        if any(stop.status is OrderStatus.CANCELLING for stop in s.stops):
            return _place_stop(s, s.free, book, c)  # One cancel is slow, and may take all day.
        return _cancel(s.stops, "it blocks a purchase") if s.stops else [Place(ticket)]
    return _protect(s, book, c) or ([Place(ticket)] if s.covered >= s.held else [])


def _purchase_ticket(
    s: SymbolState, goal: Goal, shares: int, book: Book, c: PlannerInputs
) -> Ticket | Refusal:
    price = book.prices.get(s.symbol)
    if price is None or not (goal.price and goal.stop and goal.risk_per_share):
        unpriced = OpenPurchase(s.symbol, shares, goal.price or 0)
        return judge_purchase(unpriced, goal.stop, book, c.limits) or Refusal(Reason.NO_STOP)
    cross = min(price.ask * c.execution.cross_bps / 10_000, goal.risk_per_share / 4)
    limit = min(round_up(price.ask + cross), round_down(goal.price * (1 + c.limits.collar)))
    stop = round_up(max(goal.stop, float(limit) - goal.risk_per_share, float(s.stop or 0)))
    ticket = Ticket(s.symbol, Side.BUY, OrderType.LIMIT, shares, limit, stop)
    if refusal := judge_purchase(_pending(ticket), float(stop), book, c.limits):
        return refusal
    if limit < round_down(price.ask):
        return Refusal(Reason.OUTSIDE_COLLAR, f"ask {price.ask:.2f}, collar {limit}")
    return ticket


def _sell(s: SymbolState, goal: Goal, book: Book, c: PlannerInputs) -> list[OrderAction]:
    shares = s.held - goal.shares
    if goal.shares:
        shares = min(shares, goal.held - goal.shares - s.filled)
    if shares <= 0:
        # Done only once the broker's position says so too.
        return [*([] if s.unreconciled else [Finish()]), *_protect(s, book, c)]
    shares = min(shares, s.held - s.unsellable)
    ticket = _reason_to_wait(s, book, c) or _sale_ticket(s, goal, shares, book, c)
    if _is_overdue(goal, c):
        refusal = ticket if isinstance(ticket, Refusal) else None
        return [*_give_up(goal, refusal, c), *_protect(s, book, c)]
    if isinstance(ticket, Refusal):
        return _protect(s, book, c)
    return _offer(s, ticket, book, c)


def _offer(s: SymbolState, ticket: Ticket, book: Book, c: PlannerInputs) -> list[OrderAction]:
    if s.free < ticket.shares:
        # Shares that are already free do not wait for a cancel, which can take all day.
        free: list[OrderAction] = [Place(replace(ticket, shares=s.free))] if s.free else []
        return _cancel(s.stops, "its shares are being sold") or free
    return [Place(ticket), *_place_stop(s, s.free - ticket.shares, book, c)]


def _sale_ticket(
    s: SymbolState, goal: Goal, shares: int, book: Book, c: PlannerInputs
) -> Ticket | Refusal:
    if shares <= 0:
        return Refusal(Reason.NOT_SELLABLE)
    if goal.deadline is None:
        return Ticket(s.symbol, Side.SELL, OrderType.MARKET, shares)
    price = book.prices.get(s.symbol)
    if price is None or goal.price is None:
        return Refusal(Reason.BAD_PRICE)
    crossed = round_down(price.bid * (1 - c.execution.cross_bps / 10_000))
    limit = max(crossed, round_up(goal.price * (1 - c.limits.collar)))
    if limit > round_up(price.bid):
        return Refusal(Reason.OUTSIDE_COLLAR, f"bid {price.bid:.2f}, collar {limit}")
    return Ticket(s.symbol, Side.SELL, OrderType.LIMIT, shares, limit)


def _reason_to_wait(s: SymbolState, book: Book, c: PlannerInputs) -> Refusal | None:
    """Why no order for the goal can go out just now."""
    last_chance = s.is_liquidating and _is_through_its_stop(s, book.prices.get(s.symbol))
    if not book.market_open or (c.closing and not last_chance):
        return Refusal(Reason.MARKET_CLOSED)
    # A sale would take the stop off shares that are in doubt, and could not put it back.
    doubted_stop = s.unreconciled and s.reserved > s.held
    if (s.set_apart or s.has_lost_order or doubted_stop) and not s.is_liquidating:
        return Refusal(Reason.SET_APART)
    if s.refused and _is_resting(s.refused, s.set_apart, c):
        return Refusal(Reason.BROKER_REFUSED, s.refused.message)
    return None


def _is_resting(refused: Rejection, unpromising: bool, c: PlannerInputs) -> bool:
    pause = timedelta(seconds=c.execution.retry_seconds)
    if refused.times >= _MANY_REFUSALS:
        doubled = pause * 2 ** min(refused.times - _MANY_REFUSALS + 1, 10)
        pause = _LONGEST_RETRY if unpromising else min(doubled, _LONGEST_RETRY)
    return c.now - refused.at < pause


def _protect(s: SymbolState, book: Book, c: PlannerInputs) -> list[OrderAction]:
    """Leave every share under one current stop. While the count is in doubt, stops stay."""
    if s.unreconciled:
        # The broker's stops show a reverse split that is not booked yet. Ours is in old prices.
        restated = s.stop and any((o.ticket.stop or 0) > s.stop * _RESTATED for o in s.stops)
        return [] if restated and not book.market_open else _place_stop(s, s.free, book, c)
    if s.reserved > s.held:
        # An order that has ended unseen would make the one real stop look like one too many.
        excess = [] if s.orders_unconfirmed else s.stops
        return _cancel(excess, "it is for more shares than are held")
    moves = [_move(order, s, book, c) for order in s.stops if _is_outdated(order, s, book, c)]
    return [*moves, *_cancel(s.orphans, "its entry has ended"), *_place_stop(s, s.free, book, c)]


def _move(order: Order, s: SymbolState, book: Book, c: PlannerInputs) -> OrderAction:
    """By replacing it where the broker allows, so that no crash leaves the shares without it."""
    stop = _placeable_stop(s, book)
    # A successor that kept its predecessor's expiry is renewed the other way.
    not_renewed = not s.is_misplaced(order) and c.now - order.submitted_at < _RENEW_WITHIN
    if order.broker_id in s.irreplaceable or not_renewed:
        return Cancel(order, f"the stop belongs at {stop}")
    stop = stop if s.is_misplaced(order) else order.ticket.stop
    return Place(Ticket(s.symbol, Side.SELL, OrderType.STOP, order.remaining, stop=stop), order)


def _place_stop(s: SymbolState, shares: int, book: Book, c: PlannerInputs) -> list[OrderAction]:
    stop, refused = _placeable_stop(s, book), s.stop_refused
    if shares <= 0 or stop is None or s.may_be_covered:
        return []
    if refused:
        opposed = refused.opposed and any(o.ticket.side is Side.BUY for o in s.working)
        if opposed or _is_resting(refused, s.set_apart or not book.market_open, c):
            return []
    return [Place(Ticket(s.symbol, Side.SELL, OrderType.STOP, shares, stop=stop))]


def _placeable_stop(s: SymbolState, book: Book) -> Decimal | None:
    """A broker refuses a sell stop at or above the market."""
    market = book.prices[s.symbol].bid if s.symbol in book.prices else book.marks.get(s.symbol)
    if s.stop is None or market is None or float(s.stop) < market:
        return s.stop
    return round_down(market * _UNDER_THE_MARKET)


def _is_outdated(order: Order, s: SymbolState, book: Book, c: PlannerInputs) -> bool:
    stop = order.ticket.stop
    if s.stop is None or stop is None or order.filled or order.status is not OrderStatus.WORKING:
        return False
    if stop > s.stop and s.is_misplaced(order):
        return True  # It is in the prices of before a split or a dividend, and cannot wait.
    too_low = stop < s.stop == _placeable_stop(s, book) and not s.set_apart
    # Beside a stop that no list has shown, one that came off could not be put back.
    waits = c.closing or s.may_inherit_stop
    return (too_low or _is_near(order.expires_at, c)) and not waits


def _is_near(expiry: datetime | None, c: PlannerInputs) -> bool:
    return expiry is not None and expiry - c.now < _RENEW_WITHIN


def _is_through_its_stop(s: SymbolState, price: Price | None) -> bool:
    if s.stop is None or price is None or price.bid > float(s.stop):
        return False
    at_level = (
        o for o in s.stops if o.status is OrderStatus.WORKING and (o.ticket.stop or 0) >= s.stop
    )
    # A refused stop suggests that a lost one stands. A sale sent as that fires would go short.
    lost = s.in_lost_sales if s.stop_refused else 0
    return sum(order.remaining for order in at_level) + lost < s.held and not s.unreconciled


def _is_overdue(goal: Goal, c: PlannerInputs) -> bool:
    return goal.deadline is not None and c.now >= goal.deadline


def _give_up(goal: Goal, refusal: Refusal | None, c: PlannerInputs) -> list[OrderAction]:
    """One bad reply at the deadline is not why a trade waited, so a later one gives the reason."""
    bad_reply = refusal and refusal.reason in (Reason.BAD_ACCOUNT, Reason.BAD_PRICE)
    if bad_reply and goal.deadline and c.now - goal.deadline < _BAD_REPLY_PASSES:
        return []
    return [Finish(refusal or Refusal(Reason.DEADLINE))]


def _cancel(orders: Sequence[Order], why: str) -> list[OrderAction]:
    return [Cancel(o, why) for o in orders if o.status in (OrderStatus.WORKING, OrderStatus.HELD)]


def _pending(ticket: Ticket) -> OpenPurchase:
    return OpenPurchase(ticket.symbol, ticket.shares, float(ticket.limit or 0))
