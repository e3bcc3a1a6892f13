"""Reads the sources into the evidence of one morning. Nothing later than `as_of` gets in."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import Company, Evidence, LatestFiling
from steward.agents.roles.analysts import INSIDER_DAYS
from steward.core.corporate_actions import ActionKind
from steward.core.prices import positive
from steward.data.headlines import distinct_headlines
from steward.day.factor_file import factor_scores
from steward.day.settings import DaySettings
from steward.day.source_health import SourceHealthLog
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.evidence import (
    MACRO_SERIES,
    MOOD_SERIES,
    EarningsDate,
    EarningsSchedule,
    Headline,
    Post,
    ReportTiming,
)
from steward.market.indicators import LOOKBACK, compute_charts, correlated_pairs, weekly_closes
from steward.market.macro_summary import OBSERVATIONS, MacroSummary, summarize_series
from steward.market.sources import NewsSource, QuoteSource, Sources, latest_filing, split_ratios

_MOST_HEADLINES = 1000
_MOST_POSTS_A_SYMBOL = 100
_EXCERPT_CHARS = 4_000
# Prices count as unhealthy once this share of the symbols that traded lately lack the last bar.
_MOST_LACKING = 0.1
_TRADED_LATELY = timedelta(days=14)
# Companies report at least twice a year, so a later date is not the next one.
_FURTHEST = timedelta(days=200)


class _History(NamedTuple):
    """Bars as traded, and what happens to the shares at the next open."""

    bars: Bars
    split: float
    spun_off: float = 0.0
    """The part of the price that a spin-off took."""

    def adjusted(self) -> Bars:
        return self.bars.adjusted(self.split, self.spun_off)


@dataclass(frozen=True, slots=True)
class SourceReader:
    """Asks the sources what was known at `as_of`, and notes in `log` how each answered."""

    sources: Sources
    calendar: Calendar
    settings: DaySettings
    as_of: datetime
    log: SourceHealthLog
    quotes: QuoteSource | None = None

    @property
    def day(self) -> date:
        return self.calendar.day_of(self.as_of)

    def evidence(self, companies_of: Collection[str] | None = None) -> Evidence:
        """The same for any account. Companies are read for the universe, or for `companies_of`.

        It holds no prices now: the caller adds them last, so that they are fresh.
        """
        sources, calendar, settings, day = self.sources, self.calendar, self.settings, self.day
        benchmark = settings.market.benchmark_symbol
        since = calendar.session_before(day).open + timedelta(minutes=settings.morning_minutes)
        traded = self._as_traded([*sources.instruments, benchmark])
        bars = {symbol: history.adjusted() for symbol, history in traded.items()}
        charts = compute_charts(bars)
        in_universe = {symbol: c for symbol, c in charts.items() if symbol in sources.instruments}
        wanted = [s for s in in_universe if companies_of is None or s in companies_of]
        companies = self.companies(wanted)
        return Evidence(
            day,
            self.as_of,
            benchmark,
            sources.instruments,
            charts,
            headlines=self.news(since),
            posts=self._posts(since),
            macro=self._macro(),
            companies={
                s: _with_splits(company, traded[s].bars, traded[s].split, calendar)
                for s, company in companies.items()
            },
            factor=factor_scores(settings.desks.factor_file, day, in_universe, calendar, self.log),
            correlated=correlated_pairs(bars),
            non_members=sources.membership.non_members(sources.instruments, day)
            if sources.membership
            else (),
            prices={},
            weekly_closes=weekly_closes(bars),
            earnings_dates=self.earnings_schedules(),
        )

    def adjusted_bars(self, symbols: Sequence[str]) -> dict[str, Bars]:
        """History through the previous close, in the terms of today's prices."""
        return {symbol: history.adjusted() for symbol, history in self._as_traded(symbols).items()}

    def _as_traded(self, symbols: Sequence[str]) -> dict[str, _History]:
        """Through the previous close.

        A symbol whose bars end earlier is left out: an old chart must not pass for a current one.
        """
        source, symbols = self.sources.bars, list(dict.fromkeys(symbols))
        previous = self.calendar.session_before(self.day).day
        bars = self.log.ask("prices", lambda: source.bars(symbols, previous, LOOKBACK)) or {}
        actions = self.log.ask("splits", lambda: source.corporate_actions(symbols, self.day)) or []
        splits = split_ratios(actions)
        current = {
            symbol: _History(series, splits.get(symbol, 1.0))
            for symbol, series in sorted(bars.items())
            if len(series) and series.day(-1) == previous
        }
        note_missing_bars(bars, previous, self.log)
        spun = {a.symbol for a in actions if a.kind is ActionKind.SPIN_OFF and a.symbol in current}
        if parents := {symbol: current.pop(symbol) for symbol in sorted(spun)}:
            current |= self._after_spin_off(parents)
        return dict(sorted(current.items()))

    def _after_spin_off(self, parents: dict[str, _History]) -> dict[str, _History]:
        """Only a fresh trade on the ex-date tells what was spun off. One with none is left out.

        With no source of quotes, the history stays in the terms of its last close.
        """
        if (quotes := self.quotes) is None:
            return {symbol: _History(history.bars, 1.0) for symbol, history in parents.items()}
        quoted = self.log.ask("spin-offs", lambda: quotes.quotes(list(parents))) or {}
        fresh_since = self.as_of - timedelta(seconds=self.settings.limits.max_price_age_seconds)
        session, restated = self.calendar.session(self.day), {}
        for symbol, (bars, split, _) in parents.items():
            quote = quoted.get(symbol)
            price, at = (positive(quote.last), quote.traded_at) if quote else (None, None)
            if price and at and session and at >= max(session.open, fresh_since):
                drop = 1 - price * split / bars.close.item(-1)
                restated[symbol] = _History(bars, split, max(0.0, drop))
            else:
                self.log.note("spin-offs", f"{symbol} has no fresh trade since its spin-off")
        return restated

    def news(self, since: datetime) -> tuple[Headline, ...]:
        def read(source: NewsSource) -> list[Headline]:
            question = partial(source.headlines, since, self.as_of)
            return self.log.ask(f"news: {source.name}", question) or []

        if len(feeds := self.sources.news) > 1:
            with ThreadPoolExecutor(min(len(feeds), 16)) as threads:
                batches = list(threads.map(read, feeds))
        else:
            batches = [read(source) for source in feeds]
        found = (headline for batch in batches for headline in batch)
        return tuple(distinct_headlines(found, self.sources.instruments)[:_MOST_HEADLINES])

    def _posts(self, since: datetime) -> tuple[Post, ...]:
        """The newest about each symbol, so that a much discussed name crowds out no other."""
        posts: list[Post] = []
        for source in self.sources.social:
            question = partial(source.posts, since, self.as_of)
            posts += self.log.ask(f"social: {source.name}", question) or []
        kept, seen = [], Counter[str]()
        for post in sorted(posts, key=lambda post: post.known_at, reverse=True):
            named = [symbol for symbol in post.symbols if symbol in self.sources.instruments]
            if any(seen[symbol] < _MOST_POSTS_A_SYMBOL for symbol in named):
                kept.append(post)
                seen.update(named)
        return tuple(kept)

    def _macro(self) -> tuple[MacroSummary, ...]:
        if (macro := self.sources.macro) is None:
            return ()
        names = (*MACRO_SERIES, *MOOD_SERIES)
        series = self.log.ask_each(
            "macro", names, lambda name: macro.series(name, self.as_of, OBSERVATIONS)
        )
        summaries = (summarize_series(name, values, self.day) for name, values in series.items())
        return tuple(filter(None, summaries))

    def earnings_schedules(self) -> dict[str, EarningsSchedule]:
        """Each company's schedule as it stands then. Symbols with no known date are left out."""
        if (source := self.sources.earnings_calendar) is None:
            return {}
        calendar, today = self.calendar, self.day
        previous = calendar.session_before(today).day

        def is_out(report: EarningsDate) -> bool:
            this_morning = report.day == today and report.timing is ReportTiming.BEFORE_OPEN
            return report.day < today or this_morning

        def schedule(dates: list[EarningsDate]) -> EarningsSchedule:
            coming = next((r for r in dates if not is_out(r) and r.day <= today + _FURTHEST), None)
            away = len(calendar.sessions(today + timedelta(1), coming.day)) if coming else None
            just_reported = any(is_out(r) and not r.estimated for r in dates)
            return EarningsSchedule(coming, away, just_reported)

        stocks = [s for s, about in self.sources.instruments.items() if not about.is_fund]
        known = self.log.ask_each(
            "earnings dates", stocks, lambda s: source.report_dates(s, previous, self.as_of)
        )
        return {symbol: schedule(dates) for symbol, dates in known.items() if dates}

    def companies(self, symbols: Collection[str]) -> dict[str, Company]:
        if (source := self.sources.companies) is None:
            return {}
        as_of = self.as_of

        def last_filed(symbol: str) -> LatestFiling | None:
            if (filing := latest_filing(source, symbol, as_of)) is None:
                return None
            excerpts = None
            if desk_of(self.settings.desk).reads_excerpts:
                excerpts = self.log.ask("filings", lambda: source.excerpts(filing, _EXCERPT_CHARS))
            day = self.calendar.day_of(filing.known_at)
            return LatestFiling(filing.form, day, tuple(excerpts) if excerpts else None)

        def company(symbol: str) -> Company:
            return Company(
                source.financials(symbol, as_of),
                tuple(source.insider_trades(symbol, as_of - timedelta(INSIDER_DAYS), as_of)),
                tuple(source.ownership(symbol, as_of)),
                annual_statements=tuple(source.annual_statements(symbol, as_of)),
                latest_filing=last_filed(symbol),
            )

        stocks = [symbol for symbol in symbols if not self.sources.instruments[symbol].is_fund]
        return self.log.ask_each("company facts", stocks, company)


def note_missing_bars(bars: Mapping[str, Bars], day: date, health_log: SourceHealthLog) -> None:
    """A symbol whose bars ended long ago is taken as delisted, and does not count."""
    last = {symbol: series.day(-1) for symbol, series in bars.items() if len(series)}
    trading = [symbol for symbol in sorted(last) if day - last[symbol] <= _TRADED_LATELY]
    lacking = [symbol for symbol in trading if last[symbol] < day]
    if len(lacking) == len(trading):
        health_log.note("prices", f"no symbol has a bar for {day}")
    elif len(lacking) > _MOST_LACKING * len(trading):
        some = ", ".join(lacking[:5]) + ", …" * (len(lacking) > 5)
        health_log.note("prices", f"{len(lacking)} of {len(trading)} symbols lack {day}: {some}")


def _with_splits(company: Company, bars: Bars, split_today: float, calendar: Calendar) -> Company:
    """A split after the filing leaves its figures per share in other shares than the price."""
    if company.financials is None:
        return company
    filed = len(bars.through(calendar.day_of(company.financials.known_at), len(bars)))
    return replace(company, split_since_filing=float(bars.split[filed:].prod()) * split_today)
