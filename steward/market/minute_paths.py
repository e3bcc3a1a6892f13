"""One price a minute for a session, made up to agree with the bars that are known.

From a daily bar alone, the path is a random walk that happens to open and close at about the same
places in its range, stretched to fit. Pinning the high and the low at chosen times is simpler,
but then the morning predicts the afternoon. Intraday bars are joined by Brownian bridges.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import accumulate, repeat
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steward.market.bars import Bar, Bars, Floats, IntradayBars
from steward.market.calendar import Session

HELD_MINUTES = 6
"""The opening price holds this long, so the morning decision sees nothing of the rest of a bar."""

# Two vendors' prices for one moment differ by up to about this share.
_AGREEMENT = 0.005
_WALKS = 1024
# So many walks fit in the processor's cache together. It divides their number.
_CACHED_WALKS = 32
# The seed chooses among this many of the walks that best fit a bar.
_NEAREST = 6
# Correlations are rounded to these, so that symbols can share the day's walks.
_CORRELATIONS = -0.95, -0.5, 0.0, 0.25, 0.45, 0.6, 0.8, 0.95
_USUAL_CORRELATION = 0.6
_CORRELATION_DAYS, _FEWEST_DAYS = 120, 20
# As a share of the day's range. Real bars already supply most of the movement.
_BRIDGE_VOLATILITY = 0.1
_MINUTE = timedelta(minutes=1)

Pins = dict[int, float]


def stable_hash(*parts: object) -> int:
    """128 bits that depend on these values alone, in any process: randomness without state."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=16).digest())


def trading_minutes(session: Session) -> list[datetime]:
    count = (session.close - session.open) // _MINUTE
    minutes = list(accumulate(repeat(_MINUTE, count - 1), add, initial=session.open))
    return [minute for minute in minutes if session.is_open(minute)] if session.lunch else minutes


@dataclass(frozen=True, slots=True, eq=False)
class RandomWalks:
    """Candidates for a day's paths. Each starts at zero, in the last minute of the held open."""

    own: NDArray[np.float32]
    """A row for each walk."""
    shared: NDArray[np.float32]
    """Added to every one of them."""
    low: NDArray[np.float32]
    span: NDArray[np.float32]
    ends: NDArray[np.complex64]
    """Where each opens (real) and closes (imaginary) in its range, from 0 to 1."""


def _shifted_walks(own: NDArray[np.float32], shared: NDArray[np.float32]) -> list[RandomWalks]:
    """The walks that result from adding each row of `shared`."""
    # They are laid end to end, which numpy works through faster than short rows.
    tiled = np.tile(shared, _CACHED_WALKS)
    walks, starts = np.empty_like(tiled), np.arange(0, tiled.size, own.shape[1])
    lows, highs = [], []
    for some in own.reshape(-1, tiled.shape[1]):
        np.add(some, tiled, out=walks)
        lows.append(np.minimum.reduceat(walks.ravel(), starts).reshape(len(shared), -1))
        highs.append(np.maximum.reduceat(walks.ravel(), starts).reshape(len(shared), -1))
    low, last = np.hstack(lows), own[:, -1] + shared[:, -1:]
    span = np.hstack(highs) - low
    ends = (-low + 1j * (last - low)) / span
    return [RandomWalks(own, *each) for each in zip(shared, low, span, ends, strict=True)]


class PathRequest(NamedTuple):
    bar: Bar
    seed: int
    walks: RandomWalks
    """Those to choose from."""


def _choose_walks(requests: Sequence[PathRequest]) -> list[int]:
    """For each bar, the number of a walk that opens and closes about where it does."""
    distances = np.empty((len(requests), _WALKS), np.float32)
    for row, (bar, _, walks) in zip(distances, requests, strict=True):
        ends = complex(bar.open - bar.low, bar.close - bar.low) / (bar.high - bar.low)
        np.abs(walks.ends - ends, out=row)
    nearest, rows = np.empty((len(requests), _NEAREST), int), np.arange(len(requests))
    for place in range(_NEAREST):  # Four times as quick as argpartition.
        nearest[:, place] = best = distances.argmin(axis=1)
        distances[rows, best] = np.inf
    nearest.sort()
    # Stretching forgets how wide a walk was. Chosen evenly, narrow walks would count for too
    # much, and the morning would correlate with the afternoon at about 0.07.
    spans = [each.walks.span[numbers] for each, numbers in zip(requests, nearest, strict=True)]
    odds = (np.array(spans, float) ** 2).cumsum(axis=1).tolist()
    return [
        numbers[bisect_left(sums, sums[-1] * (each.seed % 2**32 / 2**32))]
        for numbers, sums, each in zip(nearest.tolist(), odds, requests, strict=True)
    ]


@lru_cache(maxsize=4)
def independent_walks(minutes: int, seed: int) -> RandomWalks:
    """For every session of that length."""
    steps = np.random.default_rng(stable_hash(seed)).standard_normal(
        (minutes - HELD_MINUTES + 1, _WALKS), np.float32
    )
    steps[0] = 0
    nothing_shared = np.zeros((1, len(steps)), np.float32)
    return _shifted_walks(steps.cumsum(axis=0).T.copy(), nothing_shared)[0]


def as_walk(independent: RandomWalks, bar: Bar, path: Floats, seed: int) -> Floats:
    """The path that a bar got from that seed, back in the units of the walks."""
    span = independent.span.item(_choose_walks([PathRequest(bar, seed, independent)])[0])
    return (path[HELD_MINUTES - 1 :] - bar.open) * (span / (bar.high - bar.low))


def walks_following(
    independent: RandomWalks, leader: Floats, correlations: Sequence[float]
) -> list[RandomWalks]:
    """Walks that have each of those correlations with the leader."""
    shared = [leader * (each / (1 - each**2) ** 0.5) for each in correlations]
    return _shifted_walks(independent.own, np.array(shared, np.float32))


def correlation_through(day: date, bars: Bars, benchmark: Bars) -> float:
    """Of the two symbols' recent moves from open to close, which no split or dividend touches."""
    one, other = (each.through(day, _CORRELATION_DAYS) for each in (bars, benchmark))
    own, others = one.close / one.open, other.close / other.open
    if not np.array_equal(one.days, other.days):
        own, others = own[np.isin(one.days, other.days)], others[np.isin(other.days, one.days)]
    moves = np.array([own, others])
    if len(own) < _FEWEST_DAYS or not np.ptp(moves, axis=1).all():
        return _USUAL_CORRELATION
    own, others = moves - moves.mean(axis=1, keepdims=True)
    measured = float(own @ others / np.sqrt((own @ own) * (others @ others)))
    return min(_CORRELATIONS, key=lambda rounded: abs(rounded - measured))


def known_path(
    bar: Bar, minutes: Sequence[datetime], intraday: IntradayBars | None, seed: int
) -> Floats | None:
    """The path of a day that is flat or has intraday bars. Any other needs `stretched_paths`."""
    if bar.high == bar.low:
        return np.full(len(minutes), float(bar.open))
    if intraday and (pins := _intraday_pins(bar, minutes, intraday)):
        return _bridged(bar, pins, len(minutes), seed)
    return None


def stretched_paths(requests: Sequence[PathRequest]) -> Floats:
    """A row of prices for each bar: first the open, last the close, touching the high and the low.

    No row depends on the other bars. They are made together only because that is quicker.
    """
    bars, numbers = [each.bar for each in requests], _choose_walks(requests)
    chosen = np.empty((len(bars), len(requests[0].walks.shared)))
    inner, paths = chosen[:, 1:-1], np.empty((len(bars), HELD_MINUTES + chosen.shape[1] - 1))
    for row, ((bar, _, walks), number) in enumerate(zip(requests, numbers, strict=True)):
        chosen[row] = walks.own[number] + walks.shared
        low = walks.low.item(number)
        levels = [low, 0.0, chosen.item(row, -1), low + walks.span.item(number)]
        prices = [bar.low, bar.open, bar.close, bar.high]
        if levels[2] < 0:
            levels[1:3], prices[1:3] = levels[2:0:-1], prices[2:0:-1]
        paths[row, HELD_MINUTES:-1] = np.interp(inner[row], levels, prices)
    opens, highs, lows, closes = np.array([(b.open, b.high, b.low, b.close) for b in bars]).T
    paths[:, :HELD_MINUTES], paths[:, -1] = opens[:, None], closes
    # A walk's own extreme may be its first or last step, which the open and the close take.
    rows = np.arange(len(bars))
    paths[rows, HELD_MINUTES + inner.argmin(axis=1)] = lows
    paths[rows, HELD_MINUTES + inner.argmax(axis=1)] = highs
    return paths


def _bridged(bar: Bar, pins: Pins, count: int, seed: int) -> Floats:
    pins = pins | {0: bar.open, HELD_MINUTES - 1: bar.open, count - 1: bar.close}
    steps, pinned = np.arange(count), sorted(pins)
    volatility = _BRIDGE_VOLATILITY * (bar.high - bar.low) / count**0.5
    walk = np.random.default_rng(seed).normal(0, volatility, count).cumsum()
    path: Floats = walk + np.interp(steps, pinned, [pins[step] - walk[step] for step in pinned])
    # Reflected rather than cut off, or the price would sit on an extreme for minutes on end.
    path = bar.high - np.abs(bar.high - path)
    path = np.minimum(bar.low + np.abs(path - bar.low), bar.high)
    path[:HELD_MINUTES] = bar.open
    path[pinned] = [pins[step] for step in pinned]
    return path


def _intraday_pins(bar: Bar, minutes: Sequence[datetime], intraday: IntradayBars) -> Pins | None:
    """Pins from the day's intraday bars in the daily bar's terms, or None if the two disagree."""
    length = intraday.minutes * _MINUTE
    bounds = [_naive(minutes[0] - length), _naive(minutes[-1])]
    rows = range(*intraday.starts.searchsorted(np.array(bounds), side="right"))
    if not rows:
        return None
    starts = [intraday.starts[row].item().replace(tzinfo=UTC) for row in rows]
    if starts[-1] + length > minutes[-1]:
        scale = bar.close / intraday.close[rows[-1]]
    elif starts[0] == minutes[0]:
        scale = bar.open / intraday.open[rows[0]]
    else:
        scale = 1.0
    high, low = intraday.high[rows].max() * scale, intraday.low[rows].min() * scale
    if high > bar.high * (1 + _AGREEMENT) or low < bar.low * (1 - _AGREEMENT):
        return None

    pins: Pins = {}
    for row, start in zip(rows, starts, strict=True):
        first = max(bisect_left(minutes, start), HELD_MINUTES)
        last = min(bisect_left(minutes, start + length), len(minutes) - 1) - 1
        if first > last:
            continue
        prices = [intraday.open[row], intraday.low[row], intraday.high[row], intraday.close[row]]
        if prices[-1] < prices[0]:
            prices[1:3] = prices[2:0:-1]
        # In a bar of under four minutes, later prices take the place of earlier ones.
        for third, price in enumerate(prices):
            pins[first + (last - first) * third // 3] = min(max(price * scale, bar.low), bar.high)
    return _reaching_extremes(pins, bar, len(minutes)) if len(pins) > 2 else None


def _reaching_extremes(pins: Pins, bar: Bar, count: int) -> Pins:
    """An extreme that no intraday bar shows fell in the time that they do not cover."""
    before, after = range(HELD_MINUTES, min(pins)), range(max(pins) + 1, count - 1)
    gap = max(before, after, range(HELD_MINUTES, HELD_MINUTES + 2), key=len)
    top, bottom = max(pins, key=pins.__getitem__), min(pins, key=pins.__getitem__)
    for third, (extreme, nearest) in enumerate([(bar.high, top), (bar.low, bottom)], start=1):
        shown = abs(pins[nearest] / extreme - 1) < _AGREEMENT / 5 and top != bottom
        pins[nearest if shown and nearest not in gap else gap[len(gap) * third // 3]] = extreme
    return pins


def _naive(moment: datetime) -> np.datetime64:
    return np.datetime64(int(moment.timestamp()), "s")
