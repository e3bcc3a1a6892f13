"""The mind that asks a language model."""

from dataclasses import dataclass
from typing import Any

from steward.agents.mind import Answer, Question
from steward.agents.models.caller import Caller
from steward.agents.models.reading import read_reply
from steward.agents.models.request import build_request
from steward.agents.models.settings import ModelSettings
from steward.agents.prompts import Prompts
from steward.agents.role import R
from steward.memory.records import MindKind


@dataclass(frozen=True, slots=True)
class ModelMind:
    settings: ModelSettings
    prompts: Prompts
    caller: Caller

    @property
    def kind(self) -> MindKind:
        return MindKind.MODEL

    def answer(self, question: Question[Any, R]) -> Answer[R]:
        request = build_request(question, self.settings, self.prompts)
        return read_reply(question, request, self.caller.send(request), self.settings)
