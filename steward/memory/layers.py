"""The seven layers of memory, as agents see them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from typing import Any


class Layer(StrEnum):
    HOLDINGS = "holdings"
    REVIEWS = "reviews"
    REGIMES = "regimes"
    NEWS = "news"
    CALIBRATION = "calibration"
    VERDICTS = "verdicts"
    DECISIONS = "decisions"


@dataclass(frozen=True, slots=True)
class HoldingHistory:
    symbol: str
    age_days: int
    thesis: str = ""
    invalidation: str = ""
    price_target: float | None = None
    ratings: tuple[str, ...] = ()
    """The technical analyst's, oldest first."""


@dataclass(frozen=True, slots=True)
class Remark:
    """Something that was said or decided on an earlier day."""

    day: date
    label: str
    text: str


@dataclass(frozen=True, slots=True)
class NewsChange:
    day: date
    symbol: str
    score: float
    text: str


@dataclass(frozen=True, slots=True)
class Calibration:
    subject: str
    samples: int
    hit_rate: float
    mean_return: float


@dataclass(frozen=True, slots=True)
class ExposureGap:
    """The share of equity invested at each stage of the last decision, and at that day's close."""

    day: date
    intended: float
    after_sizer: float
    after_rules: float
    after_risk_manager: float
    realised: float


@dataclass(frozen=True, slots=True)
class Memory:
    """Each layer is the field of the same name."""

    holdings: tuple[HoldingHistory, ...] = ()
    reviews: tuple[Remark, ...] = ()
    regimes: tuple[Remark, ...] = ()
    news: tuple[NewsChange, ...] = ()
    calibration: tuple[Calibration, ...] = ()
    verdicts: tuple[Remark, ...] = ()
    decisions: tuple[Remark, ...] = ()
    exposure_gap: ExposureGap | None = None

    def without(self, layers: Collection[Layer]) -> "Memory":
        """The exposure gap is in no layer, and goes once they all do."""
        if set(layers) == set(Layer):
            return Memory()
        emptied: dict[str, Any] = {layer.value: () for layer in layers}
        return replace(self, **emptied)
