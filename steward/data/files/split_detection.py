"""Tells a split that no column mentions from a real crash or takeover.

A split moves the price overnight by a round ratio, on a day when about the usual money changes
hands. News of that size brings many times the usual trade. What is neither is refused.
Anything can happen during a halt, so a large move across one always brings a caution.
"""

import numpy as np

from steward.data.files.rows import PriceRows
from steward.errors import InputError
from steward.market.bars import Floats, untraded

_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100.0])
_NEARLY_DOUBLE = 1.8
# How far the gap may be from the ratio, and the day's high over its low.
_RATIO_SLACK, _CALM_RANGE = 0.06, 1.20
_EXACT_SLACK, _QUIET_RANGE = 0.03, 1.08
_HEAVY_TURNOVER = 4.0
"""Times the usual turnover."""
_LONGEST_BREAK = np.timedelta64(10, "D")
_LONGEST_HALT = np.timedelta64(100, "D")
"""Over a longer break, a price can move by any ratio."""
_LEAST_RATIO_IN_HALT = 4


def unlisted_splits(rows: PriceRows, split: Floats, dividend: Floats) -> Floats:
    """New shares for each old one, beyond the `split` and `dividend` that are known."""
    values = rows.values
    gaps = np.ones(len(rows))
    gaps[1:] = values["close"][:-1] / (split * (values["open"] + dividend))[1:]
    stated = ~np.isnan(values["split"]) if "split" in values else np.zeros(len(rows), bool)
    found = np.ones(len(rows))
    idle = untraded(values["high"], values["low"], values.get("volume", np.ones(len(rows))))
    large = (gaps > 1.45) | (gaps < 1 / _NEARLY_DOUBLE)
    for row in np.flatnonzero(large).tolist():
        long_break = rows.times[row] - rows.times[row - 1] > _LONGEST_BREAK
        halted = bool(long_break or idle[row - 1])
        if not stated[row] and long_break:
            found[row] = _split_ratio_after_break(rows, row, float(gaps[row]))
        elif not stated[row]:
            found[row] = _split_ratio(rows, row, gaps, halted)
        line = rows.table.lines[rows.rows[row]]
        verdict = f"read as a {_name(found[row])} split" if found[row] != 1 else "taken as real"
        move = (
            f"{1 / gaps[row] - 1:+.0%} from the close of {rows.times[row - 1]} to the open of "
            f"{rows.times[row]}: {verdict} (line {line})"
        )
        rows.notes.append(move)
        if halted and not stated[row]:
            rows.table.report.cautions.setdefault(
                "move_in_halt",
                f"the price moves across a halt, {move}. If that is wrong, write on that line, in "
                "a column named split, the new shares for each old one, or 1 for a real move.",
            )
    return found


def _split_ratio_after_break(rows: PriceRows, row: int, gap: float) -> float:
    """Only a large, round ratio on a calm day of about the usual turnover is a split."""
    ratio = _nearest_ratio(gap)
    evident = (
        rows.times[row] - rows.times[row - 1] <= _LONGEST_HALT
        and max(ratio, 1 / ratio) >= _LEAST_RATIO_IN_HALT
        and abs(gap / ratio - 1) < _RATIO_SLACK
        and rows.values["high"][row] / rows.values["low"][row] < _CALM_RANGE
        and 1 / _HEAVY_TURNOVER < _turnover(rows, row) < _HEAVY_TURNOVER
    )
    return ratio if evident else 1


def _nearest_ratio(gap: float) -> float:
    ratios = np.append(_RATIOS, 1.5) if gap > 1 else 1 / _RATIOS
    return float(ratios[np.abs(np.log(ratios / gap)).argmin()])


def _split_ratio(rows: PriceRows, row: int, gaps: Floats, halted: bool) -> float:
    gap, turnover = float(gaps[row]), _turnover(rows, row)
    day_range = rows.values["high"][row] / rows.values["low"][row]
    ratio = _nearest_ratio(gap)
    exact = abs(gap / ratio - 1) < _EXACT_SLACK and day_range < _QUIET_RANGE
    # A penny stock can open far from its close and trade back at it that day. A split never does.
    before = rows.values["close"][row - 1]
    if (
        before < 1
        and rows.values["low"][row] / _CALM_RANGE < before < rows.values["high"][row] * _CALM_RANGE
    ):
        return 1
    if 1 < gap < _NEARLY_DOUBLE:
        # 3-for-2 is also a bad night for a stock or a 3x fund, so it is never assumed.
        if exact and not turnover > _HEAVY_TURNOVER / 2:
            raise _unclear_move(rows, row, gap, ratio)
        return 1
    if turnover > _HEAVY_TURNOVER:
        # A takeover holds a price still; a crash does not.
        if exact and gap > 1:
            raise _unclear_move(rows, row, gap, ratio)
        return 1
    if np.isnan(turnover) and max(ratio, 1 / ratio) < 4:
        evident = exact and gap > 1
    else:
        evident = abs(gap / ratio - 1) < _RATIO_SLACK and day_range < _CALM_RANGE
    # A mistyped price comes back the next day.
    undone = any(abs(np.log(gap * gaps[near])) < 0.2 for near in (row - 1, (row + 1) % len(gaps)))
    # A company that has failed reopens wildly, and is worth too little for much money to trade.
    if halted and gap > 1 and day_range >= _CALM_RANGE and not undone:
        return 1
    if undone or not evident:
        raise _unclear_move(rows, row, gap, ratio)
    return ratio


def _turnover(rows: PriceRows, row: int) -> float:
    """The day's money traded over that of the days before; NaN where unknown.

    Some vendors adjust the volume and not the prices, which only makes a split look calmer.
    """
    if "volume" not in rows.values:
        return np.nan
    money = rows.values["volume"][: row + 1] * rows.values["close"][: row + 1]
    before = money[:-1][money[:-1] > 0][-20:]
    return float(money[-1] / np.median(before)) if len(before) else np.nan


def _name(ratio: float) -> str:
    return (
        "3-for-2" if ratio == 1.5 else f"{ratio:g}-for-1" if ratio > 1 else f"1-for-{1 / ratio:g}"
    )


def _unclear_move(rows: PriceRows, row: int, gap: float, ratio: float) -> InputError:
    return InputError(
        f"{rows.table.place(rows.rows[row])}: the price moves {1 / gap - 1:+.0%} overnight, which "
        "may be a split, a wrong price or a real move. Correct the price, or in a column named "
        f"split write on this line the new shares for each old one ({ratio:.4g} for "
        f"{_name(ratio)}), or 1 if the move is real."
    )
