"""Dividends and bonus shares that only the prices on the ex-date reveal."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from steward.data.files.rows import PriceRows
from steward.errors import InputError
from steward.market.bars import Floats
from steward.market.calendar import Calendar

_DECISIVE = np.log(20)
"""The log of the odds at which a reading needs no caution."""
_ODDS_OF_A_LABEL = np.log(1000)
"""In favour of a file whose layout says that it is adjusted for dividends."""
_MOST_EX_DATES = 0.1
_LEAST_BONUS = 1.097


def unpaid_dividends(
    rows: PriceRows, listed: Floats, split: Floats, applied: Floats, says_adjusted: bool
) -> Floats:
    """The listed dividends to pay, where the prices are adjusted for splits and perhaps for these.

    A price that is not adjusted for a dividend opens lower by it. The likeliest of three readings
    is taken: already in the prices; payable as listed; or payable once divided by later splits.
    """
    later_splits = np.append(applied[:0:-1].cumprod()[::-1], 1)
    readings = np.array([np.zeros(len(rows)), listed, listed / later_splits])
    odds = _log_likelihoods(rows, readings, split)
    odds[0] += _ODDS_OF_A_LABEL * says_adjusted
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
    """Of the overnight falls on ex-dates, taking other nights' moves as Laplace noise."""
    before = rows.values["close"][:-1] / split[1:]
    falls, yields = 1 - rows.values["open"][1:] / before, readings[:, 1:] / before
    ex_dates = yields[1] > 0
    noise = max(float(np.abs(falls[~ex_dates]).mean()) if (~ex_dates).any() else 1, 1e-3)
    likelihoods: Floats = -np.abs(falls - yields)[:, ex_dates].sum(axis=1) / noise
    return likelihoods


def add_previous_close_events(
    rows: PriceRows, split: Floats, dividend: Floats, calendar: Callable[[], Calendar]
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


def _follows_last_session(rows: PriceRows, row: int, calendar: Callable[[], Calendar]) -> bool:
    """After a missing row, the previous close is that of a day which the file lacks."""
    before, day = rows.times[row - 1], rows.times[row]
    if np.busday_count(before, day) <= 1:
        return True
    with suppress(InputError):
        return bool(calendar().session_after(before.item()).day == day.item())
    return False
