"""Reads the sources into the evidence of one morning. Nothing later than `as_of` gets in."""

from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple

from steward.agents.inputs import Company, Evidence
from steward.agents.roles.flow import INSIDER_DAYS
from steward.core.corporate_actions import ActionKind
from steward.core.prices import positive
from steward.data.headlines import distinct_headlines
from steward.day.factor_file import factor_scores
from steward.day.settings import DaySettings
from steward.day.source_health import SourceHealthLog
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.evidence import MACRO_SERIES, MOOD_SERIES, Headline, Post
from steward.market.indicators import LOOKBACK, compute_indicators, correlated_pairs
from steward.market.macro_summary import OBSERVATIONS, MacroSummary, summarize_series
from steward.market.sources import CompanySource, NewsSource, QuoteSource, Sources, split_ratios

_MOST_HEADLINES = 1000
_MOST_POSTS_A_SYMBOL = 100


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
    """The same for any account. Companies are read for the universe, or only for `companies_of`."""
    day, benchmark = calendar.day_of(as_of), settings.market.benchmark_symbol
    since = calendar.session_before(day).open + timedelta(minutes=settings.morning_minutes)
    symbols, fresh_since = [*sources.instruments, benchmark], oldest_price(as_of, settings)
    traded = _as_traded(sources, calendar, day, symbols, health_log, quotes, fresh_since)
    bars = {symbol: history.adjusted() for symbol, history in traded.items()}
    charts = {symbol: compute_indicators(symbol, series) for symbol, series in bars.items()}
    in_universe = {symbol: c for symbol, c in charts.items() if symbol in sources.instruments}
    wanted = [s for s in in_universe if companies_of is None or s in companies_of]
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
            for symbol, company in _companies(sources, as_of, wanted, health_log).items()
        },
        factor=factor_scores(settings.desks.factor_file, day, in_universe, calendar, health_log),
        correlated=correlated_pairs(bars),
        non_members=sources.membership.non_members(sources.instruments, day)
        if sources.membership
        else (),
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
    if not current:
        health_log.note("prices", f"no symbol has a bar for {previous}")
    spun = {a.symbol for a in actions if a.kind is ActionKind.SPIN_OFF and a.symbol in current}
    parents = {symbol: current.pop(symbol) for symbol in sorted(spun)}
    if parents:
        current |= _after_spin_off(parents, quotes, fresh_since, calendar, day, health_log)
    return dict(sorted(current.items()))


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


def _companies(
    sources: Sources, as_of: datetime, symbols: Sequence[str], health_log: SourceHealthLog
) -> dict[str, Company]:
    if (companies := sources.companies) is None:
        return {}
    stocks = [symbol for symbol in symbols if not sources.instruments[symbol].is_fund]
    return health_log.ask_each("company facts", stocks, lambda s: _company(companies, s, as_of))


def _company(source: CompanySource, symbol: str, as_of: datetime) -> Company:
    return Company(
        source.financials(symbol, as_of),
        tuple(source.insider_trades(symbol, as_of - timedelta(INSIDER_DAYS), as_of)),
        tuple(source.ownership(symbol, as_of)),
    )


def _with_splits(company: Company, bars: Bars, split_today: float, calendar: Calendar) -> Company:
    """A split after the filing leaves its figures per share in other shares than the price."""
    if company.financials is None:
        return company
    filed = len(bars.through(calendar.day_of(company.financials.known_at), len(bars)))
    return replace(company, split_since_filing=float(bars.split[filed:].prod()) * split_today)
