"""A mind produces each role's report: by rules, by a model, or in replay from the record."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol

from steward.agents.role import B, R, Role
from steward.journal.records import MindKind, ModelCall, Outcome


@dataclass(frozen=True, slots=True)
class AgentRequest(Generic[B, R]):
    role: Role[B, R]
    brief: B
    subject: str = ""
    """Tells apart several questions to one role in a step: a symbol, a filing, a round."""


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


class Mind(Protocol):
    @property
    def kind(self) -> MindKind: ...

    def answer(self, request: AgentRequest[Any, R]) -> AgentResult[R]:
        """Never raises for a failure of the model, and may be called from several threads."""
        ...


class RuleMind:
    kind = MindKind.RULE

    def answer(self, request: AgentRequest[Any, R]) -> AgentResult[R]:
        return AgentResult(Outcome.REPORTED, request.role.rule(request.brief))
