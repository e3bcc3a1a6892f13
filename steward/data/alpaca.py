"""Daily bars, corporate actions and quotes from Alpaca's free market data."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial

import numpy as np

from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.prices import Quote, positive
from steward.data.alpaca_client import (
    AlpacaClient,
    AlpacaError,
    JsonObject,
    Priority,
    from_alpaca,
    moment,
    number,
    permitted_url,
    row,
    rows,
    to_alpaca,
)
from steward.data.settings import DATA_URL
from steward.errors import InputError, SourceDown
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.tape import day_start

_US_SYMBOL = re.compile(r"[A-Z]{1,6}(\.[A-Z]{1,4})?")
_BATCH = 200
_MOST_PAGES = 100
# A free account is refused the last 15 minutes of consolidated prices.
_EMBARGO = timedelta(minutes=16)
# Alpaca files an action under the day it is processed, which for a dividend is its pay day.
_PROCESSING = timedelta(days=75)
_ACTION_TYPES = (
    "forward_split,reverse_split,stock_dividend,cash_dividend,spin_off,name_change,"
    "cash_merger,stock_merger,stock_and_cash_merger"
)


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
                bid, ask = _positive(quote, "bp"), _positive(quote, "ap")
                last = _positive(trade, "p")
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
                    at, figures = moment(bar.get("t")), _bar_values(bar)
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
            "types": _ACTION_TYPES,
            "start": (first - timedelta(7)).isoformat(),
            "end": (last + _PROCESSING).isoformat(),
            "limit": 1000,
        }
        listed = (
            _read_action(kind, record)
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
        query: JsonObject,
        priority: Priority = Priority.BULK,
        most_pages: int = _MOST_PAGES,
    ) -> Iterator[JsonObject]:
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

    def _batch(
        self, path: str, query: JsonObject, priority: Priority, most_pages: int
    ) -> Iterator[JsonObject]:
        for _ in range(most_pages):
            page = self._page(path, query, priority)
            if not isinstance(page, dict):
                raise AlpacaError(f"Alpaca's reply to {path} has an unknown shape")
            yield page
            if not (token := page.get("next_page_token")):
                return
            query = query | {"page_token": token}
        raise AlpacaError(f"Alpaca's reply to {path} runs past {most_pages} pages")

    def _page(self, path: str, query: JsonObject, priority: Priority) -> object:
        """Fetches a page. History is retried once; quotes are not, as the next tick asks again."""
        _, version, rest = path.split("/", 2)
        ask = partial(self._client.request, "GET", f"/{rest}", query, priority, version=version)
        try:
            return ask()
        except AlpacaError as error:
            if not error.transient or priority is not Priority.BULK:
                raise
        return ask()


def _without_offender(batch: list[str], message: str) -> list[list[str]]:
    """The batches to try after a bad symbol failed one: the rest or, if unnamed, both halves."""
    named = set(_US_SYMBOL.findall(message.rpartition(":")[2])) if ":" in message else set()
    rest = [symbol for symbol in batch if symbol not in named]
    if len(rest) < len(batch):
        return [rest] if rest else []
    return [batch[: len(batch) // 2], batch[len(batch) // 2 :]] if len(batch) > 1 else []


def _bar_values(bar: JsonObject) -> list[float] | None:
    first, high, low, close = (_positive(bar, field) for field in "ohlc")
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
    return Bars(days, first, high, low, close, volume, split, dividend).without_bad_dividends()


def _read_action(group: str, record: JsonObject) -> CorporateAction | None:
    """`group` is the key that the record is listed under. None if it cannot be read."""
    symbol = _symbol(record, "symbol", "source_symbol", "old_symbol", "acquiree_symbol")
    new_symbol = _symbol(record, "new_symbol", "acquirer_symbol")
    if not (symbol and (day := _action_day(group, record))):
        return None
    action, rate = partial(CorporateAction, symbol=symbol, day=day), _positive(record, "rate")
    match group:
        case "forward_splits" | "reverse_splits" if ratio := _ratio(record, "new_rate", "old_rate"):
            return action(ActionKind.SPLIT, ratio=ratio) if ratio != 1 else None
        case "stock_dividends" if rate:
            # A 5% stock dividend is written either as 0.05 or, with the share held, as 1.05.
            return action(ActionKind.SPLIT, ratio=rate if rate > 1 else 1 + rate)
        case "cash_dividends" if rate:
            return action(ActionKind.DIVIDEND, cash=rate)
        case "spin_offs":
            # The price drops whether or not the new company's terms are known.
            ratio = _ratio(record, "new_rate", "source_rate") or 0.0
            return action(ActionKind.SPIN_OFF, ratio=ratio, new_symbol=new_symbol)
        case "name_changes" if new_symbol and new_symbol != symbol:
            return action(ActionKind.RENAME, new_symbol=new_symbol)
        case "cash_mergers" if rate:
            return action(ActionKind.CASH_MERGER, ratio=0.0, cash=rate)
        case "stock_mergers" | "stock_and_cash_mergers" if new_symbol and (
            ratio := _ratio(record, "acquirer_rate", "acquiree_rate")
        ):
            cash = _ratio(record, "cash_rate", "acquiree_rate") or 0.0
            return action(ActionKind.STOCK_MERGER, ratio=ratio, cash=cash, new_symbol=new_symbol)
    return None


def _action_day(group: str, record: JsonObject) -> date | None:
    """Only a name change has no date but the one on which Alpaca processes it."""
    field = "effective_date" if group.endswith("mergers") else "ex_date"
    try:
        return date.fromisoformat(record["process_date" if group == "name_changes" else field])
    except (KeyError, TypeError, ValueError):
        return None


def _symbol(record: JsonObject, *fields: str) -> str | None:
    return next((from_alpaca(str(record[field])) for field in fields if record.get(field)), None)


def _positive(record: JsonObject, field: str) -> float | None:
    return positive(number(record.get(field)))


def _ratio(record: JsonObject, received: str, held: str) -> float | None:
    new, old = _positive(record, received), _positive(record, held)
    return new / old if new and old else None
