"""One price a minute for a session, made up to agree with the bars that are known.

A path is pinned at some minutes and wanders between them as a Brownian bridge.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from steward.market.bars import Bar, Floats, IntradayBars
from steward.market.calendar import Session

HELD_MINUTES = 6
"""The opening price holds this long, so the morning decision sees nothing of the rest of a bar."""

# Two vendors' prices for one moment differ by up to about this share.
_AGREEMENT = 0.005
# How often the extreme that lies against the day's direction comes first.
_DIP_FIRST = 0.8
_MINUTE = timedelta(minutes=1)

Pins = dict[int, float]


def stable_hash(*parts: object) -> int:
    """128 bits that depend on these values alone, in any process: randomness without state."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=16).digest())


def trading_minutes(session: Session) -> list[datetime]:
    count = (session.close - session.open) // _MINUTE
    # Times compare many times faster when they share the clock's very tzinfo.
    first = session.open.astimezone(UTC)
    minutes = [first + n * _MINUTE for n in range(count)]
    return [minute for minute in minutes if session.is_open(minute)] if session.lunch else minutes


def minute_path(
    bar: Bar, minutes: Sequence[datetime], intraday: IntradayBars | None, seed: int
) -> Floats:
    """A price for each minute: first the open, last the close, touching the high and the low."""
    random = np.random.default_rng(seed)
    count = len(minutes)
    pins = _intraday_pins(bar, minutes, intraday) if intraday else None
    if not pins:
        early, late = sorted(random.permutation(count - HELD_MINUTES - 1)[:2].tolist())
        low_first = (bar.close >= bar.open) == (random.random() < _DIP_FIRST)
        first, second = (bar.low, bar.high) if low_first else (bar.high, bar.low)
        pins = {HELD_MINUTES + early: first, HELD_MINUTES + late: second}
        roughness = 0.5
    else:
        roughness = 0.1  # Real bars already supply most of the movement.
    pins |= {0: bar.open, HELD_MINUTES - 1: bar.open, count - 1: bar.close}

    steps, pinned = np.arange(count), sorted(pins)
    walk = random.normal(0, roughness * (bar.high - bar.low) / count**0.5, count).cumsum()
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
