"""The numbers behind the sizer, the caps and the breaker.

The backtest compiles these very functions, so each takes and returns plain numbers and calls no
other. Comparisons are written so that a NaN gives no shares, fits no cap and trips nothing.
"""

# Absorbs binary rounding, so that a figure exactly on a limit counts as on it.
EPSILON = 1e-9


def shares_for_weight(weight: float, equity: float, price: float) -> int:
    """Whole shares worth at most `weight` of equity."""
    if not (weight > 0 and equity > 0 and price > 0):
        return 0
    return int(weight * equity / price + EPSILON)


def risk_per_share(price: float, stop: float, atr: float, stop_atr: float) -> float:
    """The distance that sizing uses. A stop tighter than the default buys no extra size."""
    return max(stop_atr * atr, price - stop)


def shares_for_risk(risk_fraction: float, equity: float, distance: float) -> int:
    """Whole shares that lose at most `risk_fraction` of equity over `distance`."""
    if not (equity > 0 and distance > 0):
        return 0
    return int(risk_fraction * equity / distance + EPSILON)


def worth_trading(change: int, price: float, equity: float, min_weight: float) -> bool:
    """Whether a change of shares moves the weight by at least `min_weight`."""
    return change != 0 and abs(change) * price >= (min_weight - EPSILON) * equity


def worth_selling(excess: float, lot: int, price: float, equity: float, min_weight: float) -> bool:
    """Whether a holding that is `excess` shares too large, before any rounding, is trimmed.

    Judged after rounding down, the least excess would sell a whole share or board lot.
    """
    return excess >= lot / 2 - EPSILON and excess * price >= (min_weight - EPSILON) * equity


def within_cap(exposure: float, equity: float, cap: float) -> bool:
    """Whether an exposure, in money, is at most `cap` of equity on either side of zero."""
    return equity > 0 and abs(exposure) <= (cap + EPSILON) * equity


def breaker_trips(equity: float, previous_equity: float, max_loss: float) -> bool:
    """Whether the loss since the previous close is `max_loss` or more."""
    return previous_equity > 0 and 1.0 - equity / previous_equity >= max_loss - EPSILON
