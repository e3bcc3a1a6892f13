"""Evidence other than prices. Every item says when it became knowable, in UTC."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

MACRO_SERIES = (
    "VIXCLS", "DGS2", "DGS10", "DFF", "BAMLH0A0HYM2", "CPIAUCSL", "CPILFESL", "PCEPI", "UNRATE",
)  # fmt: skip
MONTHLY_SERIES = frozenset({"CPIAUCSL", "CPILFESL", "PCEPI", "UNRATE"})
CASH_RATE_SERIES = "DTB3"
MOOD_SERIES = ("PUT_CALL", "FEAR_GREED")
"""Optional daily series that a user supplies as files."""
RELEASE_FORM = "8-K"
"""Only those with item 2.02 are read, which announce results."""
EXTRACT_CHARS = 24_000
"""The most that the excerpts of one filing hold together, unless less is asked for."""
OUTLOOK = "Outlook"
"""The title of the excerpt that holds guidance and expectations."""


@dataclass(frozen=True, slots=True)
class Headline:
    known_at: datetime
    text: str
    source: str = ""
    symbols: tuple[str, ...] = ()
    url: str = ""
    outlets: tuple[str, ...] = ()
    """Those that ran these words, once duplicates are merged. Empty in records of 1.0.0."""


@dataclass(frozen=True, slots=True)
class Post:
    """A message on social media."""

    known_at: datetime
    text: str
    symbols: tuple[str, ...] = ()
    account_age_days: int | None = None


@dataclass(frozen=True, slots=True)
class Observation:
    """One value of a series. `period` is what it measures, not when it was published."""

    period: date
    value: float
    known_at: datetime


@dataclass(frozen=True, slots=True)
class Filing:
    """A 10-Q, a 10-K or an earnings release."""

    symbol: str
    form: str
    accession: str
    known_at: datetime


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Passages of a filing on one subject, as plain text."""

    title: str
    text: str = field(metadata={"characters": EXTRACT_CHARS})


@dataclass(frozen=True, slots=True)
class AnnualStatement:
    """One fiscal year, as last restated. Money is in dollars; None means not reported."""

    year_end: date
    revenue: float | None = None
    operating_income: float | None = None
    net_income: float | None = None
    free_cash_flow: float | None = None
    eps: float | None = None
    """Diluted, in the shares of the latest filing."""
    equity: float | None = None
    debt: float | None = None
    cash: float | None = None


@dataclass(frozen=True, slots=True)
class Financials:
    """A company's statements as last filed. Money is in dollars; None means not reported.

    Figures named `quarter_` cover the latest fiscal quarter, those named `year_` the twelve months
    to `period_end`. Growth compares with the same span a year earlier.
    """

    period_end: date
    known_at: datetime
    quarter_revenue: float | None = None
    quarter_revenue_growth: float | None = None
    quarter_net_income: float | None = None
    quarter_net_income_growth: float | None = None
    quarter_eps: float | None = None
    year_revenue: float | None = None
    year_revenue_growth: float | None = None
    year_operating_income: float | None = None
    year_net_income: float | None = None
    year_net_income_growth: float | None = None
    year_free_cash_flow: float | None = None
    year_eps: float | None = None
    equity: float | None = None
    debt: float | None = None
    cash: float | None = None
    shares_outstanding: float | None = None


class ReportTiming(StrEnum):
    BEFORE_OPEN = "before the open"
    AFTER_CLOSE = "after the close"


@dataclass(frozen=True, slots=True)
class EarningsDate:
    day: date
    timing: ReportTiming | None = None
    estimated: bool = False
    """The company has not confirmed it."""


@dataclass(frozen=True, slots=True)
class EarningsSchedule:
    """Where a company stands between its reports, on one day."""

    next: EarningsDate | None
    sessions_away: int | None
    """0 is today."""
    just_reported: bool
    """On the previous session or since."""


@dataclass(frozen=True, slots=True)
class InsiderTrade:
    """An open-market trade reported on Form 4. Grants, gifts and tax withholding are not trades."""

    symbol: str
    known_at: datetime
    traded_on: date
    shares: float
    """Negative for a sale."""
    price: float
    role: str = ""
    planned: bool = False
    """Made under a Rule 10b5-1 plan."""


@dataclass(frozen=True, slots=True)
class Ownership:
    """Shares that institutions reported on Form 13F for one quarter."""

    symbol: str
    period: date
    known_at: datetime
    shares: float
