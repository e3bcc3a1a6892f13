"""Daily bars, corporate actions and quotes from Alpaca's free market data."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial

import numpy as np

from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.prices import Quote, positive
from steward.data.alpaca_actions import ACTION_TYPES, read_action
from steward.data.alpaca_client import (
    AlpacaClient,
    AlpacaError,
    Priority,
    Row,
    from_alpaca,
    moment,
    number,
    permitted_url,
    row,
    rows,
    to_alpaca,
)
from steward.errors import InputError, SourceDown
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.tape import day_start

DATA_URL = "https://data.alpaca.markets"

_US_SYMBOL = re.compile(r"[A-Z]{1,6}(\.[A-Z]{1,4})?")
_BATCH = 200
_MOST_PAGES = 100
# A free account is refused the last 15 minutes of consolidated prices.
_EMBARGO = timedelta(minutes=16)
# Alpaca files an action under the day it is processed, which for a dividend is its pay day.
_PROCESSING = timedelta(days=75)


class AlpacaData:
    """A `BarSource` on the consolidated feed, and a `QuoteSource` on IEX."""

    def __init__(
        self,
        key: str,
        secret: str,
        clock: Clock,
        calendar: Calendar,
        url: str | None = None,
        timeout_seconds: float = 10,
    ) -> None:
        address = permitted_url(url or DATA_URL, DATA_URL)
        if address is None:
            raise InputError(
                f"Alpaca's keys are sent only to {DATA_URL} or a loopback address. "
                "Remove alpaca.data_url from the settings."
            )
        self._client = AlpacaClient(key, secret, address, timeout_seconds, clock)
        self._clock, self._calendar = clock, calendar

    def quotes(self, symbols: Sequence[str]) -> dict[str, Quote]:
        quotes = {}
        for page in self.pages("/v2/stocks/snapshots", symbols, {"feed": "iex"}, Priority.READ):
            for symbol, snapshot in page.items():
                quote, trade = (row(row(snapshot).get(k)) for k in ("latestQuote", "latestTrade"))
                bid, ask, last = _price(quote, "bp"), _price(quote, "ap"), _price(trade, "p")
                if bid or ask or last:
                    quoted_at, traded_at = moment(quote.get("t")), moment(trade.get("t"))
                    quotes[from_alpaca(symbol)] = Quote(bid, ask, quoted_at, last, traded_at)
        return quotes

    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        calendar, visible = self._calendar, self._clock.now() - _EMBARGO
        last = min(through, calendar.day_of(visible))
        if (session := calendar.session(last)) and visible < session.close:
            last -= timedelta(1)
        # Calendar days enough for `count` sessions, with room for holidays and halts.
        first = last - timedelta(math.ceil(count * 1.5) + 10)
        end = min(visible, day_start(calendar, last + timedelta(1)) - timedelta(seconds=1))
        query = {
            "timeframe": "1Day",
            "start": day_start(calendar, first).isoformat(),
            "end": end.isoformat(timespec="seconds"),
            "adjustment": "raw",
            "feed": "sip",
            "limit": 10_000,
        }
        found: dict[str, dict[date, list[float]]] = {}
        for page in self.pages("/v2/stocks/bars", symbols, query):
            for symbol, bars in row(page.get("bars")).items():
                for bar in rows(bars):
                    at, figures = moment(bar.get("t")), _figures(bar)
                    if at and figures and calendar.day_of(at) <= last:
                        found.setdefault(from_alpaca(symbol), {})[calendar.day_of(at)] = figures
        actions = self._actions(list(found), first, last)
        return {
            symbol: _series(by_day, [a for a in actions if a.symbol == symbol]).through(last, count)
            for symbol, by_day in found.items()
        }

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        return self._actions(symbols, day, day)

    def _actions(self, symbols: Sequence[str], first: date, last: date) -> list[CorporateAction]:
        query = {
            "types": ACTION_TYPES,
            "start": (first - timedelta(7)).isoformat(),
            "end": (last + _PROCESSING).isoformat(),
            "limit": 1000,
        }
        listed = (
            read_action(kind, record)
            for page in self.pages("/v1/corporate-actions", symbols, query)
            for kind, records in row(page.get("corporate_actions")).items()
            for record in rows(records)
        )
        # An action listed twice, say under an old and a new CUSIP, happened once.
        actions = (a for a in dict.fromkeys(listed) if a and first <= a.day <= last)
        # A symbol also matches the actions of others in which it is the buyer or the new company.
        asked = set(map(from_alpaca, symbols))
        return [action for action in actions if action.symbol in asked]

    def pages(
        self,
        path: str,
        symbols: Sequence[str],
        query: Row,
        priority: Priority = Priority.BULK,
        most_pages: int = _MOST_PAGES,
    ) -> Iterator[Row]:
        """The replies for batches of symbols. A batch that needs more pages raises SourceDown."""
        spelled = [s for s in dict.fromkeys(map(to_alpaca, symbols)) if _US_SYMBOL.fullmatch(s)]
        batches = [spelled[n : n + _BATCH] for n in range(0, len(spelled), _BATCH)]
        while batches:
            batch = batches.pop()
            try:
                asked = query | {"symbols": ",".join(batch)}
                yield from self._batch(path, asked, priority, most_pages)
            except AlpacaError as error:
                if error.status not in (400, 422) or "invalid symbol" not in str(error).lower():
                    raise SourceDown(str(error)) from None
                batches += _without_offender(batch, str(error))

    def _batch(self, path: str, query: Row, priority: Priority, most_pages: int) -> Iterator[Row]:
        for _ in range(most_pages):
            page = self._page(path, query, priority)
            if not isinstance(page, dict):
                raise AlpacaError(f"Alpaca's reply to {path} has an unknown shape")
            yield page
            if not (token := page.get("next_page_token")):
                return
            query = query | {"page_token": token}
        raise AlpacaError(f"Alpaca's reply to {path} runs past {most_pages} pages")

    def _page(self, path: str, query: Row, priority: Priority) -> object:
        """History gets a second try, since a step asks for it once. Quotes have the next tick."""
        _, version, rest = path.split("/", 2)
        ask = partial(self._client.request, "GET", f"/{rest}", query, priority, version=version)
        try:
            return ask()
        except AlpacaError as error:
            if not error.passing or priority is not Priority.BULK:
                raise
        return ask()


def _without_offender(batch: list[str], message: str) -> list[list[str]]:
    """One bad symbol fails a whole request. Where the message names none, halving finds it."""
    named = set(_US_SYMBOL.findall(message.rpartition(":")[2])) if ":" in message else set()
    rest = [symbol for symbol in batch if symbol not in named]
    if len(rest) < len(batch):
        return [rest] if rest else []
    return [batch[: len(batch) // 2], batch[len(batch) // 2 :]] if len(batch) > 1 else []


def _price(record: Row, field: str) -> float | None:
    return positive(number(record.get(field)))


def _figures(bar: Row) -> list[float] | None:
    first, high, low, close = (_price(bar, field) for field in "ohlc")
    if not (first and high and low and close):
        return None
    volume = number(bar.get("v"))
    high, low = max(first, high, close), min(first, low, close)
    return [first, high, low, close, math.nan if volume is None or volume < 0 else float(volume)]


def _series(by_day: dict[date, list[float]], actions: list[CorporateAction]) -> Bars:
    days = np.array(sorted(by_day), dtype="datetime64[D]")
    first, high, low, close, volume = np.array([by_day[day] for day in sorted(by_day)]).T.copy()
    split, dividend = np.ones(len(days)), np.zeros(len(days))
    spun_off = np.zeros(len(days), bool)
    for action in actions:
        # An action on a day without a bar shows in the next one.
        at = int(days.searchsorted(np.datetime64(action.day)))
        if at == len(days) or action.day < days[0].item():
            continue
        if action.kind is ActionKind.SPLIT:
            split[at] *= action.ratio
        elif action.kind is ActionKind.DIVIDEND:
            dividend[at] += action.cash
        elif action.kind is ActionKind.SPIN_OFF:
            spun_off[at] = at > 0
    dividend /= split
    # A spin-off counts as a dividend of whatever the price lost overnight.
    for at in np.flatnonzero(spun_off).tolist():
        dividend[at] = max(dividend[at], close[at - 1] / split[at] - first[at])
    # A dividend worth the whole share is a bad record, and would turn adjusted prices negative.
    dividend[1:][dividend[1:] * split[1:] >= close[:-1]] = 0
    return Bars(days, first, high, low, close, volume, split, dividend)
