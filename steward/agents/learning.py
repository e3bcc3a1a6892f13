"""A well-formed learning, and the figures that it may cite."""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from steward.agents.measure import Measure
from steward.agents.prompts import Editable, learning_id

MIN_SAMPLES = 20
"""A figure with fewer cannot be cited."""


@dataclass(frozen=True, slots=True)
class Figure:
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
