"""A well-formed learning: the figures that it may cite, and the effects that it may promise.

Each is computed by code from decisions. None concerns format or wording, which a prompt can
change without changing a single trade.
"""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from steward.agents.prompts import Editable, learning_id

MIN_SAMPLES = 20
"""A figure with fewer cannot be cited."""


class Measure(StrEnum):
    NAMES_TARGETED = "names_targeted"
    NEW_EXPOSURE = "new_exposure"
    INTENDED_EXPOSURE = "intended_exposure"
    TURNOVER = "turnover"
    SELL_SHARE = "sell_share"
    BULLISH_SHARE = "bullish_share"
    BEARISH_SHARE = "bearish_share"
    MEAN_CONVICTION = "mean_conviction"
    STOP_DISTANCE = "stop_distance"
    SUGGESTED_EXPOSURE = "suggested_exposure"
    BULLISH_OUTLOOK = "bullish_outlook"

    @property
    def description(self) -> str:
        return _MEANINGS[self][0]

    @property
    def agents(self) -> frozenset[Editable]:
        """The agents whose prompt can move this measure."""
        return _MEANINGS[self][1]


_TECHNICAL = frozenset({Editable.TECHNICAL})
CALLERS = _TECHNICAL | {Editable.NEWS, Editable.EARNINGS}
_MORNING = CALLERS | {Editable.MACRO, Editable.PORTFOLIO_MANAGER}
_MEANINGS = {
    Measure.NAMES_TARGETED: ("Number of symbols given a target above zero", _MORNING),
    Measure.NEW_EXPOSURE: ("Weight that the day's targets add to the book", _MORNING),
    Measure.INTENDED_EXPOSURE: ("Total weight of the book if every target were met", _MORNING),
    Measure.TURNOVER: ("Weight that the day's targets buy and sell, summed", _MORNING),
    Measure.SELL_SHARE: ("Share of the day's changes that are sales", _MORNING),
    Measure.BULLISH_SHARE: ("Share of the analyst's own calls that are bullish", CALLERS),
    Measure.BEARISH_SHARE: ("Share of the analyst's own calls that are bearish", CALLERS),
    Measure.MEAN_CONVICTION: ("Mean conviction of the technical calls", _TECHNICAL),
    Measure.STOP_DISTANCE: ("Mean distance from price to the suggested stop", _TECHNICAL),
    Measure.SUGGESTED_EXPOSURE: ("Exposure that macro suggests", frozenset({Editable.MACRO})),
    Measure.BULLISH_OUTLOOK: (
        "Share of evening outlooks that are bullish",
        frozenset({Editable.EVENING}),
    ),
}


@dataclass(frozen=True, slots=True)
class DigestFigure:
    """One number of the digest, computed by code."""

    id: str
    value: float
    samples: int
    description: str


class Direction(StrEnum):
    UP = "up"
    DOWN = "down"


class Citation(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: str = Field(description="The id of a figure in the digest.")
    value: float = Field(description="Its value, exactly as the digest gives it.")


class Effect(BaseModel):
    model_config = ConfigDict(frozen=True)

    measure: Measure
    direction: Direction


class Learning(BaseModel):
    """The schema sets no length: a model made to fit one is cut short, where it must be refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    agent: Editable
    text: str
    evidence: tuple[Citation, ...]
    expected_effect: Effect

    @property
    def id(self) -> str:
        """Names the learning in prompts and in git. It depends on the agent and the text alone."""
        return learning_id(self.agent, self.text)

    @property
    def content_hash(self) -> str:
        """What an approval is bound to: it changes with any field."""
        canonical = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(canonical.encode()).hexdigest()
