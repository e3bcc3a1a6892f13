"""Why the simulated broker turns an order down, in Alpaca's words where Alpaca has the rule."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from steward.broker.ledger import CENT, SimulatedOrder
from steward.broker.protocol import OpposingOrder, OrderRefused, has_leg
from steward.core.orders import OrderStatus, OrderType, Side, Ticket
from steward.core.prices import tick_size

_LONGEST_CLIENT_ID = 128


@dataclass(frozen=True, slots=True)
class OrderRequest:
    """A new order, and the account as it concerns that symbol."""

    client_id: str
    ticket: Ticket
    listed: bool
    price: Decimal | None
    held: int
    unsellable: int
    others: list[SimulatedOrder]
    """Open orders in the symbol."""
    buying_power: Decimal
    lot: int
    next_day_selling: bool
    oto_exempt: bool
    replacing: bool
    """It succeeds an open order, which is not among `others`."""


def _malformed(request: OrderRequest) -> str | None:
    ticket = request.ticket
    if not 0 < len(request.client_id) <= _LONGEST_CLIENT_ID:
        return f"client_order_id must be no more than {_LONGEST_CLIENT_ID} characters"
    if ticket.shares <= 0:
        return "qty must be > 0"
    if (ticket.kind is OrderType.LIMIT) != (ticket.limit is not None):
        return "limit orders require only limit price"
    if not has_leg(ticket) and (ticket.kind is OrderType.STOP) != (ticket.stop is not None):
        return "stop orders require only stop price"
    return None if request.listed else f'asset "{ticket.symbol}" is not tradable'


def _off_tick(request: OrderRequest) -> str | None:
    for name, price in (("limit_price", request.ticket.limit), ("stop_price", request.ticket.stop)):
        if price is None:
            continue
        if not price.is_finite() or price <= 0:
            return f"{name} must be > 0"
        if price % tick_size(price):
            return (
                f"invalid {name} {price}. sub-penny increment does not fulfill minimum pricing "
                "criteria"
            )
    return None


def _stop_through_market(request: OrderRequest) -> str | None:
    ticket = request.ticket
    if ticket.stop is None:
        return None
    if has_leg(ticket):
        too_high = any(base and ticket.stop > base - CENT for base in (request.price, ticket.limit))
        return "stop_loss.stop_price must be <= base_price - 0.01" if too_high else None
    if request.price and ticket.side is Side.SELL and ticket.stop >= request.price:
        return "stop price must be less than current price"
    if request.price and ticket.side is Side.BUY and ticket.stop <= request.price:
        return "stop price must be greater than current price"
    return None


def _odd_lot(request: OrderRequest) -> str | None:
    odd = request.ticket.shares % request.lot
    # What a split left over can be sold, all at once.
    if odd == 0 or (request.ticket.side is Side.SELL and odd == request.held % request.lot):
        return None
    return f"qty must be a multiple of the board lot of {request.lot}"


def _wash_trade(request: OrderRequest) -> str | None:
    for record in () if request.replacing else request.others:
        other = record.order
        if other.ticket.side is request.ticket.side or other.status is OrderStatus.HELD:
            continue
        if request.oto_exempt and (has_leg(request.ticket) or record.leg or other.parent_id):
            continue
        limits = {ticket.side: ticket.limit for ticket in (request.ticket, other.ticket)}
        buy, sell = limits[Side.BUY], limits[Side.SELL]
        if buy is None or sell is None or buy >= sell:
            return "potential wash trade detected. use complex orders"
    return None


def _reserved_shares(request: OrderRequest) -> str | None:
    """One order cannot cross from long to short or back. From flat, a sale goes short."""
    selling = request.ticket.side is Side.SELL
    closable = request.held if selling else -request.held
    if closable <= 0 and not (selling and request.next_day_selling):
        return None
    available = max(0, closable - sum(shares for shares, _ in _same_side(request)))
    if request.ticket.shares <= available:
        return None
    return (
        f"insufficient qty available for order (requested: {request.ticket.shares}, "
        f"available: {available})"
    )


def _same_day_sale(request: OrderRequest) -> str | None:
    """A stop is taken, and waits for the next session if it triggers."""
    ticket = request.ticket
    if ticket.side is Side.BUY or ticket.kind is OrderType.STOP or not request.unsellable:
        return None
    selling = sum(shares for shares, kind in _same_side(request) if kind is not OrderType.STOP)
    if selling + ticket.shares <= request.held - request.unsellable:
        return None
    return "shares bought today cannot be sold until the next session"


def _buying_power(request: OrderRequest) -> str | None:
    closing = request.held > 0 if request.ticket.side is Side.SELL else request.held < 0
    cost = request.ticket.shares * (request.ticket.limit or request.price or 0)
    return None if closing or cost <= request.buying_power else "insufficient buying power"


def _same_side(request: OrderRequest) -> list[tuple[int, OrderType]]:
    orders = (
        record.order for record in request.others if record.order.status is not OrderStatus.HELD
    )
    return [(o.remaining, o.ticket.kind) for o in orders if o.ticket.side is request.ticket.side]


_CHECKS: tuple[Callable[[OrderRequest], str | None], ...] = (
    _malformed,
    _off_tick,
    _stop_through_market,
    _odd_lot,
    _wash_trade,
    _reserved_shares,
    _same_day_sale,
    _buying_power,
)


def check(request: OrderRequest) -> None:
    """Raises `OrderRefused` for the first rule that the order breaks."""
    for rule in _CHECKS:
        if message := rule(request):
            raise (OpposingOrder if rule is _wash_trade else OrderRefused)(message)
