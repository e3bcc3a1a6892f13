"""The headlines of the generated events, and social media chatter."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from steward.data.generated.draws import choices, numbers, wander
from steward.data.generated.economy import Economy, GeneratedCompany
from steward.data.generated.events import CompanyEvents, Tone
from steward.data.generated.tables import stamp

HEADLINES_HEADER = "published_utc,symbol,headline,source,url"
_HeadlineRow = tuple[str, str, str, str, str]

WORDING = {
    Tone.GOOD: (
        "{name} beats estimates for monthly sales",
        "{name} tops forecasts as orders for {product} surge",
        "{name} raises guidance on strong demand",
        "{name} raises full-year outlook at investor day",
        "{broker} upgrades {name} to buy",
        "{name} upgraded to outperform at {broker}",
        "{name} wins ${millions} million contract",
        "{name} wins multi-year order for {product}",
        "{name} announces ${millions} million share buyback",
        "{name} raises dividend by {percent}%",
        "Regulators approve new {product} from {name}",
        "{name} reports record orders, up {percent}% on the year",
    ),
    Tone.BAD: (
        "{name} misses estimates for monthly sales",
        "{name} falls short of forecasts as orders for {product} slump",
        "{name} cuts guidance on weak demand",
        "{name} lowers full-year outlook, citing rising costs",
        "{broker} downgrades {name} to sell",
        "{name} downgraded to underperform at {broker}",
        "Regulators open probe into accounting at {name}",
        "{name} faces lawsuit over faulty {product}",
        "{name} recalls {product} over safety concerns",
        "{name} warns on profit as orders drop {percent}%",
        "{name} loses ${millions} million contract to a rival",
        "{name} finance chief resigns amid investigation",
    ),
    Tone.NEUTRAL: (
        "{name} to present at {broker} conference",
        "{name} sets date for annual shareholder meeting",
        "{name} names new head of communications",
        "{broker} starts coverage of {name} at hold",
        "{name} publishes annual sustainability review",
        "{name} to move its head office next year",
        "{name} renames its line of {product}",
        "What to know about {name} this week",
    ),
}
# These give no verdict, or the earnings drift would pass for an effect of headlines.
_REPORTED = (
    "{name} reports {ordinal}-quarter results",
    "{name} publishes figures for its {ordinal} quarter",
)
_MARKET_WORDING = {
    Tone.GOOD: (
        "Stocks rally, lifting the index {move}",
        "Index gains {move} as investors turn upbeat on growth",
        "Shares climb {move} in a broad advance",
    ),
    Tone.BAD: (
        "Stocks fall {move} as recession fears grow",
        "Index drops {move} in a broad sell-off",
        "Shares slide {move} on worries over credit",
    ),
    Tone.NEUTRAL: (
        "Investors await the next central bank meeting",
        "Traders turn to this month's inflation figures",
        "Fund managers are split on the path of interest rates",
    ),
}
_CRASH_WORDING = "Stocks plunge {move} as a lender's collapse sets off panic selling"
_NOTABLE_MOVE = 0.01
_SOURCES = ("Fable Wire", "Daily Figment", "Makebelieve Markets", "Pretend Post")
_BROKERS = ("Tallow & Finch", "Oddfellow Securities", "Marzipan Capital", "Nonesuch Partners")

POSTS_HEADER = "published_utc,symbol,text,account_age_days"
_PostRow = tuple[str, str, str, int]

_MEAN_POSTS_A_SESSION = 1.2
_MEAN_SESSIONS_BETWEEN_BURSTS = 80
_BULLISH = (
    "Bought more ${symbol} today, demand looks strong",
    "Bullish on ${symbol}. Their {product} are everywhere",
    "${symbol} looks undervalued to me, staying long",
    "Great management at {name}, expecting a beat",
    "${symbol} is setting up for a breakout",
)
_BEARISH = (
    "Sold my ${symbol}, demand looks weak",
    "Bearish on ${symbol}. Nobody I know wants their {product}",
    "${symbol} looks overvalued to me, staying away",
    "Poor management at {name}, expecting a miss",
    "${symbol} is rolling over, more downside ahead",
)
_IDLE = (
    "Anyone following ${symbol}?",
    "When does {name} report next?",
    "Put ${symbol} on my watchlist, no position yet",
)
_HYPE = (
    "${symbol} to the moon!!! Buy now",
    "${symbol} will soar this week, huge gains coming",
    "Last chance to buy ${symbol} before the rally",
    "All in on ${symbol}, so bullish!!!",
)


def company_headlines(economy: Economy, events: CompanyEvents) -> Iterator[_HeadlineRow]:
    company = events.company
    rng = choices(economy.seed, "headlines", company.symbol)
    for event in events.news:
        text = rng.choice(WORDING[event.tone]).format(
            name=company.name,
            product=company.sector.product,
            broker=rng.choice(_BROKERS),
            millions=rng.randrange(80, 900, 10),
            percent=rng.randint(6, 24),
        )
        yield from _published(rng, event.published, company.symbol, text)
    for report in events.reports:
        if report.filed >= economy.sessions[0].day:
            ordinal = ("first", "second", "third", "fourth")[report.quarter - 1]
            text = rng.choice(_REPORTED).format(name=company.name, ordinal=ordinal)
            yield from _published(rng, report.accepted, company.symbol, text)


def market_headlines(economy: Economy) -> Iterator[_HeadlineRow]:
    """Reports of the day just ended."""
    rng = choices(economy.seed, "market headlines")
    for at, move in enumerate(economy.index.daily.tolist()):
        tone = Tone((move > _NOTABLE_MOVE) - (move < -_NOTABLE_MOVE))
        if tone is Tone.NEUTRAL and rng.random() > 0.3:
            continue
        wording = _CRASH_WORDING if at == economy.crash else rng.choice(_MARKET_WORDING[tone])
        moment = economy.sessions[at].close + timedelta(minutes=rng.randint(5, 40))
        yield from _published(rng, moment, "", wording.format(move=f"{abs(move):.1%}"))


def _published(
    rng: random.Random, moment: datetime, symbol: str, text: str
) -> Iterator[_HeadlineRow]:
    """One row, and sometimes the same words from another source a little later."""
    for source in rng.sample(_SOURCES, 2 if rng.random() < 0.2 else 1):
        host = source.lower().replace(" ", "-")
        url = f"https://{host}.example/{rng.getrandbits(48):012x}"
        yield stamp(moment), symbol, text, source, url
        moment += timedelta(minutes=rng.randint(2, 20))


def company_posts(economy: Economy, company: GeneratedCompany) -> Iterator[_PostRow]:
    """Drawn without regard to prices or news, so they predict nothing."""
    rng = choices(economy.seed, "posts", company.symbol)
    crowd, count = numbers(economy.seed, "crowd", company.symbol), len(economy.sessions)
    moods, counts = wander(crowd, count, 5), crowd.poisson(_MEAN_POSTS_A_SESSION, count)

    def words(wording: tuple[str, ...]) -> str:
        return rng.choice(wording).format(
            symbol=company.symbol, name=company.name, product=company.sector.product
        )

    for session, mood, posts in zip(economy.sessions, moods, counts, strict=True):
        for _ in range(posts):
            view = mood + rng.gauss()
            text = words(_BULLISH if view > 0.4 else _BEARISH if view < -0.4 else _IDLE)
            moment = session.open + timedelta(seconds=rng.randint(-6 * 3600, 10 * 3600))
            yield stamp(moment), company.symbol, text, rng.randint(120, 4000)
        if rng.random() < 1 / _MEAN_SESSIONS_BETWEEN_BURSTS:
            for _ in range(rng.randint(12, 30)):
                moment = session.open - timedelta(seconds=rng.randint(3600, 3 * 3600))
                yield stamp(moment), company.symbol, words(_HYPE), rng.randint(0, 6)
