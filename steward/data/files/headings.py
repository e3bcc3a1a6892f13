"""Finds a table's line of headings and the column of each field, by vendors' names for them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from steward.data.files.cells import split_row

PRICES = ("open", "high", "low", "close")
SYMBOL_HEADINGS = (
    "symbol", "ticker", "instrument", "tickersymbol", "code", "tscode", "stock", "股票代码",
    "证券代码", "代码",
)  # fmt: skip

# The preferred heading comes first. Other languages: German, French, Spanish, Italian, Polish and
# Chinese. The two longest are Yahoo's web page, whose tooltips are copied with its headings.
_SPELLINGS = {
    "date": """
        datetime date timestamp time tradedate day dates datum fecha data 日期 交易日期
        dateutc timeutc datetimeutc timestamputc t""",
    "time": "time",
    "symbol": " ".join(SYMBOL_HEADINGS),
    "open": """
        open openprice o pxopen eröffnung erster ouverture ouv apertura otwarcie 开盘 开盘价
        openprc adjopen""",
    "high": """
        high highprice h pxhigh hoch plushaut haut máximo massimo najwyzszy 最高 最高价 askhi
        adjhigh""",
    "low": """
        low lowprice l pxlow tief plusbas bas mínimo minimo najnizszy 最低 最低价 bidlo adjlow""",
    "close": """
        close closelast closeprice closingprice last latest price c pxlast schluss schlusskurs
        zuletzt clôture clot dernier cierre último chiusura ultimo zamkniecie 收盘 收盘价 prc
        closeclosepriceadjustedforsplits""",
    "adjusted": """
        adjclose adjustedclose closeadj closeadjusted adjusted
        adjcloseadjustedclosepriceadjustedforsplitsanddividendandorcapitalgaindistributions""",
    "volume": "volume vol v pxvolume stuecke stücke volumen wolumen 成交量 adjvolume",
    "split": "split splits splitcoefficient splitfactor splitratio stocksplits",
    "dividend": "dividend dividends dividendamount divcash exdividend",
    "previous_close": "preclose prevclose previousclose 前收盘 前收盘价 昨收 昨收价",
}
PRICE_FIELDS = {field: spellings.split() for field, spellings in _SPELLINGS.items()}
_DELIMITERS = ",;\t|"
_DATE = re.compile(r"(\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?|(19|20)\d\d[01]\d[0-3]\d)([ T].{,40})?")

Fields = Mapping[str, Sequence[str]]
"""Each field's possible headings, the preferred first, as `heading_key` spells them."""


@lru_cache(maxsize=1024)
def heading_key(heading: str) -> str:
    """Lower-case letters and digits, without a unit or a number: "4. Close (USD)" is "close"."""
    text = unicodedata.normalize("NFKC", heading[:100]).casefold().replace("%", "percent")
    return re.sub(r"^\d+\. |[(\[](?![^)\]]*(adj|utc|percent))[^)\]]*[)\]]|[\W_]", "", text)


def find_fields(headings: Sequence[str], fields: Fields) -> dict[str, int]:
    keys = [heading_key(heading) for heading in headings]
    found = {}
    for field, spellings in fields.items():
        if columns := [keys.index(key) for key in spellings if key in keys]:
            found[field] = columns[0]
    return found


def find_header(lines: Sequence[str], known: set[str]) -> tuple[int, str, tuple[str, ...]] | None:
    """The index of the first line of data, the delimiter and the headings.

    The headings are the line with the most `known` ones. With none, they are the line above the
    first row that holds a date, and empty if no such line fits.
    """
    best, found, dated = (0, 0), None, None
    for at, line in enumerate(lines):
        if best[0] > 1 and line[:1].isdigit():
            continue
        for delimiter in sorted(filter(line.__contains__, _DELIMITERS), key=line.count) or [","]:
            cells = split_row(line, delimiter)
            named = len(known.intersection(filter(None, map(heading_key, cells))))
            if named < 3 and len(cells) > 1 and any(map(_DATE.fullmatch, cells)):
                # A row of data, in which the symbol C or a word of a headline is no heading.
                dated = (at, delimiter, len(cells)) if not dated or dated[0] == at else dated
            elif named and (named, len(cells)) > best:
                best, found = (named, len(cells)), (at + 1, delimiter, cells)
    if found or not dated:
        return found
    at, delimiter, width = dated
    above = split_row(lines[at - 1], delimiter) if at else ()
    return at, delimiter, above if len(above) == width else ("",) * width
