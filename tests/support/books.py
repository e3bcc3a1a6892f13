"""A plain account for tests of the core: 100,000 in cash, and every price at 100."""

from steward.core.book import Book
from steward.core.instruments import Instrument
from steward.core.limits import Limits
from steward.core.plan import BarStats
from steward.core.prices import Price

LIMITS = Limits()
UNIVERSE = {
    instrument.symbol: instrument
    for instrument in (
        *(Instrument(symbol, sector="tech") for symbol in ("AAA", "BBB", "CCC")),
        *(Instrument(symbol) for symbol in ("UUU", "VVV", "WWW")),
        Instrument("OIL", sector="energy"),
        Instrument("LOT", sector="asia", lot=100),
        Instrument("INV", sector="hedge", leverage=-1),
        Instrument("BEAR", sector="hedge", leverage=-3),
    )
}


def book(shares=None, **changes):
    shares = shares or {}
    fields = {
        "cash": 100_000.0 - 100 * sum(shares.values()),
        "equity": 100_000.0,
        "previous_equity": 100_000.0,
        "instruments": UNIVERSE,
        "prices": dict.fromkeys(UNIVERSE, Price(100, 100)),
        "shares": shares,
        "marks": dict.fromkeys(shares, 100.0),
        "stops": dict.fromkeys(shares, 90.0),
        "sellable": shares,
    }
    return Book(**fields | changes)


def history(atr=2.0):
    """With an ATR of 2 the default stop is 96, and the risk budget allows 125 shares."""
    return dict.fromkeys(UNIVERSE, BarStats(100, atr, 1_000_000))


def reasons(plan):
    return [adjustment.reason.value for adjustment in plan.adjustments]


def resulting(plan):
    return {trade.symbol: trade.shares for trade in plan.trades}
