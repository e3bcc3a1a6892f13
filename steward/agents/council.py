"""How a desk puts questions to roles. Whatever the mind, each answer is vetted and recorded."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from steward.agents.mind import Answer, Mind, Question
from steward.agents.role import B, Item, R, Role
from steward.memory.records import MindKind, Opinion, Outcome

T = TypeVar("T")
U = TypeVar("U")

_THREADS = 8


class Minutes(Protocol):
    """Where answers are kept: the journal in trading, memory in an analysis."""

    def recall(self, question: Question[Any, R]) -> R | None:
        """The report already given to this very question, so that it is not paid for twice."""
        ...

    def record(self, question: Question[Any, R], answer: Answer[R], mind: MindKind) -> None: ...


class Council:
    """The roles, sitting for one step."""

    def __init__(self, mind: Mind, minutes: Minutes | None = None) -> None:
        self._mind = mind
        self._minutes = minutes
        self._opinions: list[tuple[str, Opinion]] = []

    def ask(self, role: Role[B, R], brief: B, subject: str = "") -> R | None:
        """The report, or None where the role abstained or failed. The minutes say which."""
        report = self._report(Question(role, brief, subject))
        if report is not None:
            self._opinions.extend([(role.name, opinion) for opinion in report.opinions()])
        return report

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """`work` on every item: in parallel for models, which wait on a network."""
        if self._mind.kind is MindKind.RULE:
            return [work(item) for item in items]
        with ThreadPoolExecutor(_THREADS) as threads:
            return list(threads.map(work, items))

    def ask_together(self, *questions: Question[Any, Any]) -> list[Any]:
        """A report or None for each question, in order."""
        return self.each(lambda q: self.ask(q.role, q.brief, q.subject), questions)

    def opinions(self) -> list[tuple[str, Opinion]]:
        """What has been said so far, with the name of the role that said it."""
        return sorted(self._opinions, key=lambda said: (said[0], said[1].symbol))

    def _report(self, question: Question[Any, R]) -> R | None:
        if self._minutes and (earlier := self._minutes.recall(question)) is not None:
            return earlier
        answer = validated_answer(self._mind, question)
        if self._minutes:
            self._minutes.record(question, answer, self._mind.kind)
        return answer.report


def validated_answer(mind: Mind, question: Question[Any, R]) -> Answer[R]:
    """Asks the mind, unless the role has nothing to go on, and applies the role's checks."""
    if lack := question.role.lacks(question.brief):
        return Answer(Outcome.ABSTAINED, cause=lack)
    return _vetted(question, mind.answer(question))


def _vetted(question: Question[Any, R], answer: Answer[R]) -> Answer[R]:
    """Drop the items that the role objects to. An objection to the whole report fails it."""
    report, role = answer.report, question.role
    if report is None:
        return answer
    if cause := role.objection(question.brief, report):
        return replace(answer, outcome=Outcome.FAILED, report=None, cause=cause)
    dropped, kept = list(answer.dropped), dict[str, list[Item]]()
    for name, items in report:
        if isinstance(items, list) and items and isinstance(items[0], Item):
            kept[name], seen = [], set()
            for item in items:
                symbol, side = vars(item).get("symbol"), vars(item).get("side")
                repeated = "the symbol is listed twice" if (symbol, side) in seen else None
                if cause := role.objection(question.brief, item) or (symbol and repeated):
                    dropped.append(f"{name} {symbol!r}: {cause}" if symbol else f"{name}: {cause}")
                else:
                    kept[name].append(item)
                    seen.add((symbol, side))
    return replace(answer, report=report.model_copy(update=kept), dropped=tuple(dropped))
