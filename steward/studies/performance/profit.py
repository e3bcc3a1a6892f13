"""Profit and loss by month, sector and symbol: realised and unrealised, after costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from steward.core.decision import RiskInputs
from steward.core.instruments import UNKNOWN_SECTOR
from steward.journal.records import Step
from steward.statistics.performance import total_return
from steward.studies.attribution.books import FillGain, holding_gains
from steward.studies.journal_window import JournalWindow


@dataclass(frozen=True, slots=True)
class MonthProfit:
    month: str
    """Such as 2025-04."""
    days: int
    profit: float
    account_return: float | None
    with_interest: float | None
    benchmark_return: float | None
    exposure: float


@dataclass(frozen=True, slots=True)
class SymbolProfit:
    symbol: str
    sector: str
    profit: float


@dataclass(frozen=True, slots=True)
class ProfitAndLoss:
    """The months add up to the change in equity. So do the sectors or symbols, with `other`."""

    months: tuple[MonthProfit, ...]
    sectors: dict[str, float]
    symbols: tuple[SymbolProfit, ...]
    """Like the sectors, best first."""
    other: float


def profit_and_loss(window: JournalWindow, fills: Sequence[FillGain]) -> ProfitAndLoss:
    months, symbols = _months(window), _symbols(window, fills)
    sectors: dict[str, float] = defaultdict(float)
    for each in symbols:
        sectors[each.sector] += each.profit
    return ProfitAndLoss(
        months,
        dict(sorted(sectors.items(), key=lambda item: -item[1])),
        symbols,
        sum(month.profit for month in months) - sum(sectors.values()),
    )


def _months(window: JournalWindow) -> tuple[MonthProfit, ...]:
    own, market, exposures = window.returns(), window.benchmark_returns(), window.exposures()
    credited = own + window.interest()
    profits = np.array([day.equity - day.opening_equity for day in window.days])
    months: dict[str, list[int]] = defaultdict(list)
    for at, day in enumerate(window.days):
        months[f"{day.day:%Y-%m}"].append(at)
    return tuple(
        MonthProfit(
            month,
            len(days),
            float(profits[days].sum()),
            total_return(own[days]),
            total_return(credited[days]),
            total_return(market[days]),
            float(exposures[days].mean()),
        )
        for month, days in months.items()
    )


def _symbols(window: JournalWindow, fills: Sequence[FillGain]) -> tuple[SymbolProfit, ...]:
    snapshots = filter(None, (window.days[0].opening, *(day.closing for day in window.days)))
    sectors = {p.symbol: p.sector for snapshot in snapshots for p in snapshot.positions}
    held = np.sum([holding_gains(window, day) for day in window.days], axis=0)
    columns = window.matrix.columns
    profits = {s: float(held[columns[s]]) if s in columns else 0.0 for s in sectors}
    for each in fills:
        symbol = each.row.symbol
        profits[symbol] = profits.get(symbol, 0.0) + each.gain - each.cost
        if symbol not in sectors:
            sectors[symbol] = _sector_that_morning(window, symbol, each.row.day)
    found = (SymbolProfit(s, sectors[s] or UNKNOWN_SECTOR, profits[s]) for s in profits)
    return tuple(sorted(found, key=lambda each: (-each.profit, each.symbol)))


def _sector_that_morning(window: JournalWindow, symbol: str, day: date) -> str:
    """For a name that was never held at a close."""
    seen = window.journal.recorded_input(day, Step.MORNING, RiskInputs)
    return seen.book.instrument(symbol).sector if seen else UNKNOWN_SECTOR
