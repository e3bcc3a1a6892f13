"""Parses Alpaca's account activities."""

import re
from datetime import date, datetime
from decimal import Decimal

from steward.broker.protocol import Activity, ActivityKind, BrokerUnavailable
from steward.core.orders import Side
from steward.data.alpaca_client import Row, from_alpaca, moment, number
from steward.market.calendar import Calendar
from steward.market.tape import day_start

_INCOME_PREFIXES = ("DIV", "CGD", "INT", "FEE", "CFEE", "PTC", "PTR", "WH")
_REORGANISATIONS = ("MA", "NC", "SC", "REORG", "SPIN", "SSO", "SPLIT", "SSP", "CIL", "VOF")
_SHARE_TRANSFERS = ("ACATS", "JNLS", "FOPT")
_SIDES = {"buy": Side.BUY, "sell": Side.SELL, "sell_short": Side.SELL}
_OPTION = re.compile(r".+\d{6}[CP]\d{8}")
_SHARES_A_CONTRACT = 100


def read_activity(reply: Row, since: datetime, calendar: Calendar) -> Activity | None:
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


def _read_fill(reply: Row) -> Activity:
    at, side = moment(reply.get("transaction_time")), _SIDES.get(str(reply.get("side")))
    price, quantity = number(reply.get("price")), number(reply.get("qty"))
    if not (
        at and side and reply.get("symbol") and price and quantity and min(price, quantity) > 0
    ):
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
        order_id=str(reply["order_id"]) if reply.get("order_id") else None,
        order_filled=int(so_far),
    )


def _read_other(reply: Row, at: datetime) -> Activity:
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
