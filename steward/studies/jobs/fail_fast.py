"""Ends a simulation on models at the first failure that is not the desk's own."""

from dataclasses import dataclass
from typing import Any

from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.role import R
from steward.errors import InputError
from steward.journal.records import MindKind


class RunStopped(Exception):
    """Not an InputError, which a step would record as its own failure and then carry on."""


@dataclass(frozen=True, slots=True)
class FailFast:
    """A spent budget or a wrong key says nothing about a desk, so it ends the run."""

    model: Mind
    kind = MindKind.MODEL

    def answer(self, question: AgentRequest[Any, R]) -> AgentResult[R]:
        try:
            answer = self.model.answer(question)
        except InputError as error:
            raise RunStopped(str(error)) from None
        if answer.waiting:
            raise RunStopped("A replay's batch holds one of these calls. Finish that replay first.")
        return answer
