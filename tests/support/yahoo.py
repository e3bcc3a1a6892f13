"""A session for yfinance that answers from memory and opens no socket.

Its default session uses curl, which the suite's socket guard cannot stop: always pass this one.
"""

import io
import json
import math
import threading
from datetime import datetime, time
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

import requests
from yfinance.data import YfData

from tests.support.sources import HANG_UP, STALL, Reply

_NEW_YORK = ZoneInfo("America/New_York")


class YahooSession(requests.Session):
    def __init__(self):
        super().__init__()
        self.trust_env = False
        self.history = {}
        """By symbol, by day: a `Bar` as it traded. They are served as Yahoo restates them."""
        self.faults = {}
        """By symbol, or "*" for all: a `Reply`, STALL, HANG_UP, or a list of these to use up."""
        self.earnings = {}
        """By symbol: the `earnings` part of its calendar."""
        self.charts = 0
        self._closed = threading.Event()
        for scheme in ("https://", "http://"):
            self.mount(scheme, _Adapter(self))
        # yfinance keeps replies for the life of the process.
        YfData.cache_get.cache_clear()

    def close(self):
        self._closed.set()

    def _answer(self, url):
        if "/quoteSummary/" in url.path:
            earnings = self.earnings.get(url.path.rpartition("/")[2], {})
            return earnings if isinstance(earnings, Reply) else calendar_reply(earnings)
        if "/chart/" not in url.path:
            return Reply(b"crumb" if "getcrumb" in url.path else b"{}")
        self.charts += 1
        symbol = url.path.rpartition("/")[2]
        fault = self.faults.get(symbol) or self.faults.get("*")
        if isinstance(fault, list):
            fault = fault.pop(0) if fault else None
        if fault is STALL:
            self._closed.wait()
        if fault in (STALL, HANG_UP):
            raise requests.ConnectionError(url.geturl())
        if fault:
            return fault
        if symbol not in self.history:
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            return Reply(json.dumps({"chart": {"result": None, "error": error}}).encode(), 404)
        chart = _chart(self.history[symbol], dict(parse_qsl(url.query)))
        return Reply(json.dumps({"chart": {"result": [chart], "error": None}}).encode())


def calendar_reply(earnings):
    result = [{"calendarEvents": {"earnings": earnings}}]
    return Reply(json.dumps({"quoteSummary": {"result": result, "error": None}}).encode())


class _Adapter(requests.adapters.BaseAdapter):
    def __init__(self, session):
        self._session = session

    def send(self, request, **_):
        reply = self._session._answer(urlsplit(request.url))
        response = requests.Response()
        response.status_code, response.raw = reply.status, io.BytesIO(reply.body)
        response.url, response.request = request.url, request
        return response


def _chart(history, query):
    first, last = int(query.get("period1", 0)), int(query.get("period2", 2**40))
    quote = {name: [] for name in ("open", "high", "low", "close", "volume")}
    stamps, events = [], {"dividends": {}, "splits": {}}
    later = math.prod(bar.split for bar in history.values())
    for day, bar in sorted(history.items()):
        stamp = int(datetime.combine(day, time(9, 30), _NEW_YORK).timestamp())
        later /= bar.split
        if not first <= stamp < last:
            continue
        stamps.append(stamp)
        for name in ("open", "high", "low", "close"):
            quote[name].append(getattr(bar, name) and getattr(bar, name) / later)
        quote["volume"].append(bar.volume and round(bar.volume * later))
        if bar.dividend:
            events["dividends"][stamp] = {"date": stamp, "amount": bar.dividend / later}
        if bar.split != 1:
            events["splits"][stamp] = {"date": stamp, "numerator": bar.split, "denominator": 1}
    newest = max(history)
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": "America/New_York",
        "regularMarketPrice": history[newest].close,
        "regularMarketTime": int(datetime.combine(newest, time(16), _NEW_YORK).timestamp()),
        "validRanges": ["1d", "5d"],
    }
    return {
        "meta": meta,
        "timestamp": stamps,
        "events": {kind: found for kind, found in events.items() if found},
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": quote["close"]}]},
    }
