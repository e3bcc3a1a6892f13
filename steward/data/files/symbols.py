"""Finds symbols in a column or in a vendor's file name."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from steward.core.instruments import Instrument
from steward.data.files.file_settings import lines_to_paste
from steward.data.files.table import FileTable
from steward.errors import InputError
from steward.market.exchanges import listed_on
from steward.market.symbols import is_symbol, normal_symbol

_TICKER = re.compile(r"\^?([A-Z]{1,5}|\d{4,6})(-[A-Z]{1,3})?(\.[A-Z]{1,2})?")
_EXTENSIONS = re.compile(r"(?i)(\.(csv|tsv|txt|parquet|pq|gz|xlsx))+$")
_COPY = re.compile(r"(?i)( ?\(\d+\)|( -)? copy( \d+)?)+$")
_TRADINGVIEW = re.compile(r"(?:.*_)?([A-Z]+)_([A-Z0-9.]+), \w+")
_STOOQ = re.compile(r"(?:.*_)?([a-z0-9-]+)_(us|hk)_d")
_INVESTING = re.compile(r"(?:.*_)?(.+?) (?:ETF )?(?:Stock Price History|Historical Data)")
_INDEXES = {"s&p 500": "SPX", "nasdaq 100": "NDX", "dow jones industrial average": "DJI"}
_COMPANY_FORMS = re.compile(r"\b(inc|corp|corporation|co|company|ltd|plc|the)\b|[.,]")
_METATRADER_PERIOD = re.compile(r"(?<=\D)(1|5|15|30|60|240|1440)$")
_BLOOMBERG = re.compile(r"(\S+) (US|HK|CH|[A-Z][A-Z12](?= EQUITY))(?: EQUITY)?")
_BLOOMBERG_HOME = ("US", "UN", "UW", "UQ", "UP", "UA", "UR", "CH", "C1", "C2")
"""Markets whose symbols need no ending, or whose codes tell it."""
_ASIAN_CODE = re.compile(r"(?:(?P<before>[A-Z]+)[.:_]?)?(?P<code>\d{1,6})(?:\.(?P<after>[A-Z]+))?")
# By ending: what vendors call the market, and the codes that are known to be its own.
_ASIAN_MARKETS = {
    "SS": (("SH", "SSE", "SHSE", "SHA", "XSHG"), r"(60[0135]|68[89]|5[0168]\d|900)\d{3}"),
    "SZ": (("SZ", "SZSE", "SHE", "XSHE"), r"(00[0-3]|30[0-2]|159|200)\d{3}"),
    "HK": (("HK", "HKEX", "HKG", "SEHK", "XHKG"), r"0\d{3,4}"),
}
_NOT_A_SYMBOL = re.compile(
    r"(?i)yahoo|yfinance|stooq|nasdaq|tiingo|alphavantage|alpaca|polygon|kaggle|api|etf|stocks?"
    r"|historical(data|prices|quotes)?|history|data|prices?|quotes|bars|ohlcv?|daily|hourly|raw|to"
    r"|intraday|adjusted|download|export|table|equity|us|xnas|xnys|xase|arcx|fund|(book|sheet)\d|"
    r"|\d+(min|[mhdy])|(19|20)\d\d(\d{4})?|\d\d?|\d{9,}"
)


def listed_symbol(text: str) -> str:
    """Like `normal_symbol`, and also reads vendors' spellings such as SH600000 and 700 HK."""
    text = normal_symbol(text.lstrip("'"))
    if bloomberg := _BLOOMBERG.fullmatch(text):
        code, market = bloomberg.groups()
        text = normal_symbol(code if market in _BLOOMBERG_HOME else f"{code}.{market}")
    if not (found := _ASIAN_CODE.fullmatch(text)):
        return text
    code, market = found["code"], found["before"] or found["after"]
    for ending, (names, codes) in _ASIAN_MARKETS.items():
        is_whole = ending == "HK" or len(code) == 6
        if (market in names and is_whole) or (not market and re.fullmatch(codes, code)):
            return f"{int(code):0{4 if ending == 'HK' else 6}}.{ending}"
    return text


def stated_symbol(table: FileTable) -> str:
    """The symbol that files.toml gives the file, if any. No market's ending is added to it."""
    symbol = normal_symbol(table.settings.symbol or "")
    if symbol and not is_symbol(symbol):
        raise InputError(f"{table.path}: files.toml gives {symbol[:30]!r}, which is not a symbol.")
    return symbol


def read_symbols(table: FileTable) -> list[str]:
    texts, which = table.distinct("symbol")
    symbols = [listed_symbol(text) for text in texts]
    for index, symbol in enumerate(symbols):
        if not is_symbol(symbol):
            row = int((which == index).argmax())
            raise table.fault(row, "symbol", "is not a symbol", "Write one such as AAPL or BRK-B.")
    return [symbols[index] for index in which.tolist()]


def bare_name(path: Path) -> str:
    """A file's name without its extensions or a browser's "(1)"."""
    return _COPY.sub("", _EXTENSIONS.sub("", path.name)).strip()


def symbol_of_file(path: Path, known: Mapping[str, Instrument], no_headings: bool) -> str:
    """MetaTrader, which writes no headings, ends a name with the bar's minutes: AAPL1440."""
    name = _METATRADER_PERIOD.sub("", bare_name(path)) if no_headings else bare_name(path)
    if not is_symbol(symbol := _symbol_in(name, known)):
        raise InputError(
            f"{path}: neither a column nor the file's name gives the symbol. "
            f"Rename the file after it, like AAPL.csv, or {lines_to_paste(path, symbol='AAPL')}"
        )
    return symbol


def named_after_a_ticker(path: Path, known: Mapping[str, Instrument]) -> bool:
    """Stricter than `symbol_of_file`, which would make a symbol of watchlist.csv."""
    symbol = _symbol_in(bare_name(path), known)
    return symbol in known or _TICKER.fullmatch(symbol) is not None


def _symbol_in(name: str, known: Mapping[str, Instrument]) -> str:
    if listed_on(code := listed_symbol(name)):
        return code
    if found := _TRADINGVIEW.fullmatch(name):
        on_exchange = listed_symbol(f"{found[1]}:{found[2]}")
        return on_exchange if listed_on(on_exchange) else normal_symbol(found[2])
    if found := _STOOQ.fullmatch(name):
        return normal_symbol(f"{found[1]}.{found[2]}")
    if found := _INVESTING.fullmatch(name):
        written = found[1] if found[1].isupper() else ""
        return _symbol_of_company(found[1], known) or normal_symbol(written)
    word = _symbol_word(name)
    if word.isupper() or word.upper() in known:
        return listed_symbol(word)
    return _symbol_of_company(word, known) or listed_symbol(word)


def _symbol_word(name: str) -> str:
    """A file's name without vendors' names, dates and words such as "daily"."""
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
