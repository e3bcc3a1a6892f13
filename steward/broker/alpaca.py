"""An Alpaca paper account. No setting reaches a live one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import structlog

from steward.broker import alpaca_format
from steward.broker.protocol import (
    GOOD_TILL_CANCELLED,
    Account,
    Activity,
    BrokerUnavailable,
    OrderExists,
    Position,
)
from steward.core.orders import Order, OrderStatus, OrderType, Side
from steward.core.rules import Cleared
from steward.data.alpaca_client import (
    AlpacaClient,
    AlpacaError,
    JsonObject,
    Priority,
    moment,
    permitted_url,
    row,
    rows,
    to_alpaca,
)
from steward.data.settings import PAPER_URL, AlpacaSettings
from steward.errors import InputError
from steward.market.calendar import Calendar
from steward.market.clock import Clock, WallClock, is_pending

T = TypeVar("T")

log = structlog.get_logger()

_NO_ROOM_TO_BUY = "Not sent yet: too little of Alpaca's rate limit is left to follow it up"
_PAGE = 500
_ACTIVITY_PAGE = 100
_MOST_PAGES = 20
_ASSET_KEPT = timedelta(hours=1)
_CLOCK_KEPT = timedelta(minutes=1)
# Long enough for the look-ups that follow a listing, and over before the next tick.
_ENDED_KEPT = timedelta(seconds=3)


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
            return alpaca_format.read_account(row(self._client.request("GET", "/account")))

    def positions(self) -> list[Position]:
        with _unavailable_on_error():
            listed = _listed(self._client.request("GET", "/positions"))
        positions = _readable(alpaca_format.read_position, filter(alpaca_format.is_stock, listed))
        self._held = {position.symbol for position in positions if position.shares > 0}
        return [position for position in positions if position.shares or position.fraction]

    def is_open(self) -> bool:
        now, known = self._clock.now(), self._market
        if known and is_pending(known[0], now, _CLOCK_KEPT):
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
        if known and is_pending(known[0], now, _ASSET_KEPT):
            return known[1]
        path = "/assets/" + quote(to_alpaca(symbol), safe="")
        try:
            asset = row(self._client.request("GET", path, priority=Priority.BULK))
        except AlpacaError as error:
            if error.status != 422 and not alpaca_format.is_not_found(error, "asset"):
                raise BrokerUnavailable(str(error)) from None
            asset = {"tradable": False}
        if not isinstance(asset.get("tradable"), bool):
            raise BrokerUnavailable(f"Alpaca does not say whether {symbol} can be traded")
        tradable = asset["tradable"] is True and asset.get("status") != "inactive"
        self._assets[symbol] = now + _ASSET_KEPT, tradable
        return tradable

    def open_orders(self) -> list[Order]:
        """Neither of Alpaca's open lists is whole: the flat one omits held legs, and the nested
        one omits the legs of a filled entry. So the flat one is completed from the history."""
        if self._held is None:
            with suppress(BrokerUnavailable):
                self.positions()
        with _unavailable_on_error():
            flat = self._list({"status": "open"})
        orders, legs = self._read(flat), self._legs.copy()
        gone = {key: o for key, o in self._working.items() if key not in orders}
        unexplained: dict[str, Order] = {}
        symbols = self._may_hide_legs(flat, orders, legs)
        if symbols := symbols | {order.ticket.symbol for order in gone.values()}:
            since = self._clock.now() - GOOD_TILL_CANCELLED - timedelta(1)
            try:
                orders |= self._read(self._history(symbols, since))
            except (AlpacaError, BrokerUnavailable) as error:
                log.warning("alpaca_history_unavailable", cause=str(error))
                orders |= _with_held_stops(orders, legs.values())
                unexplained = gone
        for key, order in orders.items():
            if key in legs and not order.parent_id:
                orders[key] = replace(order, parent_id=legs[key].parent_id)
        unfinished = [order for order in orders.values() if not order.status.is_final]
        self._working = unexplained | {order.client_id: order for order in unfinished}
        self._legs = {key: order for key, order in self._working.items() if order.parent_id}
        self._note_ended(gone, orders)
        return sorted(unfinished, key=lambda order: (order.submitted_at, bool(order.parent_id)))

    def orders_since(self, since: datetime) -> list[Order]:
        with _unavailable_on_error():
            return list(self._read(self._history(set(), since)).values())

    def find(self, client_id: str) -> list[Order]:
        known = self._ended.pop(client_id, None)
        with _unavailable_on_error():
            if known and is_pending(known[0], self._clock.now(), _ENDED_KEPT):
                return self._with_successors(known[1], Priority.READ)
            return self._find(client_id, Priority.READ)

    def activities(self, since: datetime) -> list[Activity]:
        # Alpaca may file a bare date under midnight UTC, and `after` is exclusive.
        after = datetime.combine(self._calendar.day_of(since), time(), UTC) - timedelta(seconds=1)
        query: JsonObject = {
            "after": after.isoformat(),
            "direction": "asc",
            "page_size": _ACTIVITY_PAGE,
        }
        found: dict[str, JsonObject] = {}
        for _ in range(_MOST_PAGES):
            with _unavailable_on_error():
                page = _listed(self._client.request("GET", "/account/activities", query))
            found |= {str(reply.get("id")): reply for reply in page}
            if len(page) < _ACTIVITY_PAGE:
                read = partial(alpaca_format.read_activity, since=since, calendar=self._calendar)
                activities = filter(None, _readable(read, found.values()))
                return sorted(activities, key=lambda activity: activity.at)
            if query.get("page_token") == page[-1].get("id"):
                break
            query["page_token"] = page[-1].get("id")
        raise BrokerUnavailable("Alpaca's list of activities does not end")

    def submit(self, order: Cleared) -> list[Order]:
        if order.ticket.side is Side.BUY and not self._client.has_room(Priority.BULK):
            # A purchase can wait. The reads and the stop that follow its partial fill cannot.
            with _unavailable_on_error():
                return self._sent_before(order.client_id, AlpacaError(_NO_ROOM_TO_BUY))
        request = alpaca_format.order_request(order.client_id, order.ticket)
        return self._send("POST", "/orders", request, order.client_id)

    def replace(self, broker_id: str, order: Cleared) -> list[Order]:
        old = next((o for o in self._working.values() if o.broker_id == broker_id), None)
        request = alpaca_format.replace_request(order.client_id, order.ticket, old)
        return self._send("PATCH", _order_path(broker_id), request, order.client_id)

    def cancel(self, broker_id: str) -> None:
        self._ended = {}
        try:
            self._client.request("DELETE", _order_path(broker_id), priority=Priority.WRITE)
        except AlpacaError as error:
            if error.status != 422 and not alpaca_format.is_not_found(error, "order"):
                raise BrokerUnavailable(str(error)) from None

    def _send(self, method: str, path: str, request: JsonObject, client_id: str) -> list[Order]:
        self._ended = {}
        with _unavailable_on_error():
            try:
                reply = self._client.request(method, path, request, Priority.WRITE)
            except AlpacaError as error:
                if error.status is None:
                    raise
                return self._sent_before(client_id, error)
            return self._remember(self._with_legs(row(reply), Priority.WRITE))

    def _sent_before(self, client_id: str, refusal: AlpacaError) -> list[Order]:
        """Returns the order if Alpaca has it already, and otherwise raises the refusal."""
        # A second sending can be refused for the shares that the first one reserved.
        if alpaca_format.is_duplicate(refusal):
            with suppress(AlpacaError, BrokerUnavailable):
                if existing := self._find(client_id, Priority.WRITE):
                    return existing
            raise OrderExists(f"Alpaca has an order {client_id}, and does not show it") from None
        if existing := self._find(client_id, Priority.WRITE):
            return existing
        raise alpaca_format.refusal(str(refusal)) from None

    def _find(self, client_id: str, priority: Priority) -> list[Order]:
        path, query = "/orders:by_client_order_id", {"client_order_id": client_id}
        try:
            reply = self._client.request("GET", path, query, priority)
        except AlpacaError as error:
            if alpaca_format.is_not_found(error, "order"):
                return []
            raise
        return self._with_successors(self._with_legs(row(reply), priority), priority)

    def _fetch(self, broker_id: str, priority: Priority) -> list[Order]:
        nested = self._client.request("GET", _order_path(broker_id), {"nested": "true"}, priority)
        return alpaca_format.read_group(row(nested), self._calendar)

    def _with_successors(self, group: list[Order], priority: Priority) -> list[Order]:
        for order in group:
            seen = {each.broker_id for each in group}
            if order.replaced_by and order.replaced_by not in seen:
                fetched = self._fetch(order.replaced_by, priority)
                if fetched[0].broker_id != order.replaced_by:
                    raise BrokerUnavailable("Alpaca sent another order than the one asked for")
                group += (each for each in fetched if each.broker_id not in seen)
        return self._remember(group)

    def _with_legs(self, reply: JsonObject, priority: Priority) -> list[Order]:
        """Reads an order, and fetches its links: a reply may omit its legs, or a leg's entry."""
        group = alpaca_format.read_group(reply, self._calendar)
        order = group[0]
        if len(group) == 1 and alpaca_format.is_grouped(reply) and order.ticket.side is Side.BUY:
            group = self._fetch(str(order.broker_id), priority)
        elif len(group) == 1 and alpaca_format.is_grouped(reply):
            since = order.submitted_at - GOOD_TILL_CANCELLED
            history = self._read(self._history({order.ticket.symbol}, since))
            group = [history.get(order.client_id, order)]
        return group

    def _remember(self, group: list[Order]) -> list[Order]:
        self._legs = self._legs | {o.client_id: o for o in group if o.parent_id}
        self._working = self._working | {o.client_id: o for o in group if not o.status.is_final}
        return group

    def _note_ended(self, gone: Iterable[str], orders: dict[str, Order]) -> None:
        """Keeps the orders that just left the open list, for the `find` of each that follows."""
        # At two requests each, twenty such look-ups would use up the rate limit.
        until = self._clock.now() + _ENDED_KEPT
        self._ended = {
            key: (until, _group_among(orders[key], orders.values()))
            for key in gone
            if key in orders and orders[key].status.is_final
        }

    def _may_hide_legs(
        self, flat: list[JsonObject], orders: dict[str, Order], legs: dict[str, Order]
    ) -> set[str]:
        """Symbols with a group not yet understood, a leg gone from view, or shares and no stop."""
        symbols = {leg.ticket.symbol for key, leg in legs.items() if key not in orders}
        for reply in filter(alpaca_format.is_grouped, flat):
            order = orders.get(str(reply.get("client_order_id")))
            lone_leg = order and reply["order_class"] == "oto" and order.client_id in legs
            if order and (not lone_leg or order.status is OrderStatus.HELD):
                symbols.add(order.ticket.symbol)
        stopped = {o.ticket.symbol for o in orders.values() if o.ticket.kind is OrderType.STOP}
        return symbols | ((self._held or set()) - stopped)

    def _history(self, symbols: set[str], since: datetime) -> list[JsonObject]:
        """Lists the orders since then in those symbols, or in all if none is named."""
        only = {"symbols": ",".join(sorted(map(to_alpaca, symbols)))} if symbols else {}
        after = since.isoformat(timespec="seconds")
        return self._list({"status": "all", "nested": "true", "after": after, **only})

    def _list(self, query: JsonObject) -> list[JsonObject]:
        found: dict[str, JsonObject] = {}
        query = query | {"limit": _PAGE, "direction": "desc"}
        for _ in range(_MOST_PAGES):
            page, before = _listed(self._client.request("GET", "/orders", query)), len(found)
            found |= {str(reply.get("id")): reply for reply in page}
            # Legs may count toward the limit, though they come nested.
            if sum(1 + len(rows(reply.get("legs"))) for reply in page) < _PAGE:
                return [reply for reply in found.values() if alpaca_format.is_stock(reply)]
            times = [at for reply in page if (at := moment(reply.get("submitted_at")))]
            if not times or len(found) == before:
                break
            # `until` is exclusive, and more orders may share the last one's time.
            query["until"] = (min(times) + timedelta.resolution).isoformat()
        raise BrokerUnavailable("Alpaca's list of orders does not end")

    def _read(self, replies: list[JsonObject]) -> dict[str, Order]:
        """By client id. One that cannot be read is left out, and fails only its own `find`."""
        groups = _readable(lambda reply: alpaca_format.read_group(reply, self._calendar), replies)
        return {order.client_id: order for group in groups for order in group}


def _readable(read: Callable[[JsonObject], T], replies: Iterable[JsonObject]) -> list[T]:
    """Reads each reply. One that cannot be read is logged and left out."""
    records = []
    for reply in replies:
        try:
            records.append(read(reply))
        except BrokerUnavailable as error:
            log.warning("alpaca_record_skipped", symbol=reply.get("symbol"), cause=str(error))
    return records


def _group_among(first: Order, orders: Iterable[Order]) -> list[Order]:
    """That order, then those attached to it, then whatever replaced any of them."""
    group, orders = [first], sorted(orders, key=alpaca_format.replacement_order)
    for order in group:
        group += [o for o in orders if o.parent_id == order.client_id and o not in group]
        group += [o for o in orders if o.broker_id == order.replaced_by and o not in group]
    return group


def _with_held_stops(orders: dict[str, Order], legs: Iterable[Order]) -> dict[str, Order]:
    """The open entries that had a held stop, and those stops, which live as long as they do."""
    known: dict[str, Order] = {}
    for leg in legs:
        if leg.status is OrderStatus.HELD and (entry := orders.get(leg.parent_id or "")):
            ticket = replace(entry.ticket, stop=leg.ticket.stop or entry.ticket.stop)
            known |= {entry.client_id: replace(entry, ticket=ticket), leg.client_id: leg}
    return known


def _order_path(broker_id: str) -> str:
    return "/orders/" + quote(broker_id, safe="")


@contextmanager
def _unavailable_on_error() -> Iterator[None]:
    try:
        yield
    except AlpacaError as error:
        raise BrokerUnavailable(str(error)) from None


def _listed(reply: Any) -> list[JsonObject]:
    if not isinstance(reply, list):
        raise BrokerUnavailable("Alpaca sent something else where a list was due")
    return rows(reply)
