"""Evidence other than prices. Every item says when it became knowable, in UTC."""

from dataclasses import dataclass
from datetime import date, datetime

MACRO_SERIES = (
    "VIXCLS", "DGS2", "DGS10", "DFF", "BAMLH0A0HYM2", "CPIAUCSL", "CPILFESL", "PCEPI", "UNRATE",
)  # fmt: skip
MONTHLY_SERIES = frozenset({"CPIAUCSL", "CPILFESL", "PCEPI", "UNRATE"})
CASH_RATE_SERIES = "DTB3"
MOOD_SERIES = ("PUT_CALL", "FEAR_GREED")
"""Optional daily series that a user supplies as files."""


@dataclass(frozen=True, slots=True)
class Headline:
    known_at: datetime
    text: str
    source: str = ""
    symbols: tuple[str, ...] = ()
    url: str = ""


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
    """A 10-Q or 10-K."""

    symbol: str
    form: str
    accession: str
    known_at: datetime


@dataclass(frozen=True, slots=True)
class Excerpt:
    """One section of a filing as plain text, cut to a stated length."""

    title: str
    text: str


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
