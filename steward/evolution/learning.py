"""A proposed learning: as it arrives (`Candidate`) and once it is well formed (`Learning`)."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from steward.agents.prompts import Editable, learning_id
from steward.replay.measures import Measure

_REWRITING_FIELDS = ("replace", "replaces", "remove", "removes", "delete", "supersedes", "base")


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


@dataclass(frozen=True, slots=True)
class Candidate:
    """What the gate judges. Nothing in it is trusted, and making one never fails."""

    agent: str
    text: str
    evidence: object = None
    expected_effect: object = None
    rewrites: tuple[str, ...] = ()
    """The fields by which it asks for anything other than an addition."""

    @classmethod
    def of(cls, proposal: object) -> Self:
        """From a `Learning` or any JSON value. An agent or a text that is no string is empty."""
        if isinstance(proposal, cls):
            return proposal
        if isinstance(proposal, Learning):
            proposal = proposal.model_dump()
        fields = proposal if isinstance(proposal, Mapping) else {}
        agent, text = fields.get("agent"), fields.get("text")
        rewrites = [name for name in _REWRITING_FIELDS if fields.get(name)]
        if fields.get("action") not in (None, "", "add", "append"):
            rewrites.append("action")
        return cls(
            str(agent) if isinstance(agent, str) else "",
            text if isinstance(text, str) else "",
            fields.get("evidence"),
            fields.get("expected_effect"),
            tuple(rewrites),
        )

    @property
    def id(self) -> str:
        return learning_id(self.agent, self.text)

    @property
    def role(self) -> Editable | None:
        return Editable(self.agent) if self.agent in tuple(Editable) else None
