"""Which splits and dividends are still in a file's prices, so that each counts exactly once."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from steward.data.files.headings import PRICES, heading_key
from steward.data.files.rows import PriceRows
from steward.data.files.split_detection import unlisted_splits
from steward.errors import InputError
from steward.market.bars import Bars, Floats
from steward.market.calendar import Calendar

# A smaller split cannot be told from a day's move by the prices alone.
_EVIDENT = np.log(1.2)
_SAME_RETURN = 0.02
_DECISIVE = np.log(20)
"""The log of the odds at which a reading needs no caution."""
_ODDS_IF_SAYS_ADJUSTED = np.log(1000)
"""In favour of a file whose layout says that it is adjusted for dividends."""
_MOST_EX_DATES = 0.1
_LEAST_BONUS = 1.097


def daily_bars(rows: PriceRows, calendar: Calendar) -> Bars:
    values = rows.values
    steps = _adjustment_steps(rows)
    split, applied = _listed_splits(rows, steps)
    dividend = _listed_dividends(rows, steps, split, applied)
    if steps is not None:
        _add_implied_events(rows, steps, split, dividend)
    elif "previous_close" in values:
        _add_previous_close_events(rows, split, dividend, calendar)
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
    upright = np.where(inverted, 1 / listed, listed)
    return np.where(applied, 1, upright), np.where(applied, listed, 1)


def _listed_dividends(
    rows: PriceRows, steps: Floats | None, split: Floats, applied: Floats
) -> Floats:
    listed = np.nan_to_num(rows.values.get("dividend", np.zeros(len(rows))))
    says_adjusted = _from_yfinance(rows) if steps is None else bool((steps == 1).all())
    stated = rows.table.settings.dividends_in_prices is not None
    if listed.any() and (stated or says_adjusted or (steps is None and (applied != 1).any())):
        return _unpaid_dividends(rows, listed, split, applied, says_adjusted)
    return listed


def _add_implied_events(rows: PriceRows, steps: Floats, split: Floats, dividend: Floats) -> None:
    """Adds the splits and dividends that the adjusted close shows and no column lists."""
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


def _unpaid_dividends(
    rows: PriceRows, listed: Floats, split: Floats, applied: Floats, says_adjusted: bool
) -> Floats:
    """The listed dividends to pay, where the prices are adjusted for splits and perhaps for these.

    A price that is not adjusted for a dividend opens lower by it. The likeliest of three readings
    is taken: already in the prices; payable as listed; or payable once divided by later splits.
    """
    later_splits = np.append(applied[:0:-1].cumprod()[::-1], 1)
    readings = np.array([np.zeros(len(rows)), listed, listed / later_splits])
    odds = _log_likelihoods(rows, readings, split)
    odds[0] += _ODDS_IF_SAYS_ADJUSTED * says_adjusted
    odds[2] -= _DECISIVE  # Most vendors that adjust prices for a split adjust dividends too.
    if (stated := rows.table.settings.dividends_in_prices) is not None:
        odds[0] = np.inf if stated else -np.inf
    best = int(odds.argmax())
    rivals = (readings != readings[best]).any(axis=1)
    if stated is None and (odds[rivals] > odds[best] - _DECISIVE).any():
        rows.table.report.cautions["dividends_unclear"] = (
            "the prices hardly show whether they already allow for the listed dividends, which "
            f"were {'paid' if best else 'not paid'}. Set dividends_in_prices to true or false in "
            "files.toml, or add the adjusted close."
        )
    notes = (
        "listed dividend is already in the prices: not paid again",
        "prices are not adjusted for the listed dividend: paid",
        "prices are adjusted for splits alone: listed dividend paid, divided by later splits",
    )
    rows.note(listed > 0, notes[best])
    dividends: Floats = readings[best]
    return dividends


def _log_likelihoods(rows: PriceRows, readings: Floats, split: Floats) -> Floats:
    """How well each reading fits the falls on ex-dates, with other nights as Laplace noise."""
    before = rows.values["close"][:-1] / split[1:]
    falls, yields = 1 - rows.values["open"][1:] / before, readings[:, 1:] / before
    ex_dates = yields[1] > 0
    noise = max(float(np.abs(falls[~ex_dates]).mean()) if (~ex_dates).any() else 1, 1e-3)
    likelihoods: Floats = -np.abs(falls - yields)[:, ex_dates].sum(axis=1) / noise
    return likelihoods


def _add_previous_close_events(
    rows: PriceRows, split: Floats, dividend: Floats, calendar: Calendar
) -> None:
    """Chinese exchanges restate the previous close on an ex-date, so the difference is the event.

    Bonus shares come in whole shares for each ten. The rest of the difference is paid as cash.
    """
    stated, open_ = rows.values["previous_close"], rows.values["open"]
    before = np.append(np.nan, rows.values["close"][:-1])
    differs = (np.abs(before - stated) > 0.0051 * np.minimum(before, 1)) & (split == 1)
    differs &= np.nan_to_num(rows.values.get("dividend", dividend)) == 0
    step = before / stated
    # No event raises the previous close a little, so such rows show a column that means otherwise.
    raised = differs & (step < 1) & (step > 1 / _LEAST_BONUS)
    is_usable = differs.sum() <= max(3, _MOST_EX_DATES * len(rows))
    is_usable &= 4 * raised.sum() <= differs.sum()
    events = np.zeros(len(rows), bool)
    for row in np.flatnonzero(differs & ~raised & is_usable).tolist():
        is_cash = 1 < step[row] < _LEAST_BONUS
        opens_there = abs(open_[row] - stated[row]) < abs(open_[row] - before[row])
        if (is_cash or opens_there) and _follows_last_session(rows, row, calendar):
            split[row] = np.floor(step[row] * 10.03) / 10 if 1 < step[row] < 10 else step[row]
            cash = before[row] / split[row] - stated[row]
            dividend[row], events[row] = round(cash, 6) if is_cash or cash > 0.0101 else 0, True
    heading = rows.table.heading("previous_close")
    rows.note(events & (split != 1), f"bonus shares or split inferred from {heading}")
    rows.note(events & (dividend > 0), f"dividend inferred from {heading}")
    if (unexplained := differs & ~events).any():
        rows.note(unexplained, f"{heading} is not the close of the row before: not used")
        rows.table.report.cautions["previous_close"] = (
            f"{heading} differs from the close before it on rows where no dividend or split could "
            "be inferred. Rows may be missing, or an event lost: `steward data check` names them."
        )


def _follows_last_session(rows: PriceRows, row: int, calendar: Calendar) -> bool:
    """Whether no session is missing before the row, whose previous close would be that one's."""
    before, day = rows.times[row - 1], rows.times[row]
    if np.busday_count(before, day) <= 1:
        return True
    with suppress(InputError):
        return bool(calendar.session_after(before.item()).day == day.item())
    return False
