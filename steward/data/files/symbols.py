"""Finds symbols in a column or in a vendor's file name."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from steward.core.instruments import Instrument
from steward.data.files.table import FileTable
from steward.errors import InputError
from steward.market.symbols import is_symbol, normal_symbol

_TICKER = re.compile(r"\^?([A-Z]{1,5}|\d{4,6})(-[A-Z]{1,3})?(\.[A-Z]{1,2})?")
_EXTENSIONS = re.compile(r"(?i)(\.(csv|tsv|txt|parquet|pq|gz))+$")
_COPY = re.compile(r"(?i)( ?\(\d+\)|( -)? copy( \d+)?)+$")
_TRADINGVIEW = re.compile(r"(?:.*_)?[A-Z]+_([A-Z0-9.]+), \w+")
_STOOQ = re.compile(r"(?:.*_)?([a-z0-9-]+)_(us|hk)_d")
_INVESTING = re.compile(r"(?:.*_)?(.+?) (?:ETF )?(?:Stock Price History|Historical Data)")
_INDEXES = {"s&p 500": "SPX", "nasdaq 100": "NDX", "dow jones industrial average": "DJI"}
_COMPANY_FORMS = re.compile(r"\b(inc|corp|corporation|co|company|ltd|plc|the)\b|[.,]")
_NOT_A_SYMBOL = re.compile(
    r"(?i)yahoo|yfinance|stooq|nasdaq|tiingo|alphavantage|alpaca|polygon|kaggle|api|etf|stocks?"
    r"|historical(data|prices|quotes)?|history|data|prices?|quotes|bars|ohlcv?|daily|hourly|raw|to"
    r"|intraday|adjusted|download|export|table|equity|us|xnas|xnys|arcx|(book|sheet)\d|"
    r"|\d+(min|[mhdy])|(19|20)\d\d(\d{4})?|\d\d?|\d{9,}"
)


def read_symbols(table: FileTable, field: str = "symbol") -> list[str]:
    texts, which = table.distinct(field)
    symbols = [normal_symbol(text) for text in texts]
    for index, symbol in enumerate(symbols):
        if not is_symbol(symbol):
            row = int((which == index).argmax())
            raise table.fault(row, field, "is not a symbol", "Write one such as AAPL or BRK-B.")
    return [symbols[index] for index in which.tolist()]


def bare_name(path: Path) -> str:
    """A file's name without its extensions or a browser's "(1)"."""
    return _COPY.sub("", _EXTENSIONS.sub("", path.name)).strip()


def symbol_of_file(path: Path, known: Mapping[str, Instrument]) -> str:
    if not is_symbol(symbol := _symbol_in(bare_name(path), known)):
        raise InputError(
            f"{path}: neither a column nor the file's name gives the symbol. "
            "Rename the file after it, like AAPL.csv."
        )
    return symbol


def named_after_a_ticker(path: Path, known: Mapping[str, Instrument]) -> bool:
    """Stricter than `symbol_of_file`, which would make a symbol of watchlist.csv."""
    symbol = _symbol_in(bare_name(path), known)
    return symbol in known or _TICKER.fullmatch(symbol) is not None


def _symbol_in(name: str, known: Mapping[str, Instrument]) -> str:
    if found := _TRADINGVIEW.fullmatch(name):
        return normal_symbol(found[1])
    if found := _STOOQ.fullmatch(name):
        return normal_symbol(f"{found[1]}.{found[2]}")
    if found := _INVESTING.fullmatch(name):
        written = found[1] if found[1].isupper() else ""
        return _symbol_of_company(found[1], known) or normal_symbol(written)
    word = _telling_word(name)
    if word.isupper() or word.upper() in known:
        return normal_symbol(word)
    return _symbol_of_company(word, known) or normal_symbol(word)


def _telling_word(name: str) -> str:
    """What is left of a name without the words that say only what a file is, or when."""
    if _TICKER.fullmatch(name) or (len(name) < 4 and name.isalpha()):
        return name
    words = []
    for word in re.split("[_ ]", re.sub(r"(?<=[A-Z])_([ABC])(?=_|$)", r"-\1", name)):
        # A hyphen may join words, or be part of a symbol such as BRK-B.
        if parts := [part for part in word.split("-") if not _NOT_A_SYMBOL.fullmatch(part)]:
            words.append("-".join(parts))
    capitals = [word for word in words if word.isupper()]
    return capitals[0] if len(capitals) == 1 else " ".join(words)


def _symbol_of_company(name: str, known: Mapping[str, Instrument]) -> str:
    wanted = _company_words(name)
    same = [symbol for symbol, each in known.items() if _company_words(each.name) == wanted]
    return same[0] if wanted and len(same) == 1 else _INDEXES.get(name.lower(), "")


@cache
def _company_words(name: str) -> list[str]:
    return _COMPANY_FORMS.sub(" ", name.lower()).split()
