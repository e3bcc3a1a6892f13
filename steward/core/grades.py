"""Code's grade of a trade: what the symbol did afterwards, against the benchmark."""

from enum import StrEnum

from steward.core.orders import Side

HORIZONS = (1, 5, 20)
"""Trading days after the trade at whose close it is graded."""
HEADLINE_HORIZON = 5
"""The horizon that feeds memory and learning."""

# Within this margin of the benchmark over five days, a trade is early and not yet wrong. It grows
# with the square root of the horizon, as noise does.
_MARGIN = 0.02


class Grade(StrEnum):
    CORRECT = "correct"
    PREMATURE = "premature"
    WRONG = "wrong"


def grade(side: Side, excess_return: float, horizon: int) -> Grade:
    """A purchase is correct if the symbol then beat the benchmark, a sale if it did not."""
    advantage = excess_return if side is Side.BUY else -excess_return
    if advantage > 0 or (advantage == 0 and side is Side.SELL):
        return Grade.CORRECT
    margin = _MARGIN * (horizon / HEADLINE_HORIZON) ** 0.5
    return Grade.PREMATURE if advantage >= -margin else Grade.WRONG
