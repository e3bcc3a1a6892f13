"""Reads the sources into the evidence of one morning. Nothing later than `as_of` gets in."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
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


def gather(
    sources: Sources,
    calendar: Calendar,
    as_of: datetime,
    settings: DaySettings,
    health_log: SourceHealthLog,
    quotes: QuoteSource | None = None,
    companies_of: Collection[str] | None = None,
) -> Evidence:
    """The same for any account. Companies are read for the universe, or only for `companies_of`.

    It holds no prices now: the caller adds them last, so that they are fresh.
    """
    day, benchmark = calendar.day_of(as_of), settings.market.benchmark_symbol
    since = calendar.session_before(day).open + timedelta(minutes=settings.morning_minutes)
    symbols, fresh_since = [*sources.instruments, benchmark], oldest_price(as_of, settings)
    traded = _as_traded(sources, calendar, day, symbols, health_log, quotes, fresh_since)
    bars = {symbol: history.adjusted() for symbol, history in traded.items()}
    charts = compute_charts(bars)
    in_universe = {symbol: c for symbol, c in charts.items() if symbol in sources.instruments}
    wanted = [s for s in in_universe if companies_of is None or s in companies_of]
    companies = read_companies(sources, calendar, as_of, wanted, settings, health_log)
    return Evidence(
        day,
        as_of,
        benchmark,
        sources.instruments,
        charts,
        headlines=read_news(sources, since, as_of, health_log),
        posts=_posts(sources, since, as_of, health_log),
        macro=_macro(sources, day, as_of, health_log),
        companies={
            symbol: _with_splits(company, traded[symbol].bars, traded[symbol].split, calendar)
            for symbol, company in companies.items()
        },
        factor=factor_scores(settings.desks.factor_file, day, in_universe, calendar, health_log),
        correlated=correlated_pairs(bars),
        non_members=sources.membership.non_members(sources.instruments, day)
        if sources.membership
        else (),
        prices={},
        weekly_closes=weekly_closes(bars),
        earnings_dates=earnings_schedules(sources, calendar, as_of, health_log),
    )


def oldest_price(now: datetime, settings: DaySettings) -> datetime:
    return now - timedelta(seconds=settings.limits.max_price_age_seconds)


def adjusted_bars(
    sources: Sources,
    calendar: Calendar,
    day: date,
    symbols: Sequence[str],
    health_log: SourceHealthLog,
    quotes: QuoteSource,
    fresh_since: datetime,
) -> dict[str, Bars]:
    """History through the close before `day`, in the terms of that day's prices."""
    traded = _as_traded(sources, calendar, day, symbols, health_log, quotes, fresh_since)
    return {symbol: history.adjusted() for symbol, history in traded.items()}


def _as_traded(
    sources: Sources,
    calendar: Calendar,
    day: date,
    symbols: Sequence[str],
    health_log: SourceHealthLog,
    quotes: QuoteSource | None,
    fresh_since: datetime,
) -> dict[str, _History]:
    """Through the close before `day`.

    A symbol whose bars end earlier is left out: an old chart must not pass for a current one.
    """
    symbols, previous = list(dict.fromkeys(symbols)), calendar.session_before(day).day
    bars = health_log.ask("prices", lambda: sources.bars.bars(symbols, previous, LOOKBACK)) or {}
    actions = health_log.ask("splits", lambda: sources.bars.corporate_actions(symbols, day)) or []
    splits = split_ratios(actions)
    current = {
        symbol: _History(series, splits.get(symbol, 1.0))
        for symbol, series in sorted(bars.items())
        if len(series) and series.day(-1) == previous
    }
    note_missing_bars(bars, previous, health_log)
    spun = {a.symbol for a in actions if a.kind is ActionKind.SPIN_OFF and a.symbol in current}
    parents = {symbol: current.pop(symbol) for symbol in sorted(spun)}
    if parents:
        current |= _after_spin_off(parents, quotes, fresh_since, calendar, day, health_log)
    return dict(sorted(current.items()))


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


def _after_spin_off(
    parents: dict[str, _History],
    quotes: QuoteSource | None,
    fresh_since: datetime,
    calendar: Calendar,
    day: date,
    health_log: SourceHealthLog,
) -> dict[str, _History]:
    """Only a fresh trade on the ex-date tells what was spun off. A symbol with none is left out.

    With no source of quotes, the history stays in the terms of its last close.
    """
    if quotes is None:
        return {symbol: _History(history.bars, 1.0) for symbol, history in parents.items()}
    quoted = health_log.ask("spin-offs", lambda: quotes.quotes(list(parents))) or {}
    session, restated = calendar.session(day), {}
    for symbol, (bars, split, _) in parents.items():
        quote = quoted.get(symbol)
        price, at = (positive(quote.last), quote.traded_at) if quote else (None, None)
        if price and at and session and at >= max(session.open, fresh_since):
            drop = 1 - price * split / bars.close.item(-1)
            restated[symbol] = _History(bars, split, max(0.0, drop))
        else:
            health_log.note("spin-offs", f"{symbol} has no fresh trade since its spin-off")
    return restated


def read_news(
    sources: Sources, since: datetime, until: datetime, health_log: SourceHealthLog
) -> tuple[Headline, ...]:
    def read(source: NewsSource) -> list[Headline]:
        return health_log.ask(f"news: {source.name}", lambda: source.headlines(since, until)) or []

    if len(sources.news) > 1:
        with ThreadPoolExecutor(min(len(sources.news), 16)) as threads:
            batches = list(threads.map(read, sources.news))
    else:
        batches = [read(source) for source in sources.news]
    found = (headline for batch in batches for headline in batch)
    return tuple(distinct_headlines(found, sources.instruments)[:_MOST_HEADLINES])


def _posts(
    sources: Sources, since: datetime, until: datetime, health_log: SourceHealthLog
) -> tuple[Post, ...]:
    """The newest about each symbol, so that a much discussed name crowds out no other."""
    posts: list[Post] = []
    for source in sources.social:
        posts += health_log.ask(f"social: {source.name}", partial(source.posts, since, until)) or []
    kept, seen = [], Counter[str]()
    for post in sorted(posts, key=lambda post: post.known_at, reverse=True):
        named = [symbol for symbol in post.symbols if symbol in sources.instruments]
        if any(seen[symbol] < _MOST_POSTS_A_SYMBOL for symbol in named):
            kept.append(post)
            seen.update(named)
    return tuple(kept)


def _macro(
    sources: Sources, day: date, as_of: datetime, health_log: SourceHealthLog
) -> tuple[MacroSummary, ...]:
    if (macro := sources.macro) is None:
        return ()
    names = (*MACRO_SERIES, *MOOD_SERIES)
    series = health_log.ask_each(
        "macro", names, lambda name: macro.series(name, as_of, OBSERVATIONS)
    )
    return tuple(
        filter(None, (summarize_series(name, values, day) for name, values in series.items()))
    )


def earnings_schedules(
    sources: Sources, calendar: Calendar, as_of: datetime, health_log: SourceHealthLog
) -> dict[str, EarningsSchedule]:
    """Each company's schedule as it stands then. Symbols with no known date are left out."""
    if (source := sources.earnings_calendar) is None:
        return {}
    today = calendar.day_of(as_of)
    previous = calendar.session_before(today).day

    def is_out(report: EarningsDate) -> bool:
        this_morning = report.day == today and report.timing is ReportTiming.BEFORE_OPEN
        return report.day < today or this_morning

    def schedule(reports: list[EarningsDate]) -> EarningsSchedule:
        coming = next((r for r in reports if not is_out(r) and r.day <= today + _FURTHEST), None)
        away = len(calendar.sessions(today + timedelta(1), coming.day)) if coming else None
        return EarningsSchedule(coming, away, any(is_out(r) and not r.estimated for r in reports))

    stocks = [symbol for symbol, about in sources.instruments.items() if not about.is_fund]
    known = health_log.ask_each(
        "earnings dates", stocks, lambda symbol: source.report_dates(symbol, previous, as_of)
    )
    return {symbol: schedule(reports) for symbol, reports in known.items() if reports}


def read_companies(
    sources: Sources,
    calendar: Calendar,
    as_of: datetime,
    symbols: Collection[str],
    settings: DaySettings,
    health_log: SourceHealthLog,
) -> dict[str, Company]:
    if (source := sources.companies) is None:
        return {}

    def last_filed(symbol: str) -> LatestFiling | None:
        if (filing := latest_filing(source, symbol, as_of)) is None:
            return None
        excerpts = None
        if desk_of(settings.desk).reads_excerpts:
            excerpts = health_log.ask("filings", lambda: source.excerpts(filing, _EXCERPT_CHARS))
        day = calendar.day_of(filing.known_at)
        return LatestFiling(filing.form, day, tuple(excerpts) if excerpts else None)

    def company(symbol: str) -> Company:
        return Company(
            source.financials(symbol, as_of),
            tuple(source.insider_trades(symbol, as_of - timedelta(INSIDER_DAYS), as_of)),
            tuple(source.ownership(symbol, as_of)),
            annual_statements=tuple(source.annual_statements(symbol, as_of)),
            latest_filing=last_filed(symbol),
        )

    stocks = [symbol for symbol in symbols if not sources.instruments[symbol].is_fund]
    return health_log.ask_each("company facts", stocks, company)


def _with_splits(company: Company, bars: Bars, split_today: float, calendar: Calendar) -> Company:
    """A split after the filing leaves its figures per share in other shares than the price."""
    if company.financials is None:
        return company
    filed = len(bars.through(calendar.day_of(company.financials.known_at), len(bars)))
    return replace(company, split_since_filing=float(bars.split[filed:].prod()) * split_today)
