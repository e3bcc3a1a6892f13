"""A desk's inputs: all that it may know in the morning. They are recorded whole, for replay."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import ClassVar

from steward.core.instruments import Instrument
from steward.market.evidence import Financials, Headline, InsiderTrade, Ownership, Post
from steward.market.indicators import Indicators
from steward.market.macro_summary import MacroSummary
from steward.memory.layers import Memory


@dataclass(frozen=True, slots=True)
class EarningsNote:
    """The earnings analyst's reading of a recent filing."""

    symbol: str
    day: date
    score: float
    text: str


@dataclass(frozen=True, slots=True)
class Company:
    financials: Financials | None = None
    insider_trades: tuple[InsiderTrade, ...] = ()
    ownership: tuple[Ownership, ...] = ()
    split_since_filing: float = 1.0
    """Today's shares for each one in `financials`."""


@dataclass(frozen=True, slots=True)
class FactorScores:
    """A user's factor scores as they stood some sessions before the last close."""

    sessions_ago: int
    scores: dict[str, float]


@dataclass(frozen=True, slots=True)
class Evidence:
    """Prices run through the previous close; everything else was knowable at `as_of`."""

    day: date
    as_of: datetime
    benchmark: str
    instruments: dict[str, Instrument]
    charts: dict[str, Indicators]
    shortlist: tuple[str, ...]
    """The holdings, then the names that the screen found most worth a look, best first."""
    headlines: tuple[Headline, ...] = ()
    """Since the previous morning, newest first."""
    posts: tuple[Post, ...] = ()
    macro: tuple[MacroSummary, ...] = ()
    earnings: tuple[EarningsNote, ...] = ()
    companies: dict[str, Company] = field(default_factory=dict)
    """For the shortlist."""
    clusters: tuple[tuple[str, ...], ...] = ()
    """Symbols whose prices move together."""
    factor: tuple[FactorScores, ...] | None = None
    """None where the user supplies no scores."""

    def reading(self, series: str) -> MacroSummary | None:
        """None where the series is missing or stale."""
        return next((r for r in self.macro if r.series == series and not r.stale), None)


@dataclass(frozen=True, slots=True)
class PortfolioPosition:
    symbol: str
    sector: str
    weight: float
    price: float | None
    gain: float | None
    """Since entry, as a fraction."""
    stop: float | None


@dataclass(frozen=True, slots=True)
class Mandate:
    """A copy of the limits that agents plan around. Changing it would change nothing."""

    max_name_weight: float
    max_sector_weight: float
    max_net_exposure: float
    exits_need_trigger: bool


@dataclass(frozen=True, slots=True)
class Portfolio:
    mandate: Mandate
    invested: float = 0.0
    return_today: float | None = None
    positions: tuple[PortfolioPosition, ...] = ()

    def weight(self, symbol: str) -> float:
        return next((p.weight for p in self.positions if p.symbol == symbol), 0.0)


@dataclass(frozen=True, slots=True)
class DeskInputs:
    journal_key: ClassVar[str] = "Case"

    evidence: Evidence
    portfolio: Portfolio
    memory: Memory = field(default_factory=Memory)
    ratings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The technical analyst's own earlier ratings."""
    narrative: str = ""
    """The news analyst's own running narrative."""
