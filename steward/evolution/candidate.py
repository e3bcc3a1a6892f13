"""A proposed learning as it arrives, well formed or not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from steward.agents.learning import Learning
from steward.agents.prompts import Editable, learning_id

_REWRITING_FIELDS = ("replace", "replaces", "remove", "removes", "delete", "supersedes", "base")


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
