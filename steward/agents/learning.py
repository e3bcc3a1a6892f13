"""A well-formed learning: the figures that it may cite, and the effects that it may promise.

Each is computed by code from decisions. None concerns format or wording, which a prompt can
change without changing a single trade.
"""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from steward.agents.adjustments import LearningAdjustment
from steward.agents.brief_text import optional
from steward.agents.conditions import Condition
from steward.agents.prompts import Editable, learning_id
from steward.agents.role import Item
from steward.agents.typed_learning import TypedLearning

MIN_SAMPLES = 20
"""A figure with fewer cannot be cited."""
MIN_CONDITION_DAYS = 10
"""Nor can one whose condition held on fewer days, however many symbols met it."""
MOST_CONDITION_SHARE = 0.75
"""A condition that held in more of the cases singles nothing out."""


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
class ConditionSample:
    """What stands beside a condition's figure, whose value is `mean` less `others_mean`."""

    condition: str
    days: int
    mean: float
    others: int
    """How many cases did not meet it."""
    others_mean: float
    standard_error: float | None
    t: float | None
    held: float | None
    """The share of its cases in which the book held the symbol that morning or evening."""
    held_value: float | None = None
    """The figure among held symbols alone. None unless they met it on enough days to cite."""


@dataclass(frozen=True, slots=True)
class DigestFigure:
    """One number of the digest, computed by code."""

    id: str
    value: float
    samples: int
    description: str
    sample: ConditionSample | None = optional()

    @property
    def too_thin(self) -> str | None:
        """Why it cannot be cited."""
        if self.samples < MIN_SAMPLES:
            return f"{self.id} has {self.samples} samples, under {MIN_SAMPLES}"
        if self.sample and self.sample.days < MIN_CONDITION_DAYS:
            return f"{self.id} held on {self.sample.days} days, under {MIN_CONDITION_DAYS}"
        return None

    @property
    def share(self) -> float:
        """Of all cases, those that it is about."""
        return self.samples / (self.samples + (self.sample.others if self.sample else 0))


def figure_id(agent: Editable, condition: Condition) -> str:
    value = condition.value_text.replace(" ", "_")
    return f"when.{agent}.{condition.field}.{condition.op}.{value}"


def rounded(value: float) -> float:
    """As a prompt prints it, so that a value copied faithfully is the very same."""
    return round(float(f"{value:.4g}"), 6) + 0.0


class Direction(StrEnum):
    UP = "up"
    DOWN = "down"


class Citation(Item):
    id: str = Field(description="The id of a figure in the digest.")
    value: float = Field(description="Its value, exactly as the digest gives it.")


class Effect(Item):
    measure: Measure
    direction: Direction


def less_of(measure: Measure) -> Effect:
    return Effect(measure=measure, direction=Direction.DOWN)


PROMISES = {
    LearningAdjustment.RATE_LOWER: less_of(Measure.BULLISH_SHARE),
    LearningAdjustment.HOLD_NOT_SELL: less_of(Measure.BEARISH_SHARE),
    LearningAdjustment.SCORE_LOW: less_of(Measure.BULLISH_SHARE),
    LearningAdjustment.LESS_EXPOSURE: less_of(Measure.SUGGESTED_EXPOSURE),
    LearningAdjustment.NEUTRAL_NOT_RISK_OFF: less_of(Measure.SELL_SHARE),
    LearningAdjustment.NEUTRAL_NOT_BULLISH: less_of(Measure.BULLISH_SHARE),
    LearningAdjustment.HALF_WEIGHT: less_of(Measure.INTENDED_EXPOSURE),
    LearningAdjustment.PASS: less_of(Measure.NEW_EXPOSURE),
    LearningAdjustment.KEEP: less_of(Measure.TURNOVER),
    LearningAdjustment.NO_BULLISH_OUTLOOK: less_of(Measure.BULLISH_OUTLOOK),
}
"""The effect that each adjustment promises."""


class LearningForm(BaseModel):
    """What a proposal says, in either form: `when` and `then`, or `text`."""

    agent: Editable
    when: tuple[Condition, ...] | None = None
    then: LearningAdjustment | None = None
    text: str | None = None

    def typed(self) -> TypedLearning | None:
        """None for free text. Raises ValueError for what the closed lists do not hold."""
        if not self.when and self.then is None:
            return TypedLearning.from_text(self.agent, self.text or "")
        if self.then is None:
            raise ValueError("it has `when` but no `then`")
        learning = TypedLearning.of(self.agent, self.when or (), self.then)
        if self.text and self.text != learning.text:
            raise ValueError("code writes the text of a typed learning, so leave `text` out")
        return learning


def _or_null(schema: dict[str, Any]) -> None:
    schema["anyOf"] = [{"$ref": schema.pop("$ref")}, {"type": "null"}]


class Learning(BaseModel):
    """The schema sets no length: a model made to fit one is cut short, where it must be refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    agent: Editable
    when: tuple[Condition, ...] = ()
    then: LearningAdjustment | None = None
    text: str
    evidence: tuple[Citation, ...]
    expected_effect: Effect = Field(json_schema_extra=_or_null)

    @model_validator(mode="before")
    @classmethod
    def _completed_by_code(cls, given: Any) -> Any:
        """A typed learning gets its text and its expected effect from `when` and `then`."""
        if not isinstance(given, dict):
            return given
        if (typed := LearningForm.model_validate(given).typed()) is None:
            return given | {"when": ()}
        written = {"text": typed.text, "expected_effect": PROMISES[typed.then]}
        return given | {"when": typed.when, "then": typed.then} | written

    @property
    def id(self) -> str:
        """Names the learning in prompts and in git. It depends on the agent and the text alone."""
        return learning_id(self.agent, self.text)

    @property
    def content_hash(self) -> str:
        """What an approval is bound to: it changes with any field."""
        # The text says all that `when` and `then` do, and hashes from before they existed hold.
        fields = self.model_dump(mode="json", exclude={"when", "then"})
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
