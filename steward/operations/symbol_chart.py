"""Half a year of one symbol's prices, with its entries, stops and exits."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

from steward.core.orders import Cause, Side
from steward.journal.database import Between, Journal
from steward.journal.prices import recorded_bars
from steward.journal.tables import CloseRow, FillRow
from steward.operations.day_log import provenance_of
from steward.render import charts
from steward.render.blocks import Chart

SPAN = timedelta(days=183)


@dataclass(frozen=True, slots=True)
class Close:
    date: date
    price: float
    stop: float | None


@dataclass(frozen=True, slots=True)
class ChartTrade:
    """The fills of one day, side and cause, at their mean price."""

    date: date
    side: Side
    cause: Cause
    shares: int
    price: float
    estimated: bool = False


@dataclass(frozen=True, slots=True)
class SymbolPrices:
    """Prices are restated for later splits in the window. Shares are as they were traded."""

    symbol: str
    evidence: str
    currency: str
    closes: list[Close]
    trades: list[ChartTrade]


def prices(journal: Journal, symbol: str, last: date) -> SymbolPrices:
    first = last - SPAN
    with journal.batch():
        provenance, bars = provenance_of(journal), recorded_bars(journal, first, last).get(symbol)
        books = journal.rows(CloseRow, day=Between(first, last))
        fills = journal.rows(FillRow, symbol=symbol, day=Between(first, last))
    days = {bars.day(row): bars.bar(row) for row in range(len(bars))} if bars else {}
    splits = {day: bar.split for day, bar in days.items() if bar.split != 1}
    stops = {
        book.day: float(position.stop_price)
        for book in books
        for position in book.snapshot.positions
        if position.symbol == symbol and position.stop_price
    }

    def restated(price: float, day: date) -> float:
        return price / math.prod(ratio for on, ratio in splits.items() if on > day)

    closes = [
        Close(day, restated(bar.close, day), restated(stops[day], day) if day in stops else None)
        for day, bar in days.items()
    ]
    totals: dict[tuple[date, Side, Cause, bool], tuple[int, float]] = {}
    for row in fills:
        fill, key = row.fill, (row.day, row.fill.side, row.fill.cause, row.fill.estimated)
        shares, value = totals.get(key, (0, 0.0))
        totals[key] = shares + fill.shares, value + fill.shares * float(fill.price)
    trades = [
        ChartTrade(day, side, cause, shares, restated(value / shares, day), estimated)
        for (day, side, cause, estimated), (shares, value) in sorted(totals.items())
    ]
    return SymbolPrices(symbol, provenance.label, provenance.currency, closes, trades)


def chart(found: SymbolPrices) -> Chart:
    days = [close.date for close in found.closes]
    closes, stops = [c.price for c in found.closes], [c.stop for c in found.closes]
    figure = charts.lines(days, {"Close": closes, "Stop": stops}, ",.2f")
    # A stop that stood for one night is a single point, which a line alone would not show.
    figure.data[1].update(
        mode="lines+markers", line_shape="hv", marker={"symbol": "line-ew-open", "size": 5}
    )
    figure.data[1].showlegend = any(stops)
    # A write-off, at 0, would flatten the rest of the chart.
    sales = [trade for trade in found.trades if trade.side is Side.SELL and trade.price]
    marks = (
        ("Bought", "triangle-up", "#2a9d78", [t for t in found.trades if t.side is Side.BUY]),
        ("Sold", "triangle-down", "#a569c9", [t for t in sales if t.cause is not Cause.STOP]),
        ("Stopped out", "x", "#d1566b", [t for t in sales if t.cause is Cause.STOP]),
    )
    for name, shape, colour, trades in marks:
        figure.add_scatter(
            x=[str(trade.date) for trade in trades],
            y=[trade.price for trade in trades],
            customdata=[f"{t.shares:,} by {t.cause}{', estimated' * t.estimated}" for t in trades],
            hovertemplate="%{customdata} at %{y}",
            name=name,
            mode="markers",
            marker={"symbol": shape, "size": 11, "color": colour},
            zorder=1,
        )
    return Chart(f"{found.symbol} in {found.currency}", figure, found.evidence)
