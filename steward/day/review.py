"""The midday and close reviews, which can only lower risk."""

from sqlmodel import bindparam, col, or_, select

from steward.agents.case import Position
from steward.agents.roles.news import stories
from steward.agents.roles.position_reviewer import HoldingUnderReview, ReviewBrief
from steward.agents.tone import news_score, tone
from steward.core.decision import Situation
from steward.core.orders import Cause
from steward.day.deciding import decide_review
from steward.day.gathering import adjusted_bars, read_news
from steward.day.health import Inquiry
from steward.day.portfolio import histories, opening_days, portfolio, trimmed_today
from steward.day.sitting import Sitting
from steward.day.triggers import confirmed_triggers
from steward.market.evidence import Headline
from steward.market.indicators import Chart, chart
from steward.memory.layers import HoldingStory, Layer
from steward.memory.recall import holding_stories
from steward.memory.records import MARKET, Opinion
from steward.memory.tables import OpinionRow

_IN_FORCE = select(
    OpinionRow.id, OpinionRow.role, OpinionRow.symbol, col(OpinionRow.opinion)
).where(or_(OpinionRow.day == bindparam("day"), col(OpinionRow.until) >= bindparam("day")))


def review(sitting: Sitting) -> None:
    if sitting.has_decided():
        return
    inquiry, held = Inquiry(sitting.clock), list(sitting.view().book.shares)
    bars = (
        adjusted_bars(sitting.sources, sitting.calendar, sitting.day, held, inquiry, sitting.quotes)
        if held
        else {}
    )
    charts = {symbol: chart(symbol, series) for symbol, series in bars.items()}
    trimmed = trimmed_today(sitting)
    brief = sitting.once(ReviewBrief, lambda: _brief(sitting, charts, trimmed, inquiry))
    sitting.record_health(inquiry.health)

    def situation() -> Situation:
        return sitting.once(
            Situation, lambda: Situation(sitting.priced_book(()), histories(charts), trimmed)
        )

    decision = decide_review(brief, sitting.council(), situation, sitting.settings)
    sitting.commit(decision, Cause.REVIEWER)


def _brief(
    sitting: Sitting, charts: dict[str, Chart], trimmed: tuple[str, ...], inquiry: Inquiry
) -> ReviewBrief:
    now, settings = sitting.clock.now(), sitting.settings
    book, snapshot = sitting.priced_book(()), sitting.view().snapshot
    since = sitting.calendar.session_before(sitting.day).close
    news = read_news(sitting.sources, since, now, inquiry) if book.shares else ()
    headlines = [h for h in news if any(symbol in book.shares for symbol in h.symbols)]
    said = _opinions(sitting, list(book.shares), headlines)
    opened = {} if Layer.HOLDINGS in settings.memory_off else opening_days(sitting, snapshot)
    known = {
        story.symbol: story for story in holding_stories(sitting.journal, sitting.day, opened, {})
    }
    holdings = tuple(
        _holding(
            p,
            book.instrument(p.symbol).name,
            charts.get(p.symbol),
            known.get(p.symbol),
            said,
            p.symbol in trimmed,
        )
        for p in portfolio(book, snapshot, settings.limits).positions
    )
    minutes = int((sitting.session.close - now).total_seconds() // 60)
    return ReviewBrief(
        sitting.day, minutes, settings.limits.exits_need_trigger, holdings, stories(headlines, now)
    )


def _holding(
    position: Position,
    name: str,
    chart: Chart | None,
    story: HoldingStory | None,
    said: list[tuple[str, Opinion]],
    trimmed: bool,
) -> HoldingUnderReview:
    price, stop, atr = position.price, position.stop, chart.atr14 if chart else None
    target = story.price_target if story else None
    return HoldingUnderReview(
        position,
        name,
        round(price / chart.close - 1, 4) if price and chart else None,
        round((price - stop) / atr, 1) if price and stop and atr else None,
        story.age_days if story else None,
        story.thesis if story else "",
        story.invalidation if story else "",
        confirmed_triggers(position.symbol, price, chart, target, said),
        trimmed,
    )


def _opinions(
    sitting: Sitting, held: list[str], headlines: list[Headline]
) -> list[tuple[str, Opinion]]:
    """What analysts said today or left in force, and by its words the news since the last close."""
    rows = sitting.journal.all(_IN_FORCE, {"day": sitting.day})
    about = (row for row in rows if row.symbol in held or row.symbol == MARKET)
    latest = {(row.role, row.symbol): row for row in sorted(about, key=lambda row: row.id)}
    said = [(row.role, row.opinion) for row in latest.values()]
    for symbol in held:
        tones = [tone(headline.text) for headline in headlines if symbol in headline.symbols]
        said.append(("news", Opinion(symbol, news_score(tones), "headlines")))
    return said
