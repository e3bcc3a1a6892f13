"""Where evidence comes from: a data folder in a simulation, the services in the daemon.

Every method answers as of a moment and returns nothing that was not knowable by then. A source
that cannot answer raises `SourceDown`; one with nothing to say returns nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Protocol

from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.instruments import Instrument
from steward.core.prices import Quote
from steward.market.bars import Bars, actions_in
from steward.market.evidence import (
    EXTRACT_CHARS,
    AnnualStatement,
    EarningsDate,
    Excerpt,
    Filing,
    Financials,
    Headline,
    InsiderTrade,
    Observation,
    Ownership,
    Post,
)
from steward.market.listings import Membership

STEP_ALLOWANCE = timedelta(minutes=10)
"""A step fixes its moment, then fetches. What it finds this soon after counts as known by then."""


class BarSource(Protocol):
    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        """Up to `count` finished daily bars each, as traded. Symbols with none are left out."""
        ...

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        """Those of any kind that take effect at that day's open."""
        ...


class BarsInMemory:
    """A `BarSource` over histories that are already read."""

    def __init__(self, daily: dict[str, Bars]) -> None:
        self.daily = daily

    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        found = ((s, self.daily[s].through(through, count)) for s in symbols if s in self.daily)
        return {symbol: bars for symbol, bars in found if len(bars)}

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        return actions_in(self.daily, symbols, day)


def split_ratios(actions: Iterable[CorporateAction]) -> dict[str, float]:
    """New shares for each old one, for the symbols that split."""
    ratios: dict[str, float] = {}
    for action in actions:
        if action.kind is ActionKind.SPLIT:
            ratios[action.symbol] = ratios.get(action.symbol, 1.0) * action.ratio
    return ratios


class QuoteSource(Protocol):
    def quotes(self, symbols: Sequence[str]) -> dict[str, Quote]:
        """The latest quote and trade. Symbols with neither are left out."""
        ...


class NewsSource(Protocol):
    @property
    def name(self) -> str: ...

    def headlines(self, since: datetime, until: datetime) -> list[Headline]:
        """Those that became known after `since` and by `until`."""
        ...


class SocialSource(Protocol):
    @property
    def name(self) -> str: ...

    def posts(self, since: datetime, until: datetime) -> list[Post]: ...


class MacroSource(Protocol):
    def series(self, series_id: str, as_of: datetime, count: int) -> list[Observation]:
        """The last `count` values as they were known then, oldest first."""
        ...


class CompanySource(Protocol):
    """Filings and what derives from them. A fund or a foreign issuer simply has none."""

    def filings(self, symbol: str, since: datetime, until: datetime) -> list[Filing]:
        """10-Qs, 10-Ks and earnings releases, oldest first."""
        ...

    def excerpts(self, filing: Filing, chars: int = EXTRACT_CHARS) -> list[Excerpt]:
        """Its most informative passages, in at most `chars` characters together."""
        ...

    def annual_statements(self, symbol: str, as_of: datetime) -> list[AnnualStatement]:
        """Up to four fiscal years, oldest first."""
        ...

    def financials(self, symbol: str, as_of: datetime) -> Financials | None: ...

    def insider_trades(
        self, symbol: str, since: datetime, until: datetime
    ) -> list[InsiderTrade]: ...

    def ownership(self, symbol: str, as_of: datetime) -> list[Ownership]:
        """The last two quarters known, oldest first."""
        ...


def latest_filing(companies: CompanySource, symbol: str, as_of: datetime) -> Filing | None:
    """The last report or earnings release, unless the company has missed a quarter since."""
    found = companies.filings(symbol, as_of - timedelta(days=150), as_of)
    return found[-1] if found else None


class EarningsCalendar(Protocol):
    def report_dates(self, symbol: str, since: date, as_of: datetime) -> list[EarningsDate]:
        """Those on `since` or later that were known at `as_of`, earliest first."""
        ...


@dataclass(frozen=True, slots=True)
class Sources:
    """Everything that a trading day reads. A source that is not set up is None or absent."""

    instruments: dict[str, Instrument]
    bars: BarSource
    news: Sequence[NewsSource] = ()
    social: Sequence[SocialSource] = ()
    macro: MacroSource | None = None
    companies: CompanySource | None = None
    membership: Membership | None = None
    """With it, a name can be bought only while it is a member."""
    earnings_calendar: EarningsCalendar | None = None
