"""A simulated broker and its market data, served over loopback in Alpaca's wire format.

It keeps the awkward habits that users report: held legs are missing from the flat open list, the
legs of a filled entry are missing from the nested one, and one bad symbol fails a whole batch.
Activities other than fills carry only a date, and a fill's fee is an activity of its own.
"""

import json
import re
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from steward.broker.alpaca import AlpacaBroker
from steward.broker.protocol import ActivityKind, OrderRefused
from steward.core.corporate_actions import ActionKind
from steward.core.orders import OrderStatus, OrderType, Side, Ticket
from steward.data.alpaca import AlpacaData
from steward.data.settings import AlpacaSettings
from steward.market.bars import as_actions
from steward.market.tape import day_start

KEY, SECRET = "PKMADEUPKEY", "made-up-secret"
ACCOUNT_ID = "00000000-0000-4000-8000-000000000001"

_STATUSES = {OrderStatus.CANCELLING: "pending_cancel", OrderStatus.CANCELLED: "canceled"}
_FORBIDDEN = ("insufficient", "wash trade")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    body: dict | None


@dataclass
class Fault:
    """Stands in for the next `times` replies to requests whose "METHOD /path" matches `on`."""

    on: str = ""
    status: int | None = None
    """None hangs up without a reply."""
    body: object = None
    """Bytes go as they are; anything else as JSON."""
    headers: dict = field(default_factory=dict)
    processed: bool = False
    """The request takes effect all the same: a lost acknowledgement."""
    stall: bool = False
    """Nothing is sent until the server stops."""
    drip: bool = False
    """A reply begins, and then comes a byte at a time without end."""
    times: float = 1


class Refused(Exception):
    def __init__(self, status, message, code=None):
        self.status, self.body = status, {"code": code or status * 100_000 + 10_000}
        self.body["message"] = message


class AlpacaServer:
    """Use as a context manager. `daily` maps symbols to the bars that it serves.

    `requests` lists what arrived. `on_request` is called with each one after it took effect and
    before the reply leaves, which is the moment to kill a daemon mid-order. `announced` takes
    corporate actions beyond the splits and dividends of the bars.
    """

    def __init__(self, broker, clock, calendar, daily=None, page_size=10_000):
        self.broker, self.clock, self.calendar = broker, clock, calendar
        self.daily, self.page_size = daily or {}, page_size
        self.account_id = ACCOUNT_ID
        self.invalid_symbols = set()
        self.announced = []
        self.news = []
        self.requests: list[Request] = []
        self.on_request: Callable[[Request], None] | None = None
        self._faults: list[Fault] = []
        self._lock, self._stopped = threading.Lock(), threading.Event()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.alpaca = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()

    def inject(self, on="", status=None, body=None, **options):
        self._faults.append(Fault(on, status, body, **options))

    def client(self, **settings):
        settings = AlpacaSettings(trading_url=self.url, data_url=self.url, **settings)
        return AlpacaBroker(KEY, SECRET, settings, self.clock)

    def data(self, **options):
        return AlpacaData(KEY, SECRET, self.clock, self.calendar, self.url, **options)

    def _answer(self, request, keys):
        with self._lock:
            self.requests.append(request)
            line = f"{request.method} {request.path}"
            fault = next((f for f in self._faults if f.times and re.search(f.on, line)), None)
            if fault:
                fault.times -= 1
            reply = self._process(request, keys) if not fault or fault.processed else None
        if self.on_request:
            self.on_request(request)
        return fault or reply

    def _process(self, request, keys):
        try:
            if keys != (KEY, SECRET):
                raise Refused(401, "access key verification failed")
            for pattern, route in _ROUTES.items():
                if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                    body = route(self, request.body or request.query, *match.groups())
                    return Fault(status=204, body=b"") if body is None else Fault("", 200, body)
            raise Refused(404, "endpoint not found")
        except Refused as refusal:
            return Fault(status=refusal.status, body=refusal.body)

    def _account(self, _):
        account = self.broker.account()
        return {
            "id": self.account_id,
            "account_number": "PA0000000001",
            "status": "ACTIVE",
            "cash": str(account.cash),
            "equity": str(account.equity),
            "last_equity": str(account.previous_equity),
        }

    def _positions(self, _):
        return [
            {
                "asset_id": ACCOUNT_ID,
                "symbol": _dotted(position.symbol),
                "exchange": "NYSE",
                "asset_class": "us_equity",
                "qty": str(position.shares + position.fraction),
                "side": "short" if position.shares < 0 else "long",
                "avg_entry_price": str(position.entry_price),
                "cost_basis": str(position.shares * position.entry_price),
                "current_price": position.mark and str(position.mark),
            }
            for position in self.broker.positions()
        ]

    def _clock(self, _):
        now = self.clock.now()
        today = self.calendar.day_of(now)
        sessions = self.calendar.sessions(today, today + timedelta(10))
        return {
            "timestamp": now.astimezone(self.calendar.zone).isoformat(),
            "is_open": self.broker.is_open(),
            "next_open": next(s.open for s in sessions if s.open > now).isoformat(),
            "next_close": next(s.close for s in sessions if s.close > now).isoformat(),
        }

    def _asset(self, _, symbol):
        tradable = self.broker.is_tradable(_hyphened(symbol))
        known = self.broker.behaviour.untradable | {p.symbol for p in self.broker.positions()}
        if "-" in symbol or not (tradable or _hyphened(symbol) in known):
            raise Refused(404, f"asset not found for {symbol}")
        return {"class": "us_equity", "symbol": symbol, "status": "active", "tradable": tradable}

    def _submit(self, body):
        if self.broker.find(body["client_order_id"]):
            raise Refused(422, "client_order_id must be unique", 40010001)
        attached = body.get("stop_loss", {}) if body.get("order_class") == "oto" else {}
        stop, limit = (attached or body).get("stop_price"), body.get("limit_price")
        if "-" in body["symbol"]:
            raise Refused(422, f'asset "{body["symbol"]}" not found')
        if body["time_in_force"] != ("gtc" if stop else "day"):
            raise Refused(422, "the stand-in takes gtc with a stop, and day without")
        ticket = Ticket(
            _hyphened(body["symbol"]),
            Side(body["side"]),
            OrderType(body["type"]),
            int(float(body["qty"])),
            limit and Decimal(str(limit)),
            stop and Decimal(str(stop)),
        )
        with _in_alpacas_terms():
            order, *legs = self.broker.trade_by_hand(body["client_order_id"], ticket)
        return order_json(order, legs)

    def _replace(self, body, broker_id):
        old = self._group(broker_id)[0].ticket
        if self.broker.find(body["client_order_id"]):
            raise Refused(422, "client_order_id must be unique", 40010001)
        shares, stop = int(body.get("qty", old.shares)), Decimal(body["stop_price"])
        ticket = replace(old, shares=shares, stop=stop)
        with _in_alpacas_terms():
            new = self.broker.replace_by_hand(broker_id, body["client_order_id"], ticket)[0]
        return order_json(new)

    def _activities(self, query):
        after = datetime.fromisoformat(query["after"])
        lines = [
            line
            for activity in self.broker.activities(after - timedelta(1))
            for at, line in _activity_json(activity, self.calendar.day_of(activity.at))
            if at > after
        ]
        if query.get("direction") != "asc":
            lines.reverse()
        if token := query.get("page_token"):
            lines = lines[[line["id"] for line in lines].index(token) + 1 :]
        return lines[: min(int(query.get("page_size", 100)), 100)]

    def _orders(self, query):
        everything, nested = self.broker.orders(), query.get("nested", "").lower() == "true"
        orders = [o for o in everything if not (nested and o.parent_id)]
        if query.get("status", "open") == "open":
            orders = [
                o for o in orders if not o.status.is_final and o.status is not OrderStatus.HELD
            ]
        if "symbols" in query:
            orders = [o for o in orders if _dotted(o.ticket.symbol) in query["symbols"].split(",")]
        if "after" in query:
            orders = [o for o in orders if o.submitted_at > datetime.fromisoformat(query["after"])]
        if "until" in query:
            orders = [o for o in orders if o.submitted_at < datetime.fromisoformat(query["until"])]
        orders.sort(key=lambda o: o.submitted_at, reverse=query.get("direction") != "asc")
        legs = {}
        for leg in (o for o in everything if nested and o.parent_id):
            legs.setdefault(leg.parent_id, []).append(leg)
        page = orders[: min(int(query.get("limit", 50)), 500)]
        return [order_json(o, legs.get(o.client_id)) for o in page]

    def _order_by_client_id(self, query):
        if not (found := self.broker.find(query["client_order_id"])):
            raise Refused(404, f"order not found for {query['client_order_id']}")
        return order_json(found[0])

    def _order(self, query, broker_id):
        order, *rest = self._group(broker_id)
        legs = [leg for leg in rest if leg.parent_id == order.client_id]
        return order_json(order, legs if query.get("nested", "").lower() == "true" else None)

    def _cancel(self, _, broker_id):
        if (status := self._group(broker_id)[0].status).is_final:
            raise Refused(422, f'order is already in "{status.value}" state')
        self.broker.cancel(broker_id)

    def _group(self, broker_id):
        for order in self.broker.orders():
            if order.broker_id == broker_id:
                return self.broker.find(order.client_id)
        raise Refused(404, f"order not found for {broker_id}")

    def _snapshots(self, query):
        return {
            _dotted(symbol): {
                "latestQuote": {
                    "t": _time(q.quoted_at),
                    "bp": q.bid,
                    "ap": q.ask,
                    "bs": 1,
                    "as": 1,
                },
                "latestTrade": {"t": _time(q.traded_at), "p": q.last, "s": 100},
            }
            for symbol, q in self.broker.quotes(self._symbols(query)).items()
        }

    def _bars(self, query):
        start, end = (datetime.fromisoformat(query[name]) for name in ("start", "end"))
        if query.get("feed") != "iex" and end > self.clock.now() - timedelta(minutes=15):
            raise Refused(403, "subscription does not permit querying recent SIP data")
        records = []
        for symbol, day, bar in self._history(query):
            if start <= (at := day_start(self.calendar, day)) <= end:
                prices = {"o": bar.open, "h": bar.high, "l": bar.low, "c": bar.close}
                records.append((symbol, {"t": _time(at), "v": bar.volume, **prices}))
        return self._page("bars", records, query)

    def _corporate_actions(self, query):
        start, end = (date.fromisoformat(query[name]) for name in ("start", "end"))
        actions = [a for a in self.announced if a.symbol in self._symbols(query)]
        for symbol, day, bar in self._history(query):
            actions += as_actions(symbol, day, bar.split, bar.dividend)
        records = [
            (group, record)
            for group, record in map(_action_json, actions)
            if start <= date.fromisoformat(record["process_date"]) <= end
            and group.removesuffix("s") in query["types"].split(",")
        ]
        return self._page("corporate_actions", records, query)

    def publish(self, at, headline, symbols, edited_at=None):
        """Adds a news article, which is served once the clock has reached its last edit."""
        number = len(self.news) + 1
        self.news.append(
            {
                "id": number,
                "headline": headline,
                "symbols": [_dotted(symbol) for symbol in symbols],
                "created_at": _time(at.astimezone(UTC)),
                "updated_at": _time((edited_at or at).astimezone(UTC)),
                "source": "benzinga",
                "url": f"https://news.example/{number}",
            }
            | dict.fromkeys(("author", "summary", "content"), "")
        )

    def _news(self, query):
        if int(query.get("limit", 10)) > 50:
            raise Refused(400, "invalid limit: larger than the allowed maximum of 50")
        start, end = (datetime.fromisoformat(query[name]) for name in ("start", "end"))
        asked = set(map(_dotted, self._symbols(query)))
        articles = [
            article
            for article in self.news
            if start <= datetime.fromisoformat(article["updated_at"]) <= min(end, self.clock.now())
            and asked & set(article["symbols"])
        ]
        articles.sort(key=lambda article: article["updated_at"], reverse=query.get("sort") != "asc")
        page = self._page("news", [("all", article) for article in articles], query)
        return page | {"news": page["news"].get("all", [])}

    def _history(self, query):
        for symbol in sorted(set(self._symbols(query)) & set(self.daily)):
            bars = self.daily[symbol]
            yield from ((_dotted(symbol), bars.day(n), bars.bar(n)) for n in range(len(bars)))

    def _symbols(self, query):
        symbols = query["symbols"].split(",")
        for symbol in symbols:
            if "-" in symbol or symbol in self.invalid_symbols:
                raise Refused(400, f"invalid symbol: {symbol}")
        return [_hyphened(symbol) for symbol in symbols]

    def _page(self, name, records, query):
        first = int(query.get("page_token", 0))
        last = first + min(self.page_size, int(query.get("limit", 1000)))
        grouped = {}
        for key, record in records[first:last]:
            grouped.setdefault(key, []).append(record)
        return {name: grouped, "next_page_token": str(last) if last < len(records) else None}


_ROUTES = {
    "GET /v2/account": AlpacaServer._account,
    "GET /v2/account/activities": AlpacaServer._activities,
    "GET /v2/positions": AlpacaServer._positions,
    "GET /v2/clock": AlpacaServer._clock,
    "GET /v2/assets/(.+)": AlpacaServer._asset,
    "POST /v2/orders": AlpacaServer._submit,
    "GET /v2/orders": AlpacaServer._orders,
    "GET /v2/orders:by_client_order_id": AlpacaServer._order_by_client_id,
    "GET /v2/orders/(.+)": AlpacaServer._order,
    "PATCH /v2/orders/(.+)": AlpacaServer._replace,
    "DELETE /v2/orders/(.+)": AlpacaServer._cancel,
    "GET /v2/stocks/snapshots": AlpacaServer._snapshots,
    "GET /v2/stocks/bars": AlpacaServer._bars,
    "GET /v1beta1/news": AlpacaServer._news,
    "GET /v1/corporate-actions": AlpacaServer._corporate_actions,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        alpaca, url = self.server.alpaca, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query, body = dict(parse_qsl(url.query)), json.loads(sent or "null")
        keys = self.headers.get("APCA-API-KEY-ID"), self.headers.get("APCA-API-SECRET-KEY")
        reply = alpaca._answer(Request(self.command, unquote(url.path), query, body), keys)
        if reply.stall:
            alpaca._stopped.wait()
        if reply.drip:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not alpaca._stopped.wait(0.01):
                self.wfile.write(b" ")
        if reply.status is None:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def handle(self):
        # A client that gave up or was killed is one of the things under test.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


def order_json(order, legs=None):
    ticket = order.ticket
    working = "partially_filled" if order.filled else "new"
    status = {OrderStatus.WORKING: working, **_STATUSES}.get(order.status, order.status.value)
    grouped = order.parent_id or (ticket.stop and ticket.kind is not OrderType.STOP)
    return {
        "id": order.broker_id,
        "client_order_id": order.client_id,
        "created_at": _time(order.submitted_at),
        "submitted_at": _time(order.submitted_at),
        "updated_at": _time(order.filled_at or order.submitted_at),
        "filled_at": _time(order.filled_at),
        "expires_at": _time(order.expires_at),
        "symbol": _dotted(ticket.symbol),
        "asset_class": "us_equity",
        "qty": str(ticket.shares),
        "filled_qty": str(order.filled),
        "filled_avg_price": f"{order.filled_value / order.filled:.9f}" if order.filled else None,
        "order_class": "oto" if grouped else "",
        "type": ticket.kind.value,
        "side": ticket.side.value,
        "time_in_force": "gtc" if ticket.stop else "day",
        "limit_price": ticket.limit and str(ticket.limit),
        "stop_price": str(ticket.stop) if ticket.kind is OrderType.STOP else None,
        "status": "replaced" if order.replaced_by else status,
        "replaces": order.replaces,
        "replaced_by": order.replaced_by,
        "extended_hours": False,
        "legs": [order_json(leg) for leg in legs] if legs else None,
    }


def _activity_json(activity, day):
    """Its lines, each with the time that Alpaca files it under."""
    symbol, midnight = (
        activity.symbol and _dotted(activity.symbol),
        datetime.combine(day, time(), UTC),
    )
    dated = {
        "id": activity.id,
        "date": str(day),
        "net_amount": str(activity.cash),
        "symbol": symbol,
    }
    if activity.kind is ActivityKind.FILL:
        fill = {
            "id": activity.id,
            "activity_type": "FILL",
            "transaction_time": _time(activity.at.astimezone(UTC)),
            "symbol": symbol,
            "side": activity.side.value,
            "qty": str(activity.shares),
            "cum_qty": str(activity.order_filled),
            "price": str(activity.price),
            "order_id": activity.order_id,
        }
        fee = dated | {"id": f"{activity.id}-fee", "activity_type": "FEE", "symbol": None}
        return [(activity.at, fill), *([(midnight, fee)] if activity.cash else [])]
    transfer = "JNLS" if symbol else "CSD" if activity.cash > 0 else "CSW"
    codes = {ActivityKind.INCOME: "DIV", ActivityKind.REORGANISATION: "REORG"}
    code = codes.get(activity.kind, transfer)
    return [(midnight, dated | {"activity_type": code, "qty": str(activity.shares)})]


def _action_json(action):
    """The key that it is listed under, and its record."""
    symbol, new = _dotted(action.symbol), action.new_symbol and _dotted(action.new_symbol)
    processed = {"process_date": str(action.day)}
    ex = processed | {"ex_date": str(action.day)}
    merger = processed | {"effective_date": str(action.day), "acquiree_symbol": symbol}
    match action.kind:
        case ActionKind.SPLIT:
            group = "forward_splits" if action.ratio > 1 else "reverse_splits"
            return group, ex | {"symbol": symbol, "new_rate": action.ratio, "old_rate": 1}
        case ActionKind.DIVIDEND:
            paid = {"process_date": str(action.day + timedelta(21))}
            return "cash_dividends", ex | paid | {"symbol": symbol, "rate": action.cash}
        case ActionKind.SPIN_OFF:
            terms = {"source_rate": 1, "new_symbol": new, "new_rate": action.ratio}
            return "spin_offs", ex | terms | {"source_symbol": symbol}
        case ActionKind.RENAME:
            return "name_changes", processed | {"old_symbol": symbol, "new_symbol": new}
        case ActionKind.CASH_MERGER:
            return "cash_mergers", merger | {"rate": action.cash}
    merger |= {"acquiree_rate": 1, "acquirer_symbol": new, "acquirer_rate": action.ratio}
    if action.cash:
        return "stock_and_cash_mergers", merger | {"cash_rate": action.cash}
    return "stock_mergers", merger


@contextmanager
def _in_alpacas_terms():
    try:
        yield
    except OrderRefused as refusal:
        status = 403 if any(words in str(refusal) for words in _FORBIDDEN) else 422
        raise Refused(status, str(refusal)) from None


def _time(at):
    return at and at.strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


def _dotted(symbol):
    return symbol.replace("-", ".")


def _hyphened(symbol):
    return symbol.replace(".", "-")
