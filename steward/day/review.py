"""The midday and close reviews, which can only lower risk."""

from collections.abc import Mapping
from dataclasses import replace

from steward.agents.inputs import PortfolioPosition, ReviewEvidence
from steward.agents.roles.news import select_headlines
from steward.agents.roles.position_reviewer import HoldingUnderReview, ReviewBrief
from steward.agents.today import next_report
from steward.agents.tone import news_score, tone
from steward.core.book import Book
from steward.core.decision import RiskInputs
from steward.core.orders import Cause
from steward.day.context import StepContext
from steward.day.deciding import decide_review
from steward.day.portfolio import first_stops, histories, opening_days, portfolio, trimmed_today
from steward.day.source_health import SourceHealthLog
from steward.day.triggers import confirmed_triggers
from steward.journal.records import MARKET, Opinion
from steward.journal.trading_queries import current_opinions
from steward.market.evidence import Headline
from steward.market.indicators import Indicators, compute_charts
from steward.memory.layers import Layer
from steward.memory.recall import holding_histories

_HEADLINES = 60


def review(
    context: StepContext,
    evidence: ReviewEvidence | None = None,
    recorded_charts: Mapping[str, Indicators] | None = None,
) -> None:
    """Given `evidence`, such as another account recorded, the step reads no news of its own.

    Given the morning's charts, it reads no bars.
    """
    if context.has_decided():
        return
    health_log, held = SourceHealthLog(context.clock), list(context.view().book.shares)
    seen = evidence or context.once(ReviewEvidence, lambda: _gather(context, health_log))
    wanted = [*held, context.settings.market.benchmark_symbol]
    reads_bars = held and recorded_charts is None
    charts = compute_charts(context.reader(health_log).adjusted_bars(wanted) if reads_bars else {})
    charts |= {s: chart for s, chart in (recorded_charts or {}).items() if held and s in wanted}
    trimmed = trimmed_today(context)
    brief = context.once(ReviewBrief, lambda: _brief(context, seen, charts, trimmed))
    context.record_health(health_log.health)

    def risk_inputs() -> RiskInputs:
        return context.once(
            RiskInputs, lambda: RiskInputs(_book(context), histories(charts), trimmed)
        )

    decision = decide_review(brief, context.runner(), risk_inputs, context.settings)
    context.commit(decision, Cause.REVIEWER)


def _gather(context: StepContext, health_log: SourceHealthLog) -> ReviewEvidence:
    reader = context.reader(health_log)
    news = reader.news(context.calendar.session_before(context.day).close)
    headlines, dates = tuple(h for h in news if h.symbols), reader.earnings_schedules()
    return ReviewEvidence(reader.as_of, context.prices_now(), headlines, dates)


def _book(context: StepContext) -> Book:
    """A review buys nothing, so its record need not repeat the universe."""
    book = context.priced_book(())
    kept = {*book.shares, *(purchase.symbol for purchase in book.purchases)}
    return replace(book, instruments={s: i for s, i in book.instruments.items() if s in kept})


def _brief(
    context: StepContext,
    evidence: ReviewEvidence,
    charts: dict[str, Indicators],
    trimmed: tuple[str, ...],
) -> ReviewBrief:
    now, settings = context.clock.now(), context.settings
    book, snapshot = context.priced_book(()), context.view().snapshot
    headlines = [h for h in evidence.headlines if book.shares.keys() & h.symbols]
    opinions = _opinions(context, list(book.shares), headlines)
    opened = {} if Layer.HOLDINGS in settings.memory_off else opening_days(context, snapshot)
    stops = first_stops(context, opened)
    known = {
        history.symbol: history
        for history in holding_histories(context.journal, context.day, opened, {}, context.day)
    }

    def under_review(position: PortfolioPosition) -> HoldingUnderReview:
        symbol, price, stop = position.symbol, position.price, position.stop
        about, chart, history = book.instrument(symbol), charts.get(symbol), known.get(symbol)
        atr, target = chart.atr14 if chart else None, history.price_target if history else None
        gain = price - price / (1 + position.gain) if price and position.gain is not None else None
        return HoldingUnderReview(
            position,
            about.name,
            round(price / chart.close - 1, 4) if price and chart else None,
            round((price - stop) / atr, 1) if price and stop and atr else None,
            history.age_days if history else None,
            history.thesis if history else "",
            history.invalidation if history else "",
            confirmed_triggers(symbol, price, chart, target, opinions),
            symbol in trimmed,
            round(gain / atr, 1) if gain is not None and atr else None,
            first_stop=stops.get(symbol),
            next_report=next_report(about, evidence.earnings_dates.get(symbol)),
        )

    minutes = int((context.session.close - now).total_seconds() // 60)
    benchmark = settings.market.benchmark_symbol
    price, chart = evidence.prices.get(benchmark), charts.get(benchmark)
    return ReviewBrief(
        context.day,
        minutes,
        settings.limits.exits_need_trigger,
        tuple(map(under_review, portfolio(book, snapshot, settings).positions)),
        *select_headlines(headlines, context.sources.instruments, book.shares, now, _HEADLINES),
        benchmark_return_today=round(price / chart.close - 1, 4) if price and chart else None,
    )


def _opinions(
    context: StepContext, held: list[str], headlines: list[Headline]
) -> list[tuple[str, Opinion]]:
    """Analysts' current opinions, and the tone of the headlines since the last close."""
    opinions = current_opinions(context.journal, context.day, [*held, MARKET])
    for symbol in held:
        tones = [tone(headline.text) for headline in headlines if symbol in headline.symbols]
        opinions.append(("news", Opinion(symbol, news_score(tones), "headlines")))
    return opinions
