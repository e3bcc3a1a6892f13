"""Says what a first start does with the holdings and orders that it finds in the account."""

from collections.abc import Sequence
from decimal import Decimal

from steward.broker.protocol import Position
from steward.core.orders import Order, Side
from steward.core.planner import owners_orders_in_the_way
from steward.core.prices import positive
from steward.core.stops import first_stop
from steward.core.symbol_state import SymbolState


def describe(positions: Sequence[Position], orders: Sequence[Order]) -> list[str]:
    """A sentence for each holding and each order."""
    lines, held = [], {position.symbol: position for position in positions}
    for symbol in sorted(held.keys() | {order.ticket.symbol for order in orders}):
        own = tuple(order for order in orders if order.ticket.symbol == symbol)
        position = held.get(symbol) or Position(symbol, 0, None, None)
        shares, ids = max(0, position.shares), frozenset(order.client_id for order in own)
        state = SymbolState(symbol, shares, orders=own, external=ids)
        price = positive(position.mark)
        stop = state.whole_stop or (first_stop(price) if price else None)
        lines += _holding(position, stop)
        cancelled = owners_orders_in_the_way(state) if price else []
        for order in own:
            if order in cancelled:
                fate = "will be cancelled, since it reserves shares that need a stop"
            elif shares and stop and order in state.stops and (order.ticket.stop or 0) < stop:
                fate = f"will be replaced by a stop at {stop}"
            elif shares > state.covered and order.ticket.side is Side.BUY:
                fate = "is kept, unless the broker refuses a stop beside it"
            else:
                fate = "is kept, until Steward has to trade that symbol"
            lines.append(f"The {describe_order(order)} {fate}.")
    return lines


def describe_order(order: Order) -> str:
    ticket = order.ticket
    price = f" at {ticket.limit or ticket.stop}" if ticket.limit or ticket.stop else ""
    return f"{ticket.kind} order to {ticket.side} {order.remaining} {ticket.symbol}{price}"


def _holding(position: Position, stop: Decimal | None) -> list[str]:
    symbol, shares, lines = position.symbol, position.shares, []
    if shares < 0:
        lines.append(f"The short position in {symbol} is left alone, and blocks all buying.")
    elif shares and positive(position.mark):
        lines.append(f"{shares} shares of {symbol} are adopted, with a stop at {stop}.")
    elif shares:
        lines.append(f"{shares} shares of {symbol} have no price, and are set apart.")
    if position.fraction:
        lines.append(f"{position.fraction} of a share of {symbol} is left alone, with no stop.")
    return lines
