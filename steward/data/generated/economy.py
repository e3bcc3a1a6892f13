"""What all stocks share: the regimes, the crash, and the market and sector factors."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from steward.data.generated.companies import SECTORS, Sector
from steward.data.generated.draws import numbers, shocks, smoothed
from steward.market.bars import Floats
from steward.market.calendar import Session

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
    sessions: list[Session]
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


def invent_economy(seed: int, sessions: list[Session], *, crash: bool) -> Economy:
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
    return Economy(seed, sessions, regimes, stress, volatility, crash_at, index, sectors)


def _regimes(rng: np.random.Generator, count: int) -> list[GeneratedRegime]:
    regimes: list[GeneratedRegime] = []
    while len(regimes) < count:
        regimes += [GeneratedRegime.CALM] * int(rng.geometric(1 / _MEAN_CALM_SESSIONS))
        regimes += [GeneratedRegime.STRESSED] * int(rng.geometric(1 / _MEAN_STRESSED_SESSIONS))
    return regimes[:count]
