"""Symbols: their one spelling, and finding them in a column or in a vendor's file name."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from steward.core.instruments import Instrument
from steward.errors import InputError

if TYPE_CHECKING:  # Settings spell symbols too, and need not import Arrow for that.
    from steward.market.files.table import Table

SYMBOL_HEADINGS = ("symbol", "ticker", "instrument", "tickersymbol", "code", "tscode", "stock")
_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]{0,23}")
_EXTENSIONS = re.compile(r"(?i)(\.(csv|tsv|txt|parquet|pq|gz))+$")
_COPY = re.compile(r"(?i)( ?\(\d+\)|( -)? copy( \d+)?)+$")
_TRADINGVIEW = re.compile(r"(?:.*_)?[A-Z]+_([A-Z0-9.]+), \w+")
_STOOQ = re.compile(r"(?:.*_)?([a-z0-9-]+)_(us|hk)_d")
_INVESTING = re.compile(r"(?:.*_)?(.+?) (?:ETF )?(?:Stock Price History|Historical Data)")
_INDEXES = {"s&p 500": "SPX", "nasdaq 100": "NDX", "dow jones industrial average": "DJI"}
_COMPANY_FORMS = re.compile(r"\b(inc|corp|corporation|co|company|ltd|plc|the)\b|[.,]")
_NOT_A_SYMBOL = re.compile(
    r"(?i)yahoo|yfinance|stooq|nasdaq|tiingo|alphavantage|alpaca|polygon|kaggle|api|etf|stocks?"
    r"|historical(data)?|history|data|prices?|quotes|bars|ohlcv?|daily|hourly|intraday|adjusted"
    r"|raw|to|\d+(min|[mhdy])|(19|20)\d\d(-?\d\d-?\d\d|-\d{4})?|\d{9,}|"
)


def normal_symbol(text: str) -> str:
    """Upper case, a hyphen before a share class (BRK-B), a dot before a market (0700.HK)."""
    symbol = unicodedata.normalize("NFKC", text).strip().upper().rstrip(".")
    symbol = symbol.removeprefix("$").removesuffix(".US")
    # Other single letters after a dot are markets: VOD.L, 7203.T.
    return re.sub(r"^([A-Z]+)(?:[./ ]([ABC])|/([A-Z]))$", r"\1-\2\3", symbol)


def is_symbol(text: str) -> bool:
    return _SYMBOL.fullmatch(text) is not None


def read_symbols(table: "Table", field: str = "symbol") -> list[str]:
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
    name = bare_name(path)
    if found := _TRADINGVIEW.fullmatch(name):
        name = found[1]
    elif found := _STOOQ.fullmatch(name):
        name = f"{found[1]}.{found[2]}"
    elif found := _INVESTING.fullmatch(name):
        name = _symbol_of_company(found[1], known)
    else:
        name = _telling_word(name)
    if not is_symbol(symbol := normal_symbol(name)):
        raise InputError(
            f"{path}: neither a column nor the file's name gives the symbol. "
            "Rename the file after it, like AAPL.csv."
        )
    return symbol


def _telling_word(name: str) -> str:
    words = re.split("[_ ]", re.sub(r"(?<=[A-Z])_([ABC])(?=_|$)", r"-\1", name))
    if len(words) == 1:
        return words[0]
    words = [word for word in words if not _NOT_A_SYMBOL.fullmatch(word)]
    capitals = [word for word in words if word.isupper()]
    return capitals[0] if len(capitals) == 1 else words[0] if len(words) == 1 else name


def _symbol_of_company(name: str, known: Mapping[str, Instrument]) -> str:
    def words(text: str) -> list[str]:
        return _COMPANY_FORMS.sub(" ", text.lower()).split()

    same = [symbol for symbol, instrument in known.items() if words(instrument.name) == words(name)]
    if len(same) == 1:
        return same[0]
    return _INDEXES.get(name.lower(), name if name.isupper() else "")
