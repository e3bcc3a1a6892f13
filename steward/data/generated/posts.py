"""Social media chatter. It is drawn without regard to prices or news, and predicts nothing."""

from collections.abc import Iterator
from datetime import timedelta

from steward.data.generated.companies import GeneratedCompany
from steward.data.generated.draws import choices, numbers, wander
from steward.data.generated.economy import Economy
from steward.data.generated.tables import stamp

HEADER = "published_utc,symbol,text,account_age_days"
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


def company_posts(economy: Economy, company: GeneratedCompany) -> Iterator[_PostRow]:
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
