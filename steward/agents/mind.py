"""A mind produces each role's report: by rules, by a model, or in replay from the record."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol

from steward.agents.masking.mapping import Mask
from steward.agents.prompts import Editable, Prompts
from steward.agents.role import B, R, Role
from steward.agents.typed_learning import TypedLearning, apply_literally, typed_learnings
from steward.journal.records import MindKind, ModelCall, Outcome


@dataclass(frozen=True, slots=True)
class AgentRequest(Generic[B, R]):
    role: Role[B, R]
    brief: B
    subject: str = ""
    """Tells apart several questions to one role in a step: a symbol, a filing, a round."""
    mask: Mask | None = None
    """Stands between the brief and a model. Rules and the record get the brief as it is."""


@dataclass(frozen=True, slots=True)
class Transcript:
    """One call to a model, whole."""

    prompt: str
    message: str
    exchange: ModelCall


@dataclass(frozen=True, slots=True)
class AgentResult(Generic[R]):
    """Failure is a value: with no report, `cause` says why."""

    outcome: Outcome
    report: R | None = None
    cause: str = ""
    dropped: tuple[str, ...] = ()
    """Items that were malformed or out of place, each with the reason. The rest stands."""
    transcript: Transcript | None = None
    waiting: bool = False
    """It failed only for now: the reply is to come in a batch."""
    learnings: tuple[str, ...] = ()
    """The typed learnings that a rule was given, which are all the prompt that it has."""


class Mind(Protocol):
    @property
    def kind(self) -> MindKind: ...

    def answer(self, request: AgentRequest[Any, R]) -> AgentResult[R]:
        """Never raises for a failure of the model, and may be called from several threads."""
        ...


class RuleMind:
    """Each role's rule, with any typed learnings that it is given applied literally."""

    kind = MindKind.RULE

    def __init__(self, learnings: Iterable[TypedLearning] = ()) -> None:
        self._learnings = tuple(learnings)

    @classmethod
    def following(cls, prompts: Prompts) -> "RuleMind":
        texts = {agent: [each.text for each in prompts.learnings(agent)] for agent in Editable}
        return cls(each for agent in texts for each in typed_learnings(agent, texts[agent]))

    def answer(self, request: AgentRequest[Any, R]) -> AgentResult[R]:
        role, brief = request.role, request.brief
        own = [learning for learning in self._learnings if learning.agent == role.name]
        report = apply_literally(own, role.rule(brief), brief)
        return AgentResult(Outcome.REPORTED, report, learnings=tuple(each.text for each in own))
