"""Words an adjustment by what really came of it, which its reason code alone does not say."""

from collections.abc import Sequence
from dataclasses import dataclass

from steward.core.orders import Goal, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.tables import AdjustmentRow

REFUSING_STAGES = (Stage.RULES, Stage.EXECUTION)
REFUSALS = frozenset(
    {
        Reason.BAD_ACCOUNT,
        Reason.BAD_PRICE,
        Reason.BOARD_LOT,
        Reason.BAD_TARGET,
        Reason.NO_TRIGGER,
        Reason.NO_VOLATILITY,
        Reason.NOT_IN_UNIVERSE,
        Reason.ONE_SHARE,
        Reason.RISK_REJECTED,
        Reason.RISK_UNAVAILABLE,
    }
)
CUTS = (Reason.RISK_AMENDED, Reason.RISK_SCALED)

_BUDGET = "the size that risks one budget to its stop"


@dataclass(frozen=True, slots=True)
class AdjustmentText:
    refused: bool
    meaning: str
    """Without the figures."""
    text: str


def describe_adjustment(
    row: AdjustmentRow, decision: Sequence[AdjustmentRow], goal: Goal | None, stop_raised: bool
) -> AdjustmentText:
    """`decision` has every adjustment that the same decision made to the symbol, in order.
    `goal` and `stop_raised` are what that decision handed to the order writer."""
    before, after, detail = row.weight_before, row.weight_after, row.detail
    nothing_left = after == 0 or (decision[-1] is row and goal is None)
    vetoed = row.reason in CUTS and before != after and nothing_left
    refused = vetoed or row.stage in REFUSING_STAGES or row.reason in REFUSALS
    meaning, resized = row.reason.meaning, row.reason in CUTS and not vetoed
    match row.reason:
        case _ if vetoed:
            meaning = "the Risk Manager cut the purchase to nothing"
        case Reason.RISK_AMENDED if before != after:
            meaning = "the Risk Manager cut the purchase"
        case Reason.RISK_AMENDED:
            meaning = f"the Risk Manager {'raised the' if goal else 'asked for a higher'} stop"
        case Reason.RISK_BUDGET if goal and goal.side is Side.SELL:
            meaning = f"the holding had outgrown {_BUDGET}, and is trimmed to it"
            # The recorded figures start from the target, not from what was held.
            before, detail = after, ""
        case Reason.RISK_BUDGET if goal or decision[-1].stage is not Stage.SIZER:
            meaning, resized = f"the purchase was cut to {_BUDGET}", True
        case Reason.RISK_BUDGET:
            # The recorded share counts are of a trade that was never made.
            meaning = f"{meaning}, which leaves nothing worth buying"
            after, detail = decision[-1].weight_after, ""
        case Reason.NO_TRIGGER:
            meaning += " and the stop was raised" if stop_raised else ""
        case Reason.NO_VOLATILITY if row.stage is Stage.REVIEW:
            meaning = "too little history for an ATR, so the stop was left as it was"
    weights = _weights(before, after, resized, row.stage)
    return AdjustmentText(refused, meaning, weights + meaning + (f" ({detail})" if detail else ""))


def _weights(before: float, after: float, resized: bool, stage: Stage) -> str:
    """An arrow is for an order that was made smaller. Beside a holding it would read as a sale."""
    wanted, got = f"{before:.1%}", f"{after:.1%}"
    if wanted == got:
        return ""
    if resized:
        return f"{wanted} -> {got}: "
    if not after:
        return f"{wanted} wanted, none bought: "
    return f"{wanted} wanted, {'ends' if stage is Stage.EXECUTION else 'stays'} at {got}: "
