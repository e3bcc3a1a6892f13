"""Reads and writes Alpaca's orders, positions, accounts and activities.

An unknown status or type is no error.
"""

import re
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

from steward.broker.protocol import (
    GOOD_TILL_CANCELLED,
    Account,
    Activity,
    ActivityKind,
    BrokerUnavailable,
    OpposingOrder,
    OrderRefused,
    Position,
    day_order_expiry,
    has_leg,
)
from steward.core.orders import Order, OrderStatus, OrderType, Side, Ticket
from steward.data.alpaca_client import (
    AlpacaError,
    JsonObject,
    from_alpaca,
    moment,
    number,
    rows,
    to_alpaca,
)
from steward.market.calendar import Calendar
from steward.market.tape import day_start

# Any other status is taken as working: an order wrongly thought finished could still fill.
_STATUSES = {
    "held": OrderStatus.HELD,
    "pending_replace": OrderStatus.WORKING,
    "pending_cancel": OrderStatus.CANCELLING,
    "filled": OrderStatus.FILLED,
    "canceled": OrderStatus.CANCELLED,
    "replaced": OrderStatus.CANCELLED,
    "expired": OrderStatus.EXPIRED,
    "rejected": OrderStatus.REJECTED,
}
_STOP_TYPES = ("stop", "stop_limit", "trailing_stop")
_OPPOSING = re.compile(r"wash.trade|opposite side", re.IGNORECASE)
_NOT_FOUND_CODE = 40410000
_NOT_FOUND = re.compile(r"(not|n't|no)\b.*\b(found|find|exists?)|no such|unknown")
_NO_ROUTE = re.compile(r"endpoint|route|path|url|page|/v2/")
_INCOME_PREFIXES = ("DIV", "CGD", "INT", "FEE", "CFEE", "PTC", "PTR", "WH")
_REORGANISATIONS = ("MA", "NC", "SC", "REORG", "SPIN", "SSO", "SPLIT", "SSP", "CIL", "VOF")
_SHARE_TRANSFERS = ("ACATS", "JNLS", "FOPT")
_SIDES = {"buy": Side.BUY, "sell": Side.SELL, "sell_short": Side.SELL}
_OPTION = re.compile(r".+\d{6}[CP]\d{8}")
_SHARES_A_CONTRACT = 100


def order_request(client_id: str, ticket: Ticket) -> JsonObject:
    request: JsonObject = {
        "client_order_id": client_id,
        "symbol": to_alpaca(ticket.symbol),
        "side": ticket.side.value,
        "type": ticket.kind.value,
        "qty": str(ticket.shares),
        "time_in_force": "day" if ticket.stop is None else "gtc",
    }
    if ticket.side is Side.SELL:
        # A margin account would otherwise go short if someone had just sold the shares by hand.
        request["position_intent"] = "sell_to_close"
    if ticket.limit is not None:
        request["limit_price"] = f"{ticket.limit:f}"
    if has_leg(ticket):
        request |= {"order_class": "oto", "stop_loss": {"stop_price": f"{ticket.stop:f}"}}
    elif ticket.stop is not None:
        request["stop_price"] = f"{ticket.stop:f}"
    return request


def replace_request(client_id: str, ticket: Ticket, old: Order | None) -> JsonObject:
    request = {"client_order_id": client_id, "stop_price": f"{ticket.stop:f}"}
    # Only what changes is sent, since an attached stop may take a new price and no new size.
    same_size = old is not None and old.ticket.shares == ticket.shares
    return request if same_size else request | {"qty": str(ticket.shares)}


def refusal(message: str) -> OrderRefused:
    return (OpposingOrder if _OPPOSING.search(message) else OrderRefused)(message)


def is_duplicate(error: AlpacaError) -> bool:
    return "must be unique" in str(error).lower()


def is_not_found(error: AlpacaError, what: str) -> bool:
    """Whether Alpaca says that there is no such order or asset, which a gateway's 404 does not."""
    # What follows "for" is the id or the symbol that was asked about, and may spell anything.
    message = str(error).lower().partition(" for ")[0]
    if error.status != 404 or _NO_ROUTE.search(message):
        return False
    if error.code == _NOT_FOUND_CODE:
        return True
    return what in message and _NOT_FOUND.search(message) is not None


def read_account(reply: JsonObject) -> Account:
    if not reply.get("id"):
        raise BrokerUnavailable("Alpaca's account has no id")
    figures = (number(reply.get(field)) for field in ("cash", "equity", "last_equity"))
    return Account(str(reply["id"]), *figures)


def read_position(reply: JsonObject) -> Position:
    shares = number(reply.get("qty"))
    if shares is None or not reply.get("symbol"):
        raise BrokerUnavailable("Alpaca listed a position without a symbol or a quantity")
    if reply.get("side") == "short":
        shares = -abs(shares)
    return Position(
        from_alpaca(str(reply["symbol"])),
        int(shares),
        _positive(reply, "avg_entry_price"),
        _positive(reply, "current_price"),
        fraction=shares - int(shares),
    )


def is_stock(reply: JsonObject) -> bool:
    return reply.get("asset_class") in ("us_equity", "", None)


def is_grouped(reply: JsonObject) -> bool:
    return reply.get("order_class") in ("oto", "bracket", "oco")


def read_group(reply: JsonObject, calendar: Calendar) -> list[Order]:
    """An order, then its legs."""
    first = _read_order(reply, calendar)
    legs = [_read_order(leg, calendar) for leg in rows(reply.get("legs"))]
    legs.sort(key=replacement_order)
    if reply.get("order_class") == "oco":
        # Two exits for shares already held: neither waits for the other.
        return [first, *(replace(_as_working(leg), parent_id=first.client_id) for leg in legs)]
    if first.status is OrderStatus.FILLED:
        legs = [_as_working(leg) for leg in legs]
    stops = [leg.ticket.stop for leg in legs if leg.ticket.kind is OrderType.STOP]
    if stops and first.ticket.side is Side.BUY and first.ticket.kind is not OrderType.STOP:
        first = replace(first, ticket=replace(first.ticket, stop=stops[0]))
    return [first, *(replace(leg, parent_id=first.client_id) for leg in legs)]


def replacement_order(order: Order) -> tuple[bool, datetime]:
    """A key that sorts an order before its successors."""
    return order.replaces is not None, order.submitted_at


def _as_working(leg: Order) -> Order:
    """Marks a held stop as working: Alpaca calls it held even once it protects the shares."""
    return replace(leg, status=OrderStatus.WORKING) if leg.status is OrderStatus.HELD else leg


def _read_order(reply: JsonObject, calendar: Calendar) -> Order:
    submitted_at = moment(reply.get("created_at")) or moment(reply.get("submitted_at"))
    status = _STATUSES.get(str(reply.get("status")), OrderStatus.WORKING)
    filled, price = number(reply.get("filled_qty") or 0), _positive(reply, "filled_avg_price")
    named = reply.get("id") and reply.get("symbol") and reply.get("side") in ("buy", "sell")
    if not named or submitted_at is None or filled is None:
        raise BrokerUnavailable("Alpaca sent an order that cannot be read")
    if (filled or status is OrderStatus.FILLED) and not (price and filled > 0):
        raise BrokerUnavailable("Alpaca reported a fill without its price or quantity")
    return Order(
        client_id=str(reply.get("client_order_id") or reply["id"]),
        # An order for a sum of money has no quantity until it fills.
        ticket=_read_ticket(reply, int(number(reply.get("qty")) or filled)),
        status=status,
        submitted_at=submitted_at,
        broker_id=str(reply["id"]),
        filled=int(filled),
        filled_value=round(int(filled) * (price or Decimal(0)), 4),
        filled_at=_filled_at(reply, status) if filled else None,
        expires_at=_expiry(reply, submitted_at, calendar),
        message="rejected by Alpaca, which gives no reason"
        if status is OrderStatus.REJECTED
        else "",
        replaces=_id(reply, "replaces"),
        # Until then the old order can still fill, and the new one be rejected.
        replaced_by=_id(reply, "replaced_by") if status is OrderStatus.CANCELLED else None,
    )


def _read_ticket(reply: JsonObject, shares: int) -> Ticket:
    symbol, side = from_alpaca(str(reply["symbol"])), Side(reply["side"])
    limit, stop = _positive(reply, "limit_price"), _positive(reply, "stop_price")
    kind = reply.get("type") or reply.get("order_type")
    if kind in _STOP_TYPES or (stop and kind not in ("limit", "market")):
        return Ticket(symbol, side, OrderType.STOP, shares, stop=stop)
    return Ticket(symbol, side, OrderType.LIMIT if limit else OrderType.MARKET, shares, limit)


def _filled_at(reply: JsonObject, status: OrderStatus) -> datetime | None:
    working = status is OrderStatus.WORKING
    return moment(reply.get("filled_at")) or (moment(reply.get("updated_at")) if working else None)


def _expiry(reply: JsonObject, submitted_at: datetime, calendar: Calendar) -> datetime:
    if reply.get("time_in_force") == "gtc":
        return moment(reply.get("expires_at")) or submitted_at + GOOD_TILL_CANCELLED
    return day_order_expiry(calendar, submitted_at)


def _id(reply: JsonObject, field: str) -> str | None:
    return str(reply[field]) if reply.get(field) else None


def _positive(reply: JsonObject, field: str) -> Decimal | None:
    value = number(reply.get(field))
    return value if value and value > 0 else None


def read_activity(reply: JsonObject, since: datetime, calendar: Calendar) -> Activity | None:
    """None for one that was cancelled, or that is no later than `since`."""
    if not reply.get("id"):
        raise BrokerUnavailable("Alpaca sent an activity without an id")
    if reply.get("status") == "canceled":
        return None
    if reply.get("activity_type") == "FILL":
        fill = _read_fill(reply)
        return fill if fill.at > since else None
    try:
        day = date.fromisoformat(str(reply.get("date"))[:10])
    except ValueError:
        raise BrokerUnavailable("Alpaca sent an activity without a date") from None
    # Fees and dividends can be posted after the day that they are dated.
    posted_at = moment(reply.get("created_at")) or since
    if day < calendar.day_of(since) and posted_at <= since:
        return None
    return _read_other(reply, day_start(calendar, day))


def _read_fill(reply: JsonObject) -> Activity:
    at, side = moment(reply.get("transaction_time")), _SIDES.get(str(reply.get("side")))
    price, quantity = _positive(reply, "price"), _positive(reply, "qty")
    if not (at and side and reply.get("symbol") and price and quantity):
        raise BrokerUnavailable("Alpaca sent a fill that cannot be read")
    key, symbol = str(reply["id"]), from_alpaca(str(reply["symbol"]))
    so_far = max(quantity, number(reply.get("cum_qty")) or quantity)
    shares, is_option = int(so_far) - int(so_far - quantity), _OPTION.fullmatch(symbol)
    if is_option or "/" in symbol or not shares:
        # Options, crypto and fractions are outside the book, so their cash leaves or enters it.
        value = quantity * price * (_SHARES_A_CONTRACT if is_option else 1)
        return Activity(key, ActivityKind.TRANSFER, at, cash=-value if side is Side.BUY else value)
    return Activity(
        key,
        ActivityKind.FILL,
        at,
        symbol,
        shares,
        side=side,
        price=price,
        order_id=_id(reply, "order_id"),
        order_filled=int(so_far),
    )


def _read_other(reply: JsonObject, at: datetime) -> Activity:
    """An unknown type counts as a transfer of its cash, which is neither a gain nor a loss."""
    code = str(reply.get("activity_type"))
    if code in _REORGANISATIONS or reply.get("activity_sub_type") == "SDIV":
        kind = ActivityKind.REORGANISATION
    else:
        kind = ActivityKind.INCOME if code.startswith(_INCOME_PREFIXES) else ActivityKind.TRANSFER
    # On a cash dividend, the quantity is the shares that earned it.
    moves_shares = kind is ActivityKind.REORGANISATION or code in _SHARE_TRANSFERS
    return Activity(
        str(reply["id"]),
        kind,
        at,
        from_alpaca(str(reply["symbol"])) if reply.get("symbol") else None,
        int(number(reply.get("qty")) or 0) if moves_shares else 0,
        number(reply.get("net_amount")) or Decimal(0),
    )
