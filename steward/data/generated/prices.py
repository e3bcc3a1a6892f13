"""Daily bars: factors, reactions to events, and the planted effects with their strengths."""

from bisect import bisect_right
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from steward.data.generated.draws import numbers, wander
from steward.data.generated.economy import WARM_UP_SESSIONS, Economy, Moves, random_moves
from steward.data.generated.events import CompanyEvents
from steward.data.generated.tables import write_text
from steward.errors import InputError
from steward.market.bars import Floats

TREND_HALF_LIFE_SESSIONS = 189
NEWS_DRIFT_SESSIONS = 10
EARNINGS_DRIFT_SESSIONS = 20

_SESSIONS_A_YEAR = 252
# Prices jump when news comes out, whatever the effects. Nobody can trade ahead of that.
_STORY_JUMP = 0.008
_REPORT_JUMP_PER_DEVIATION = 0.02
_DAILY_TURNOVER = 0.007


@dataclass(frozen=True, slots=True)
class PlantedEffects:
    """Strengths as fractions. Zero removes one effect and leaves every random draw as it was.

    The defaults are far stronger than anything in a real market, so that each can be recovered
    from one year of 24 stocks.
    """

    momentum: float = 0.40
    """The standard deviation across stocks of a slowly changing trend, in return per year."""
    news_drift: float = 0.02
    """The return over the 10 sessions after a good headline, and the loss after a bad one."""
    earnings_drift: float = 0.06
    """The return over the 20 sessions after a good report, and the loss after a bad one."""

    def __post_init__(self) -> None:
        for name, strength in asdict(self).items():
            if not 0 <= strength <= 1:
                raise InputError(
                    f"The effect {name} is {strength}. Give a fraction from 0 to 1 (0.02 is 2%)."
                )


@dataclass(frozen=True, slots=True)
class GeneratedPrices:
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats


def stock_prices(
    economy: Economy, events: CompanyEvents, effects: PlantedEffects
) -> GeneratedPrices:
    company = events.company
    rng = numbers(economy.seed, "prices", company.symbol)
    own_volatility = company.volatility * (1 + 0.4 * economy.stress)
    own, sector = random_moves(rng, own_volatility), economy.sectors[company.sector]
    overnight = company.beta * economy.index.overnight + sector.overnight + own.overnight
    intraday = company.beta * economy.index.intraday + sector.intraday + own.intraday

    # Every drift accrues from open to close, so none of it is lost in the gap after the event.
    trend = wander(rng, len(intraday), TREND_HALF_LIFE_SESSIONS)
    intraday += effects.momentum / _SESSIONS_A_YEAR * trend
    for event in events.news:
        (overnight if event.before_open else intraday)[event.session] += event.tone * _STORY_JUMP
        start = event.session if event.before_open else event.session + 1
        _spread(intraday, start, NEWS_DRIFT_SESSIONS, event.tone * effects.news_drift)
    for report in events.reports:
        start = bisect_right(economy.sessions, report.filed, key=lambda session: session.day)
        if 0 < start < len(intraday):
            overnight[start] += report.surprise * _REPORT_JUMP_PER_DEVIATION
            _spread(intraday, start, EARNINGS_DRIFT_SESSIONS, report.tone * effects.earnings_drift)

    volatility = np.hypot(company.beta * economy.volatility, own_volatility)
    moves = Moves(overnight, intraday)
    return _prices(rng, moves, volatility, company.price, company.shares * _DAILY_TURNOVER)


def index_prices(economy: Economy) -> GeneratedPrices:
    return _prices(numbers(economy.seed, "fund"), economy.index, economy.volatility, 400, 60e6)


def inverse_prices(index: GeneratedPrices) -> GeneratedPrices:
    """A fund that returns the opposite of the index each day, from the last close."""
    index_before: Floats = np.concatenate((index.open[:1], index.close[:-1]))
    close = np.cumprod(2 - index.close / index_before)
    before: Floats = np.concatenate(([1.0], close[:-1])) * 40 / close[WARM_UP_SESSIONS - 1]

    def mirrored(price: Floats) -> Floats:
        return before * (2 - price / index_before)

    return GeneratedPrices(
        open=mirrored(index.open),
        high=mirrored(index.low),
        low=mirrored(index.high),
        close=mirrored(index.close),
        volume=index.volume / 5,
    )


def write_bars(path: Path, days: list[str], prices: GeneratedPrices) -> None:
    # Cents, unless a long decline has left a price so low that they would distort its returns.
    decimals = max(2, 2 - int(np.floor(np.log10(prices.low.min() / 2))))
    row = "%s" + f",%.{decimals}f" * 4 + ",%d\n"
    columns = prices.open, prices.high, prices.low, prices.close, prices.volume
    rows = zip(days, *(column.tolist() for column in columns), strict=True)
    write_text(path, "date,open,high,low,close,volume\n" + "".join(row % bar for bar in rows))


def _spread(returns: Floats, start: int, sessions: int, total: float) -> None:
    returns[start : start + sessions] += total / sessions


def _prices(
    rng: np.random.Generator, moves: Moves, volatility: Floats, price: float, volume: float
) -> GeneratedPrices:
    count = len(volatility)
    close: Floats = np.cumprod(1 + moves.daily, dtype=np.float64)
    close *= price / close[WARM_UP_SESSIONS - 1]
    open_ = close / (1 + moves.intraday)

    # The extremes of a Brownian bridge from the open to the close.
    body = np.log1p(moves.intraday)
    up, down = np.sqrt(body**2 + 1.6 * volatility**2 * rng.exponential(size=(2, count)))
    high, low = open_ * np.exp((body + up) / 2), open_ * np.exp((body - down) / 2)

    excitement = (0.75 + 0.35 * np.abs(moves.daily) / volatility) * np.sqrt(
        volatility / volatility.min()
    )
    habit = np.exp(0.15 * wander(rng, count, 10) + 0.15 * rng.standard_normal(count))
    return GeneratedPrices(open_, high, low, close, volume * excitement * habit)
