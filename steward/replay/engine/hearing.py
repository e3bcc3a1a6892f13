"""One recorded step, put to a council again."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.mind import Answer, Question
from steward.agents.role import B, R, Role
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.evening import EVENING, EveningBrief
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.core.decision import Decision, Situation
from steward.day.deciding import decide_morning, decide_review
from steward.day.settings import DaySettings
from steward.memory.records import MindKind
from steward.memory.tables import CallRow
from steward.replay.engine.recording import Given, RecordedStep

T = TypeVar("T")
U = TypeVar("U")


class Pending(Exception):
    """A mind cannot answer yet. All else that can be asked meanwhile is, so that it can batch."""

    def __init__(self, days: Iterable[date] = ()) -> None:
        self.days = sorted(days)


@dataclass(frozen=True, slots=True)
class Heard:
    """One question and its vetted answer."""

    question: Question[Any, Any]
    answer: Answer[Any]
    asked: MindKind | None = None
    """Who was asked afresh. None where the record answered, or the role had nothing to go on."""

    @property
    def role(self) -> str:
        return self.question.role.name


Respond = Callable[[Question[Any, Any]], tuple[Answer[Any], MindKind | None]]


class Hearing(Council):
    """A council that keeps its own minutes, and asks in order: replay runs days side by side."""

    kind = MindKind.RULE

    def __init__(self, respond: Respond, alter: Mapping[str, Callable[[Any], Any]]) -> None:
        super().__init__(self, self)
        self.heard: list[Heard] = []
        self._respond, self._alter = respond, alter
        self._asked: MindKind | None = None

    def ask(self, role: Role[B, R], brief: B, subject: str = "") -> R | None:
        self._asked = None
        alter = self._alter.get(role.name)
        return super().ask(role, alter(brief) if alter else brief, subject)

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        results, waiting = [], False
        for item in items:
            try:
                results.append(work(item))
            except Pending:
                waiting = True
        if waiting:
            raise Pending
        return results

    def answer(self, question: Question[Any, R]) -> Answer[R]:
        answer, self._asked = self._respond(question)
        return answer

    def recall(self, question: Question[Any, R]) -> R | None:
        return None

    def record(self, question: Question[Any, R], answer: Answer[R], mind: MindKind) -> None:
        self.heard.append(Heard(question, answer, self._asked))


def conduct(
    given: Given, situation: Situation | None, settings: DaySettings, council: Council
) -> Decision | None:
    """Do what the step did with its inputs. The premarket and the evening decide nothing."""
    match given, situation:
        case Case() as case, Situation() as facts:
            return decide_morning(case, council, lambda: facts, settings)
        case ReviewBrief() as brief, Situation() as facts:
            return decide_review(brief, council, lambda: facts, settings)
        case EveningBrief() as brief, _:
            council.ask(EVENING, brief)
        case dict() as filings, _:
            council.each(lambda name: council.ask(EARNINGS, filings[name], name), filings)
    return None


def same_call(step: RecordedStep, question: Question[Any, Any]) -> CallRow | None:
    """The recorded call that put this very question."""
    call = step.calls.get((question.role.name, question.subject))
    return call if call and step.journal.holds(call.brief_hash, question.brief) else None
