"""Random streams. Each has a name, so that drawing more from one never shifts another."""

import random

import numpy as np

from steward.market.bars import Floats

_TAIL_DEGREES = 5


def choices(seed: int, *name: str) -> random.Random:
    return random.Random("/".join((str(seed), *name)))


def numbers(seed: int, *name: str) -> np.random.Generator:
    return np.random.default_rng(choices(seed, *name).getrandbits(128))


def shocks(rng: np.random.Generator, count: int) -> Floats:
    """Fat-tailed draws with a standard deviation of about one."""
    scale = float(np.sqrt((_TAIL_DEGREES - 2) / _TAIL_DEGREES))
    return np.clip(rng.standard_t(_TAIL_DEGREES, count) * scale, -6, 6)


def smoothed(values: Floats, half_life: float) -> Floats:
    """An exponential average that starts at the first value and never looks ahead."""
    keep = 0.5 ** (1 / half_life)
    level = float(values[0])
    return np.array([level := keep * level + (1 - keep) * value for value in values.tolist()])


def wander(rng: np.random.Generator, count: int, half_life: float) -> Floats:
    """A persistent series with mean zero and a standard deviation of one from its first step."""
    keep = 0.5 ** (1 / half_life)
    steps = rng.standard_normal(count)
    steps[1:] *= np.sqrt((1 + keep) / (1 - keep))
    return smoothed(steps, half_life)
