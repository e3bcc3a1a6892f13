"""The fictional companies and what they share: regimes, a crash, market and sector factors."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from steward.data.generated.draws import choices, numbers, shocks, smoothed
from steward.market.bars import Floats
from steward.market.calendar import Session

MAX_STOCKS = 5000

WARM_UP_SESSIONS = 300

# The same in both regimes: otherwise the macro series would be an effect that nobody planted.
_DAILY_RETURN = 0.0004
_CALM_VOLATILITY = 0.0065
_SECTOR_VOLATILITY = 0.004
_MEAN_CALM_SESSIONS = 130
_MEAN_STRESSED_SESSIONS = 22
_OVERNIGHT_VARIANCE_SHARE = 0.2
_CRASH_GAP = -0.025
_CRASH_RETURN = -0.10
_STRESSED_SESSIONS_FROM_CRASH = 15


@dataclass(frozen=True, slots=True)
class Sector:
    name: str
    trade: str
    """The last word of a company's name. Its initial ends the ticker, so no two share one."""
    product: str
    beta: float


SECTORS = (
    Sector("Information Technology", "Computing", "storage controllers", 1.25),
    Sector("Health Care", "Biolabs", "infusion pumps", 0.85),
    Sector("Financials", "Trust", "payment terminals", 1.10),
    Sector("Industrials", "Machinery", "hydraulic lifts", 1.05),
    Sector("Consumer Discretionary", "Outfitters", "camping stoves", 1.15),
    Sector("Energy", "Drilling", "wellhead valves", 1.00),
    Sector("Consumer Staples", "Groceries", "frozen meals", 0.80),
    Sector("Communication Services", "Networks", "home routers", 1.05),
    Sector("Utilities", "Power", "smart meters", 0.75),
)

# Heads differ in their first three letters and tails in their first, which makes tickers unique.
_HEADS = (
    "Zorb", "Quib", "Vump", "Blix", "Drog", "Frun", "Glim", "Jarn", "Klep", "Morz",
    "Nulb", "Plon", "Rux", "Skel", "Thog", "Wizz", "Yarb", "Crux", "Ulm", "Hob",
    "Brum", "Dwin", "Elb", "Fizz", "Gorp", "Huff", "Ixt", "Jub", "Kraz", "Lunk",
    "Mung", "Nib", "Oom", "Pomf", "Ralz", "Snor", "Twib", "Vex", "Womb", "Zim",
)  # fmt: skip
_TAILS = (
    "wick", "berry", "alot", "dale", "ington", "fold", "gate", "hollow", "ovia", "kettle",
    "ling", "mere", "nook", "ery", "puddle", "ridge", "stone", "thorpe", "umber", "vale",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class GeneratedCompany:
    symbol: str
    name: str
    cik: int
    sector: Sector
    beta: float
    volatility: float
    """Of its own daily return in calm times."""
    price: float
    """The last close of the warm-up."""
    shares: int
    price_to_earnings: float
    """On that same day."""
    year_end_month: int


def invent_companies(seed: int, count: int) -> list[GeneratedCompany]:
    """Names and tickers are the same for every seed; their traits are not."""
    return [_company(seed, number) for number in range(count)]


def _company(seed: int, number: int) -> GeneratedCompany:
    lap, place = divmod(number, len(_HEADS))
    head, tail = _HEADS[place], _TAILS[(place + lap) % len(_TAILS)]
    sector = SECTORS[number % len(SECTORS)]
    symbol = (head[:3] + tail[0] + sector.trade[0]).upper()
    rng = choices(seed, "company", symbol)
    return GeneratedCompany(
        symbol=symbol,
        name=f"{head}{tail} {sector.trade}",
        cik=9_900_000_001 + number,  # far above any that the SEC has issued
        sector=sector,
        beta=sector.beta + rng.uniform(-0.1, 0.1),
        volatility=rng.uniform(0.008, 0.014),
        price=25 * 10 ** rng.random(),
        shares=round(150e6 * 8 ** rng.random()),
        price_to_earnings=7 * 9 ** rng.random(),
        year_end_month=rng.choice((12, 12, 12, 12, 6, 9, 1, 10, 5, 8)),
    )


class GeneratedRegime(StrEnum):
    CALM = "calm"
    STRESSED = "stressed"


@dataclass(frozen=True, slots=True)
class Moves:
    """Simple returns for each session: from the last close to the open, and on to the close."""

    overnight: Floats
    intraday: Floats

    @property
    def daily(self) -> Floats:
        return (1 + self.overnight) * (1 + self.intraday) - 1


@dataclass(frozen=True, slots=True)
class Economy:
    seed: int
    history: list[Session]
    """The sessions in which companies report."""
    sessions: list[Session]
    """The later part of them, which has prices."""
    regimes: list[GeneratedRegime]
    stress: Floats
    """From 0 (calm) to 1 (stressed), following the regime within a few sessions."""
    volatility: Floats
    """Of the index's daily return."""
    crash: int | None
    """A position in `sessions`."""
    index: Moves
    sectors: dict[Sector, Moves]


def random_moves(rng: np.random.Generator, volatility: Floats) -> Moves:
    count = len(volatility)
    return Moves(
        shocks(rng, count) * volatility * np.sqrt(_OVERNIGHT_VARIANCE_SHARE),
        shocks(rng, count) * volatility * np.sqrt(1 - _OVERNIGHT_VARIANCE_SHARE),
    )


def invent_economy(
    seed: int, history: list[Session], sessions: list[Session], *, crash: bool
) -> Economy:
    regimes = _regimes(numbers(seed, "regimes"), len(sessions))
    crash_at = None
    if crash:
        crash_at = WARM_UP_SESSIONS + 2 * (len(sessions) - WARM_UP_SESSIONS) // 3
        for at in range(crash_at, len(sessions))[:_STRESSED_SESSIONS_FROM_CRASH]:
            regimes[at] = GeneratedRegime.STRESSED
    stress = smoothed(
        np.array([float(r is GeneratedRegime.STRESSED) for r in regimes]), half_life=1.5
    )
    volatility = _CALM_VOLATILITY * (1 + 1.5 * stress)
    noise = random_moves(numbers(seed, "index"), volatility)
    index = Moves(noise.overnight, noise.intraday + _DAILY_RETURN)
    if crash_at is not None:
        index.overnight[crash_at] = _CRASH_GAP
        index.intraday[crash_at] = (1 + _CRASH_RETURN) / (1 + _CRASH_GAP) - 1
    sector_volatility = _SECTOR_VOLATILITY * (1 + 0.5 * stress)
    sectors = {s: random_moves(numbers(seed, "sector", s.name), sector_volatility) for s in SECTORS}
    return Economy(seed, history, sessions, regimes, stress, volatility, crash_at, index, sectors)


def _regimes(rng: np.random.Generator, count: int) -> list[GeneratedRegime]:
    regimes: list[GeneratedRegime] = []
    while len(regimes) < count:
        regimes += [GeneratedRegime.CALM] * int(rng.geometric(1 / _MEAN_CALM_SESSIONS))
        regimes += [GeneratedRegime.STRESSED] * int(rng.geometric(1 / _MEAN_STRESSED_SESSIONS))
    return regimes[:count]
