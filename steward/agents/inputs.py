"""A desk's inputs: all that it may know in the morning. They are recorded whole, for replay."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import ClassVar

from steward.agents.brief_text import optional
from steward.core.instruments import Instrument
from steward.market.evidence import (
    AnnualStatement,
    EarningsSchedule,
    Excerpt,
    Financials,
    Headline,
    InsiderTrade,
    Ownership,
    Post,
)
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
class LatestFiling:
    form: str
    filed_on: date
    excerpts: tuple[Excerpt, ...] | None = optional()
    """Gathered only for a desk that reads them, since they are large."""


@dataclass(frozen=True, slots=True)
class Company:
    financials: Financials | None = None
    insider_trades: tuple[InsiderTrade, ...] = ()
    ownership: tuple[Ownership, ...] = ()
    split_since_filing: float = 1.0
    """Today's shares for each one in `financials`."""
    annual_statements: tuple[AnnualStatement, ...] = ()
    latest_filing: LatestFiling | None = None


@dataclass(frozen=True, slots=True)
class FactorScores:
    """A user's factor scores as they stood some sessions before the last close."""

    sessions_ago: int
    scores: dict[str, float]


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the market showed on one morning, for the whole universe.

    Charts run through the previous close; everything else was knowable at `as_of`. Only
    `shortlist` and `earnings` depend on the account, and `cut_for_account` sets them.
    """

    reuses_json: ClassVar[bool] = True

    day: date
    as_of: datetime
    benchmark: str
    instruments: dict[str, Instrument]
    charts: dict[str, Indicators]
    shortlist: tuple[str, ...] = ()
    """The holdings, then the names that the screen found most worth a look, best first."""
    headlines: tuple[Headline, ...] = ()
    """Since the previous morning, newest first."""
    posts: tuple[Post, ...] = ()
    macro: tuple[MacroSummary, ...] = ()
    earnings: tuple[EarningsNote, ...] = ()
    companies: dict[str, Company] = field(default_factory=dict)
    """Records of 1.0.0 hold only the shortlist's."""
    clusters: tuple[tuple[str, ...], ...] = ()
    """The universe in groups, as 1.0.0 recorded it. Read only where `correlated` is None."""
    factor: tuple[FactorScores, ...] | None = None
    """None where the user supplies no scores."""
    correlated: dict[str, tuple[str, ...]] | None = None
    """For each symbol, those after it in the alphabet whose prices move with it."""
    prices: dict[str, float] | None = None
    """At `as_of`, for the symbols with a sane, fresh quote. None in records of 1.0.0."""
    non_members: tuple[str, ...] = ()
    """Outside a point-in-time universe today: they can be held and sold, but not bought."""
    weekly_closes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Every fifth close of the last quarter, ending with the last."""
    earnings_dates: dict[str, EarningsSchedule] = field(default_factory=dict)

    def about(self, symbol: str) -> tuple[date, str, str]:
        """The day, the symbol and its name, with which a brief about one symbol begins."""
        return self.day, symbol, self.instruments[symbol].name

    def price_now(self, symbol: str) -> float | None:
        return (self.prices or {}).get(symbol)

    def latest_price(self, symbol: str) -> float:
        """The price now, or else the last close."""
        return self.price_now(symbol) or self.charts[symbol].close

    def gap(self, symbol: str) -> float | None:
        """The move from the previous close to the price now."""
        price, chart = self.price_now(symbol), self.charts.get(symbol)
        return round(price / chart.close - 1, 4) if price and chart else None

    def reading(self, series: str) -> MacroSummary | None:
        """None where the series is missing or stale."""
        return next((r for r in self.macro if r.series == series and not r.stale), None)

    def level(self, series: str) -> float | None:
        return reading.value if (reading := self.reading(series)) else None


@dataclass(frozen=True, slots=True)
class ReviewEvidence:
    """What the market showed at a review, for the whole universe."""

    journal_key: ClassVar[str] = "ReviewEvidence"

    as_of: datetime
    prices: dict[str, float]
    headlines: tuple[Headline, ...]
    """Those since the last close that name a symbol."""
    earnings_dates: dict[str, EarningsSchedule] = field(default_factory=dict)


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
    risk_per_position: float | None = optional(
        "the share of equity that a position may lose at its stop."
    )
    stop_atr: float | None = optional("the default stop, in average daily ranges under the price.")
    earnings_blackout_days: int | None = optional(
        "a purchase is refused this many sessions or fewer before a report."
    )


@dataclass(frozen=True, slots=True)
class StopOut:
    symbol: str
    sessions_ago: int
    may_buy: bool


@dataclass(frozen=True, slots=True)
class Portfolio:
    mandate: Mandate
    invested: float = 0.0
    return_today: float | None = None
    positions: tuple[PortfolioPosition, ...] = ()
    stop_outs: tuple[StopOut, ...] | None = optional("names that a stop has sold lately.")

    def stop_out(self, symbol: str) -> StopOut | None:
        return next((each for each in self.stop_outs or () if each.symbol == symbol), None)

    def position(self, symbol: str) -> PortfolioPosition | None:
        return next((each for each in self.positions if each.symbol == symbol), None)

    def weight(self, symbol: str) -> float:
        return held.weight if (held := self.position(symbol)) else 0.0


@dataclass(frozen=True, slots=True)
class DeskInputs:
    journal_key: ClassVar[str] = "Case"
    reuses_json: ClassVar[bool] = True

    evidence: Evidence
    portfolio: Portfolio
    memory: Memory = field(default_factory=Memory)
    ratings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The technical analyst's own earlier ratings."""
    narrative: str = ""
    """The news analyst's own running narrative."""
