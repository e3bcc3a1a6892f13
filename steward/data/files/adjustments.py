"""Which splits and dividends are still in a file's prices, so that each counts exactly once."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from steward.data.files.dividends import add_previous_close_events, unpaid_dividends
from steward.data.files.headings import PRICES
from steward.data.files.rows import PriceRows
from steward.data.files.split_detection import unlisted_splits
from steward.data.files.table import heading_key
from steward.market.bars import Bars, Floats
from steward.market.calendar import Calendar

# A smaller split cannot be told from a day's move by the prices alone.
_EVIDENT = np.log(1.2)
_SAME_RETURN = 0.02


def daily_bars(rows: PriceRows, calendar: Callable[[], Calendar]) -> Bars:
    values = rows.values
    steps = _adjustment_steps(rows)
    split, applied = _listed_splits(rows, steps)
    dividend = _listed_dividends(rows, steps, split, applied)
    if steps is not None:
        _add_implied_events(rows, steps, split, dividend)
    elif "previous_close" in values:
        add_previous_close_events(rows, split, dividend, calendar)
    split *= unlisted_splits(rows, split, dividend)
    if "dividend" in values:
        whole_price = dividend * split >= np.append(np.inf, values["close"][:-1])
        fix = "Write it as cash for each share, in the currency of the prices."
        rows.refuse(whole_price, "dividend", "is more than the share's price", fix)
    splits, dividends = int((split != 1).sum()), int((dividend > 0).sum())
    if splits or dividends:
        rows.notes.append(f"held as traded; splits: {splits}, dividends: {dividends}")
    open_, high, low, close = (values[field] for field in PRICES)
    volume = values.get("volume", np.full(len(rows), np.nan))
    return Bars(rows.times, open_, high, low, close, volume, split, dividend)


def _adjustment_steps(rows: PriceRows) -> Floats | None:
    """By how much the adjusted close gains on the close each day: 4 at a 4-for-1 split."""
    if "adjusted" not in rows.values or np.isnan(rows.values["adjusted"]).all():
        return None
    close, adjusted = rows.values["close"], rows.values["adjusted"]
    known = np.flatnonzero(~np.isnan(adjusted))
    factor = adjusted[known] / close[known]
    rounding = _rounding(close[known]) + _rounding(adjusted[known])
    noise = np.maximum(rounding, 2e-5)
    change = factor[1:] / factor[:-1]
    # No event makes the factor dip, so dips show how much noise the column has.
    dips = 1 - change[(change < 1) & (change > 0.98)]
    if len(dips) > 5:
        noise = np.maximum(noise, 0.75 * np.sort(dips)[-2])
    steps = np.ones(len(rows))
    steps[known[1:]] = np.where(np.abs(change - 1) > noise[1:] + noise[:-1], change, 1)
    return steps


def _rounding(prices: Floats) -> Floats:
    """The most that rounding has moved each price, as a share of it."""
    for decimals in (2, 3, 4, 5):
        if np.allclose(prices, prices.round(decimals), rtol=1e-12, atol=0):
            return 0.5 / 10.0**decimals / prices
    return 0.5e-6 / prices


def _from_yfinance(rows: PriceRows) -> bool:
    return "split" in rows.table and heading_key(rows.table.heading("split")) == "stocksplits"


def _listed_splits(rows: PriceRows, steps: Floats | None) -> tuple[Floats, Floats]:
    """The listed splits that the prices still show, and those already applied to them."""
    listed = np.nan_to_num(rows.values.get("split", np.ones(len(rows))), nan=1).round(4)
    listed[0] = 1  # There is no earlier price for it to apply to.
    listed[listed == 0] = 1
    size = np.log(listed)
    # A spin-off, listed as a dividend, can take back all that a reverse split adds to the price.
    paid = np.nan_to_num(rows.values.get("dividend", np.zeros(len(rows))) * listed)[1:]
    before = rows.values["close"][:-1]
    before = np.where((listed[1:] < 1) & (paid < before), before - paid, before)
    seen = np.log(np.append(1, before / rows.values["open"][1:]))
    evident = np.abs(size) >= _EVIDENT
    shown = np.abs(np.abs(seen) - np.abs(size)) < np.abs(size) / 2
    if steps is not None and (steps != 1).any():
        shown = np.where(evident, shown, np.abs(np.log(steps) - size) < np.abs(size) / 2)
    else:
        shown[~evident] = shown[evident].all() if evident.any() else not _from_yfinance(rows)
    applied = (size != 0) & ~shown
    rows.note(applied, "listed split is already in the prices: not applied again")
    inverted = evident & shown & (seen * size < 0)
    rows.note(inverted, "split is written as old shares for each new one: inverted")
    return np.where(applied, 1, np.where(inverted, 1 / listed, listed)), np.where(
        applied, listed, 1
    )


def _listed_dividends(
    rows: PriceRows, steps: Floats | None, split: Floats, applied: Floats
) -> Floats:
    listed = np.nan_to_num(rows.values.get("dividend", np.zeros(len(rows))))
    says_adjusted = _from_yfinance(rows) if steps is None else bool((steps == 1).all())
    stated = rows.table.settings.dividends_in_prices is not None
    if listed.any() and (stated or says_adjusted or (steps is None and (applied != 1).any())):
        return unpaid_dividends(rows, listed, split, applied, says_adjusted)
    return listed


def _add_implied_events(rows: PriceRows, steps: Floats, split: Floats, dividend: Floats) -> None:
    """Whatever the adjusted close allows for and no column lists."""
    close, open_ = rows.values["close"], rows.values["open"]
    splits, payments = np.zeros((2, len(rows)), bool)
    for row in np.flatnonzero(steps != 1).tolist():
        step = steps[row] / split[row]
        if abs(np.log(step)) > _EVIDENT and dividend[row] == 0:
            gap = close[row - 1] / open_[row] / split[row]
            if abs(np.log(gap / step)) > abs(np.log(gap)):
                continue  # The jump is in the adjusted column, so the fault is too.
            ratio = _simple_ratio(step)
            if ratio is not None or step < 1:
                split[row] *= ratio or step
                step, splits[row] = steps[row] / split[row], True
        listed_here = dividend[max(0, row - 1) : row + 2].any()
        if step > (1.001 if split[row] != 1 else 1) and not listed_here:
            dividend[row], payments[row] = close[row - 1] / split[row] * (1 - 1 / step), True
    heading = rows.table.heading("adjusted")
    rows.note(splits, f"split inferred from {heading}")
    rows.note(payments, f"dividend inferred from {heading}")


def _simple_ratio(step: float) -> float | None:
    """The split that a step stands for, allowing for a dividend on the same day."""
    for denominator in (1, 2, 4):
        ratio = float(Fraction(max(step, 1 / step)).limit_denominator(denominator))
        ratio = ratio if step > 1 else 1 / ratio
        if -0.003 < step / ratio - 1 < _SAME_RETURN:
            return ratio
    return None
