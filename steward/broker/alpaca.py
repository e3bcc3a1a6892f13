"""An Alpaca paper account. No setting reaches a live one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

import structlog
from pydantic import Field

from steward.broker import alpaca_wire as wire
from steward.broker.protocol import Account, BrokerUnavailable, OrderRefused, Position
from steward.broker.terms import GOOD_TILL_CANCELLED
from steward.core.orders import Kind, Order, Side, Status
from steward.core.rules import Cleared
from steward.core.section import Section
from steward.errors import InputError
from steward.market.alpaca import DATA_URL
from steward.market.alpaca_client import (
    AlpacaClient,
    AlpacaError,
    Priority,
    Row,
    moment,
    permitted_url,
    row,
    rows,
    to_alpaca,
)
from steward.market.calendar import Calendar
from steward.market.clock import Clock, WallClock

log = structlog.get_logger()

PAPER_URL = "https://paper-api.alpaca.markets"

_PAGE = 500
_MOST_PAGES = 20
_ASSET_KEPT = timedelta(hours=1)
_CLOCK_KEPT = timedelta(minutes=1)
# Long enough for the look-ups that follow a listing, and over before the next tick.
_ENDED_KEPT = timedelta(seconds=3)


class AlpacaSettings(Section):
    """The Alpaca paper account, used when ALPACA_API_KEY and ALPACA_SECRET_KEY are set."""

    trading_url: str = PAPER_URL
    """Alpaca's paper host or a loopback address. Anything else is refused."""
    data_url: str = DATA_URL
    """Alpaca's market data host or a loopback address."""
    timeout_seconds: float = Field(10, gt=0, le=60)
    """The most that one request may take, from start to finish."""


class AlpacaBroker:
    """A `Broker`, safe to share between threads."""

    def __init__(
        self, key: str, secret: str, settings: AlpacaSettings, clock: Clock | None = None
    ) -> None:
        url = permitted_url(settings.trading_url, PAPER_URL)
        if url is None:
            raise InputError(
                f"Steward trades paper accounts only, at {PAPER_URL} or a loopback address. "
                "Remove alpaca.trading_url from the settings."
            )
        self._clock, self._calendar = clock or WallClock(), Calendar("XNYS")
        self._client = AlpacaClient(key, secret, url, settings.timeout_seconds, self._clock)
        self._assets: dict[str, tuple[datetime, bool]] = {}
        self._market: tuple[datetime, bool] | None = None
        self._held: set[str] | None = None
        self._legs: dict[str, Order] = {}
        self._working: dict[str, Order] = {}
        self._ended: dict[str, tuple[datetime, list[Order]]] = {}

    def account(self) -> Account:
        with _unavailable_on_error():
            return wire.read_account(row(self._client.request("GET", "/account")))

    def positions(self) -> list[Position]:
        with _unavailable_on_error():
            listed = _listed(self._client.request("GET", "/positions"))
        positions = [wire.read_position(reply) for reply in listed if wire.is_stock(reply)]
        self._held = {position.symbol for position in positions if position.shares > 0}
        return [position for position in positions if position.shares]

    def is_open(self) -> bool:
        now, known = self._clock.now(), self._market
        if known and now < known[0]:
            return known[1]
        with _unavailable_on_error():
            reply = row(self._client.request("GET", "/clock"))
        is_open = reply.get("is_open")
        if not isinstance(is_open, bool):
            raise BrokerUnavailable("Alpaca's clock does not say whether the market is open")
        # Measured on Alpaca's clock, since this machine's may be off.
        stamp = moment(reply.get("timestamp"))
        change = moment(reply.get("next_close" if is_open else "next_open"))
        if stamp and change:
            self._market = now + min(_CLOCK_KEPT, change - stamp), is_open
        return is_open

    def is_tradable(self, symbol: str) -> bool:
        now, known = self._clock.now(), self._assets.get(symbol)
        if known and now < known[0]:
            return known[1]
        path = "/assets/" + quote(to_alpaca(symbol), safe="")
        asset: Row = {}
        with _unavailable_on_error(unless=(404, 422)):
            asset = row(self._client.request("GET", path, priority=Priority.BULK))
        tradable = asset.get("tradable") is True and asset.get("status") != "inactive"
        self._assets[symbol] = now + _ASSET_KEPT, tradable
        return tradable

    def open_orders(self) -> list[Order]:
        """Neither of Alpaca's open lists is whole: the flat one omits held legs, and the nested
        one omits the legs of a filled entry. So the flat one is completed from the history."""
        if self._held is None:
            self.positions()
        with _unavailable_on_error():
            flat = self._list({"status": "open"})
            orders = self._read(flat)
            legs = self._legs.copy()
            gone = {key: o for key, o in self._working.items() if key not in orders}
            symbols = self._may_hide_legs(flat, orders, legs)
            if symbols := symbols | {order.ticket.symbol for order in gone.values()}:
                since = self._clock.now() - GOOD_TILL_CANCELLED - timedelta(1)
                orders |= self._read(self._history(symbols, since))
        for key, order in orders.items():
            if key in legs and not order.parent_id:
                orders[key] = replace(order, parent_id=legs[key].parent_id)
        unfinished = [order for order in orders.values() if not order.status.is_final]
        self._legs = {o.client_id: o for o in unfinished if o.parent_id}
        self._working = {order.client_id: order for order in unfinished}
        self._note_ended(gone, orders)
        return sorted(unfinished, key=lambda order: order.submitted_at)

    def orders_since(self, since: datetime) -> list[Order]:
        with _unavailable_on_error():
            return list(self._read(self._history(set(), since)).values())

    def find(self, client_id: str) -> list[Order]:
        known = self._ended.pop(client_id, None)
        if known and self._clock.now() < known[0]:
            return known[1]
        with _unavailable_on_error():
            return self._find(client_id, Priority.READ)

    def submit(self, order: Cleared) -> list[Order]:
        request = wire.order_request(order.client_id, order.ticket)
        self._ended = {}
        with _unavailable_on_error():
            try:
                reply = self._client.request("POST", "/orders", request, Priority.WRITE)
            except AlpacaError as error:
                if error.status is None:
                    raise
                # A second sending can be refused for the shares that the first one reserved, so
                # no refusal shows that the id is new.
                if existing := self._find(order.client_id, Priority.WRITE):
                    return existing
                if "must be unique" in str(error):
                    raise
                raise OrderRefused(str(error)) from None
            return self._with_legs(row(reply), Priority.WRITE)

    def cancel(self, broker_id: str) -> None:
        path = "/orders/" + quote(broker_id, safe="")
        self._ended = {}
        with _unavailable_on_error(unless=(404, 422)):
            self._client.request("DELETE", path, priority=Priority.WRITE)

    def _find(self, client_id: str, priority: Priority) -> list[Order]:
        path, query = "/orders:by_client_order_id", {"client_order_id": client_id}
        try:
            reply = self._client.request("GET", path, query, priority)
        except AlpacaError as error:
            if error.status == 404 and "order not found" in str(error).lower():
                return []
            raise
        return self._with_legs(row(reply), priority)

    def _with_legs(self, reply: Row, priority: Priority) -> list[Order]:
        """Alpaca's record of a leg does not name its entry, nor always an entry's its legs."""
        group = wire.read_group(reply, self._calendar)
        order = group[0]
        if len(group) == 1 and wire.is_grouped(reply) and order.ticket.side is Side.BUY:
            path = "/orders/" + quote(str(order.broker_id), safe="")
            nested = self._client.request("GET", path, {"nested": "true"}, priority)
            group = wire.read_group(row(nested), self._calendar)
        elif len(group) == 1 and wire.is_grouped(reply):
            since = order.submitted_at - GOOD_TILL_CANCELLED
            history = self._read(self._history({order.ticket.symbol}, since))
            group = [history.get(order.client_id, order)]
        self._legs = self._legs | {o.client_id: o for o in group if o.parent_id}
        self._working = self._working | {o.client_id: o for o in group if not o.status.is_final}
        return group

    def _note_ended(self, gone: Iterable[str], orders: dict[str, Order]) -> None:
        """Each order that leaves the open list is asked after next. At two requests each, twenty
        of them would use up the rate limit, so they are answered from the history just read."""
        until = self._clock.now() + _ENDED_KEPT
        self._ended = {
            key: (until, [orders[key], *(o for o in orders.values() if o.parent_id == key)])
            for key in gone
            if key in orders and orders[key].status.is_final
        }

    def _may_hide_legs(
        self, flat: list[Row], orders: dict[str, Order], legs: dict[str, Order]
    ) -> set[str]:
        """Symbols with a group not yet understood, a leg gone from view, or shares and no stop."""
        symbols = {leg.ticket.symbol for key, leg in legs.items() if key not in orders}
        for reply in filter(wire.is_grouped, flat):
            order = orders.get(str(reply.get("client_order_id")))
            lone_leg = order and reply["order_class"] == "oto" and order.client_id in legs
            if order and (not lone_leg or order.status is Status.HELD):
                symbols.add(order.ticket.symbol)
        stopped = {o.ticket.symbol for o in orders.values() if o.ticket.kind is Kind.STOP}
        return symbols | ((self._held or set()) - stopped)

    def _history(self, symbols: set[str], since: datetime) -> list[Row]:
        """Of all symbols, where none is named."""
        only = {"symbols": ",".join(sorted(map(to_alpaca, symbols)))} if symbols else {}
        after = since.isoformat(timespec="seconds")
        return self._list({"status": "all", "nested": "true", "after": after, **only})

    def _list(self, query: Row) -> list[Row]:
        found: dict[str, Row] = {}
        query = query | {"limit": _PAGE, "direction": "desc"}
        for _ in range(_MOST_PAGES):
            page, before = _listed(self._client.request("GET", "/orders", query)), len(found)
            found |= {str(reply.get("id")): reply for reply in page}
            # Legs may count toward the limit, though they come nested.
            if sum(1 + len(rows(reply.get("legs"))) for reply in page) < _PAGE:
                return [reply for reply in found.values() if wire.is_stock(reply)]
            times = [at for reply in page if (at := moment(reply.get("submitted_at")))]
            if not times or len(found) == before:
                break
            # `until` is exclusive, and more orders may share the last one's time.
            query["until"] = (min(times) + timedelta.resolution).isoformat()
        raise BrokerUnavailable("Alpaca's list of orders does not end")

    def _read(self, replies: list[Row]) -> dict[str, Order]:
        """By client id. One that cannot be read is left out, and fails only its own `find`."""
        orders: dict[str, Order] = {}
        for reply in replies:
            try:
                orders |= {o.client_id: o for o in wire.read_group(reply, self._calendar)}
            except BrokerUnavailable as error:
                log.warning("alpaca_order_skipped", id=reply.get("id"), cause=str(error))
        return orders


@contextmanager
def _unavailable_on_error(unless: tuple[int, ...] = ()) -> Iterator[None]:
    try:
        yield
    except AlpacaError as error:
        if error.status not in unless:
            raise BrokerUnavailable(str(error)) from None


def _listed(reply: Any) -> list[Row]:
    if not isinstance(reply, list):
        raise BrokerUnavailable("Alpaca sent something else where a list was due")
    return rows(reply)
