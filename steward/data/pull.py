"""Fills a data folder from the services, and keeps it up to date.

Each file is replaced whole, and rows already there are kept, so an interrupted or partly failed
pull loses nothing and the next one carries on.
"""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from pathlib import Path

from steward.atomic import write_atomically
from steward.core.instruments import Instrument
from steward.data.alpaca import AlpacaData
from steward.data.alpaca_news import news_pages
from steward.data.edgar.client import Edgar
from steward.data.edgar.folder import FACTS_FILE, INDEX_COLUMNS, INDEX_FILE, read_index
from steward.data.edgar.formats import INSIDER_FORM, Submission, accepted_at, is_raw_submission
from steward.errors import InputError, SourceDown
from steward.http import RateLimiter
from steward.market.bars import Bars
from steward.market.clock import Clock
from steward.market.evidence import CASH_RATE_SERIES, MACRO_SERIES, Headline
from steward.market.sources import BarSource, MacroSource

PULLED_SERIES = (*MACRO_SERIES, CASH_RATE_SERIES)
DEFAULT_HISTORY = timedelta(days=3653)
DEFAULT_FILING_HISTORY = timedelta(days=366)
DEFAULT_NEWS_HISTORY = timedelta(days=90)
MOST_NEWS_PAGES = 500

_BAR_COLUMNS = ("date", "open", "high", "low", "close", "volume", "dividend", "split")
_SYMBOL_COLUMNS = ("symbol", "name", "sector", "kind", "leverage")
_NEWS_COLUMNS = ("published_utc", "headline", "symbol", "source", "url")
# Under the 120 past which the client refuses, so that a long pull waits instead.
_NEWS_PAGES_A_MINUTE = 100
# Vendors correct their latest bars, so an update asks for these again.
_OVERLAP = timedelta(days=7)
# A yearly change needs values from before the first bar.
_MACRO_LEAD = timedelta(days=430)
_BATCH = 25
_MAX_FILE_BYTES = 50_000_000

_RowsByKey = dict[str, list[str]]
"""A file's rows by their key: the first cell, and for news the headline too."""


@dataclass(frozen=True, slots=True)
class Pulled:
    """What became of one symbol or series."""

    part: str
    name: str
    added: int = 0
    failure: str | None = None


class _UnknownLayout(Exception):
    """A file in the way was written by something else, and is left as it is."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is in another layout and was left alone: move it, or pull elsewhere"
        )


def pull_bars(
    root: Path,
    source: BarSource,
    instruments: Mapping[str, Instrument],
    since: date | None,
    through: date,
) -> Iterator[Pulled]:
    """Without `since`: ten years for a new file, and what is missing for one that exists."""
    # Listed first, so that the next pull knows of those that this one fails to reach.
    _list_symbols(root, list(instruments.values()))
    starts: dict[date, list[str]] = defaultdict(list)
    for symbol in instruments:
        try:
            last = max(_read(_bar_file(root, symbol), _BAR_COLUMNS), default=None)
            # An update never begins after the file's end, which would leave a gap.
            resume = date.fromisoformat(last) - _OVERLAP if last else None
        except (_UnknownLayout, ValueError):
            yield Pulled("bars", symbol, failure=str(_UnknownLayout(_bar_file(root, symbol))))
            continue
        start = min(filter(None, (since, resume)), default=through - DEFAULT_HISTORY)
        starts[min(start, through)].append(symbol)
    for start, symbols in starts.items():
        for at in range(0, len(symbols), _BATCH):
            yield from _pull_batch(root, source, symbols[at : at + _BATCH], start, through)


def pull_macro(
    root: Path, source: MacroSource, since: date | None, now: datetime
) -> Iterator[Pulled]:
    """Today's revisions, dated by period. The folder's reader lags them to their release."""
    start = (since or now.date() - DEFAULT_HISTORY) - _MACRO_LEAD

    def pull(series: str) -> int:
        values = source.series(series, now, (now.date() - start).days)
        if not values:
            raise SourceDown(f"FRED has no values of {series}")
        rows = [[str(each.period), _number(each.value)] for each in values if each.period >= start]
        return _merge(root / "macro" / f"{series}.csv", ("observation_date", series), rows)

    for series in PULLED_SERIES:
        yield _attempt("macro", series, partial(pull, series))


def pull_filings(
    root: Path, edgar: Edgar, symbols: Iterable[str], since: date | None, now: datetime
) -> Iterator[Pulled]:
    start = datetime.combine(since, time(), UTC) if since else now - DEFAULT_FILING_HISTORY
    for symbol in symbols:
        company = partial(_pull_company, root / "filings" / symbol, edgar, symbol, start, now)
        yield _attempt("filings", symbol, company)


def pull_news(
    root: Path, alpaca: AlpacaData, symbols: Iterable[str], since: date | None, clock: Clock
) -> Iterator[Pulled]:
    """A file for each symbol. It grows outward from its two ends, so a failure leaves no gap."""
    now, limiter = clock.now(), RateLimiter(60, lambda: clock.now().timestamp())
    start = datetime.combine(since, time(), UTC) if since else now - DEFAULT_NEWS_HISTORY

    def pages(symbol: str, path: Path) -> Iterator[list[Headline]]:
        read = partial(news_pages, alpaca, [symbol], most_pages=MOST_NEWS_PAGES)
        try:
            held = [datetime.fromisoformat(row[0]) for row in _read(path, _NEWS_COLUMNS).values()]
            first, last = min(held, default=now), max(held, default=now)
            reaches_back = start < first
        except (ValueError, TypeError):
            raise _UnknownLayout(path) from None
        if held:
            # From a second earlier, since a page may have ended among headlines of one second.
            yield from read(last - timedelta(seconds=1), now, oldest_first=True)
        if reaches_back:
            yield from read(start, first)

    def pull(symbol: str) -> int:
        path = root / "news" / f"alpaca_{symbol}.csv"
        rows: list[list[str]] = []
        try:
            for page in pages(symbol, path):
                rows += (_news_row(headline, symbol) for headline in page)
                limiter.acquire(_NEWS_PAGES_A_MINUTE)
        finally:
            added = _merge(path, _NEWS_COLUMNS, rows) if rows else 0
        return added

    for symbol in symbols:
        yield _attempt("news", symbol, partial(pull, symbol))


def _news_row(headline: Headline, symbol: str) -> list[str]:
    # After a space, which the folder's reader drops, a spreadsheet sees no formula.
    text, source = (
        f" {cell}" if cell.startswith(("=", "+", "-", "@")) else cell
        for cell in (headline.text, headline.source)
    )
    return [f"{headline.known_at:%FT%TZ}", text, symbol, source, headline.url]


def _pull_batch(
    root: Path, source: BarSource, symbols: Sequence[str], start: date, through: date
) -> list[Pulled]:
    weekdays = (through - start).days * 5 // 7 + 3
    try:
        found = source.bars(symbols, through, weekdays)
    except SourceDown as error:
        if len(symbols) == 1:
            return [Pulled("bars", symbols[0], failure=str(error))]
        found = {}

    def save(symbol: str) -> int:
        rows = list(_bar_rows(found[symbol], start)) if symbol in found else []
        if not rows:
            raise SourceDown(
                f"No bars since {start}: check the symbol, or drop it from symbols.csv"
            )
        return _merge(_bar_file(root, symbol), _BAR_COLUMNS, rows)

    def pull(symbol: str) -> Pulled:
        if symbol in found or len(symbols) == 1:
            return _attempt("bars", symbol, partial(save, symbol))
        # Asked for alone, it fails with its own cause and costs the others nothing.
        return _pull_batch(root, source, [symbol], start, through)[0]

    return [pull(symbol) for symbol in symbols]


def _bar_rows(bars: Bars, start: date) -> Iterator[list[str]]:
    columns = [getattr(bars, name).tolist() for name in _BAR_COLUMNS[1:]]
    for day, *values in zip(bars.days.tolist(), *columns, strict=True):
        if day >= start:
            yield [str(day), *map(_number, values)]


def _list_symbols(root: Path, instruments: Sequence[Instrument]) -> None:
    """Adds the missing ones. The user's own rows, or a file with other columns, stand."""
    path = root / "symbols.csv"
    try:
        listed = _read(path, _SYMBOL_COLUMNS)
    except _UnknownLayout:
        return
    rows = [
        [i.symbol, i.name, i.sector, "etf" if i.is_fund else "stock", _number(i.leverage)]
        for i in instruments
        if i.symbol not in listed
    ]
    if rows:
        _merge(path, _SYMBOL_COLUMNS, rows)


def _pull_company(folder: Path, edgar: Edgar, symbol: str, since: datetime, now: datetime) -> int:
    index = read_index(folder / INDEX_FILE)
    held = {each.accession for each in index if (folder / each.document).exists()}
    since = min(since, index[-1].known_at) if index else since
    listed = edgar.submissions(symbol, since, now)
    rows: list[list[str]] = []
    failures: list[SourceDown] = []
    try:
        for each in (each for each in listed if each.accession not in held):
            try:
                rows += _save_document(folder, each, edgar.document(each))
            except SourceDown as error:
                failures.append(error)
    finally:
        if rows:
            _merge(folder / INDEX_FILE, INDEX_COLUMNS, rows)
    if listed and (facts := edgar.facts(symbol)):
        write_atomically(folder / FACTS_FILE, facts)
    if failures:
        raise SourceDown(f"{failures[0]}; documents missing: {len(failures)}")
    return len(rows)


def _save_document(folder: Path, submission: Submission, content: bytes | None) -> list[list[str]]:
    if content is None:
        return []
    # Named by us, so that no reply chooses a path.
    suffix = ".txt" if is_raw_submission(content) else ".html"
    name = submission.accession + (".xml" if submission.form == INSIDER_FORM else suffix)
    # A header's time is exact, while the list's may be five hours late.
    known_at = accepted_at(content) or submission.known_at
    write_atomically(folder / name, content)
    return [[submission.accession, submission.form, f"{known_at:%FT%TZ}", name]]


def _attempt(part: str, name: str, pull: Callable[[], int]) -> Pulled:
    try:
        return Pulled(part, name, added=pull())
    except (SourceDown, _UnknownLayout, InputError) as error:
        return Pulled(part, name, failure=str(error))


def _merge(path: Path, columns: Sequence[str], rows: Iterable[list[str]]) -> int:
    """Returns how many rows are new."""
    held = _read(path, columns)
    merged = held | _by_key(rows, columns)
    if merged != held:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([columns, *sorted(merged.values())])
        write_atomically(path, text.getvalue().encode())
    return len(merged) - len(held)


def _read(path: Path, columns: Sequence[str]) -> _RowsByKey:
    if not path.exists():
        return {}
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise _UnknownLayout(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = [row for row in csv.reader(file) if any(row)] or [list(columns)]
    except (UnicodeDecodeError, csv.Error):
        raise _UnknownLayout(path) from None
    # Other columns may mean adjusted prices, which must not be joined to prices as traded.
    if header != list(columns):
        raise _UnknownLayout(path)
    return _by_key(rows, columns)


def _by_key(rows: Iterable[list[str]], columns: Sequence[str]) -> _RowsByKey:
    cells = 2 if columns == _NEWS_COLUMNS else 1
    return {" ".join(row[:cells]): row for row in rows}


def _bar_file(root: Path, symbol: str) -> Path:
    return root / "bars" / f"{symbol}.csv"


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.15g}"
