"""Reads the estimated prices in what 1.0.0 stored, which had no field to mark them.

It inferred a fill from a change in the broker's position, and stored it as an outside trade with no
order. Its lots do not name their orders, so each one bought or sold outside counts as estimated.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator

from steward.core.lots import ClosedLot, Lot
from steward.core.orders import Cause, Fill


def _fill(stored: dict[str, Any]) -> dict[str, Any]:
    return {"estimated": stored["cause"] == Cause.OUTSIDE and not stored["client_id"]} | stored


def _lot(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return {
        "estimated": not stored["goal_key"] or stored.get("closed_by") == Cause.OUTSIDE
    } | stored


StoredFill = Annotated[Fill, BeforeValidator(_fill)]
StoredLot = Annotated[Lot, BeforeValidator(_lot)]
StoredClosedLot = Annotated[ClosedLot, BeforeValidator(_lot)]
