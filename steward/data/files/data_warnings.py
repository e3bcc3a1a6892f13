"""What is readable in a data folder, and would still make a result mislead."""

import re
from dataclasses import dataclass
from datetime import date

from steward.core.instruments import UNKNOWN_SECTOR
from steward.data.files.folder import DataFolder
from steward.market.exchanges import MarketSettings, listed_on

_SHORTEST_TREND_DAYS = 50
_INDEX = re.compile(r"\^.+|SPX|NDX|DJI|VIX")
_MARKET_ENDING = re.compile(r".+\.[A-Z]{1,3}")


@dataclass(frozen=True, slots=True)
class DataWarning:
    kind: str
    names: list[str]
    """The symbols or files that it concerns."""
    advice: str
    """Reads on from the names."""


def data_warnings(
    folder: DataFolder, market: MarketSettings, last: date | None = None
) -> list[DataWarning]:
    """For a run that ends on `last`, or else with the data."""
    daily, currency = folder.daily, market.conventions.currency
    symbols = [symbol for symbol in market.universe or daily if symbol in daily]
    last = min(last or date.max, max(bars.day(-1) for bars in daily.values()))
    found = (
        DataWarning(
            "not_read",
            [str(entry.relative_to(folder.path)) for entry in folder.unread()],
            "not read. Prices are CSV or Parquet files with a date, open, high, low and close.",
        ),
        DataWarning(
            "ends_early",
            [symbol for symbol in symbols if daily[symbol].day(-1) < last],
            f"prices end before {last}. A holding keeps its last price from then on, and cannot "
            "be sold. Update the file, or stop earlier with --to.",
        ),
        DataWarning(
            "short_history",
            [symbol for symbol in symbols if len(daily[symbol]) <= _SHORTEST_TREND_DAYS],
            f"too short a history. The rules see no trend before {_SHORTEST_TREND_DAYS} days; "
            "a year before the first day traded gives every indicator.",
        ),
        DataWarning(
            "index",
            list(filter(_INDEX.fullmatch, symbols)),
            "an index, which would be bought like a stock. Remove the file, or list the other "
            "symbols in market.universe.",
        ),
        DataWarning(
            "other_market",
            [s for s in symbols if _MARKET_ENDING.fullmatch(s) and listed_on(s) != market.exchange],
            f"listed elsewhere, but would trade in {currency} on {market.exchange}'s calendar.",
        ),
        DataWarning(
            "unknown_sector",
            [symbol for symbol in symbols if folder.instruments[symbol].sector == UNKNOWN_SECTOR],
            "no known sector, so they share one sector's cap. Give each its sector, and any "
            "leverage, in symbols.csv.",
        ),
        DataWarning(
            "no_benchmark",
            [] if market.benchmark_symbol in daily else [market.benchmark_symbol],
            "no prices for this benchmark, so the mean of your symbols stands in for it.",
        ),
    )
    return [warning for warning in found if warning.names]
