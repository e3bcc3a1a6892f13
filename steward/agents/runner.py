"""Runs roles for a desk. Whatever the mind, each result is validated and recorded."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from steward.agents.inputs import DeskInputs
from steward.agents.masking.mapping import Mask, unmaskable
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.role import B, Item, R, Role
from steward.agents.user.reports import SourceBrief
from steward.journal.records import MindKind, Opinion, Outcome

T = TypeVar("T")
U = TypeVar("U")

_THREADS = 8


class CallLog(Protocol):
    """Where answers are kept: the journal in trading, memory in an analysis."""

    def recall(self, request: AgentRequest[Any, R]) -> R | None:
        """The report already given to this very request, so that it is not paid for twice."""
        ...

    def record(
        self, request: AgentRequest[Any, R], answer: AgentResult[R], mind: MindKind
    ) -> None: ...


UserMinds = Callable[[DeskInputs, "AgentRunner"], Mind]
"""Makes what answers for the user's desk and signals on one morning."""


class AgentRunner:
    """Runs roles for one step, and validates and records each result."""

    def __init__(
        self,
        mind: Mind,
        call_log: CallLog | None = None,
        user_minds: UserMinds | None = None,
        mask: Mask | None = None,
    ) -> None:
        self.mask = mask
        self._mind, self._user_minds = mind, user_minds
        self._call_log = call_log
        self._opinions: list[tuple[str, Opinion]] = []

    def ask(self, role: Role[B, R], brief: B, subject: str = "") -> R | None:
        """The report, or None where the role abstained or failed. The call log says which."""
        return self._ask(AgentRequest(role, brief, subject, self.mask), self._mind)

    def ask_user_source(
        self, role: Role[SourceBrief, R], source: str, inputs: DeskInputs
    ) -> R | None:
        """What a user's desk or signal gave, or None where it failed."""
        if self.mask:
            raise unmaskable(source)
        assert self._user_minds, "this runner was made without `user_minds`"
        request = AgentRequest(role, SourceBrief(inputs.evidence.day, source))
        return self._ask(request, self._user_minds(inputs, self))

    def _ask(self, request: AgentRequest[Any, R], mind: Mind) -> R | None:
        report = self._report(request, mind)
        if report is not None:
            self._opinions.extend([(request.role.name, opinion) for opinion in report.opinions()])
        return report

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """`work` on every item: in parallel for models, which wait on a network."""
        if self._mind.kind is MindKind.RULE:
            return [work(item) for item in items]
        with ThreadPoolExecutor(_THREADS) as threads:
            return list(threads.map(work, items))

    def ask_together(self, *questions: AgentRequest[Any, Any]) -> list[Any]:
        """A report or None for each question, in order."""
        return self.each(lambda q: self.ask(q.role, q.brief, q.subject), questions)

    def opinions(self) -> list[tuple[str, Opinion]]:
        """What has been said so far, with the name of the role that said it."""
        return sorted(self._opinions, key=lambda said: (said[0], said[1].symbol))

    def _report(self, request: AgentRequest[Any, R], mind: Mind) -> R | None:
        """Replay's runner overrides this, to answer from the record."""
        if self._call_log and (earlier := self._call_log.recall(request)) is not None:
            return earlier
        answer = validated_answer(mind, request)
        if self._call_log:
            self._call_log.record(request, answer, mind.kind)
        return answer.report


def validated_answer(mind: Mind, request: AgentRequest[Any, R]) -> AgentResult[R]:
    """Asks the mind, unless the role has nothing to go on, and applies the role's checks."""
    if reason := request.role.skip_reason(request.brief):
        return AgentResult(Outcome.ABSTAINED, cause=reason)
    return _with_unanswered(request, _validated(request, mind.answer(request)))


def _with_unanswered(request: AgentRequest[Any, R], answer: AgentResult[R]) -> AgentResult[R]:
    """Notes in a model's call the symbols that it was asked about and gave no usable entry for."""
    if answer.report is None or answer.transcript is None:
        return answer
    items = (item for _, value in answer.report if isinstance(value, list) for item in value)
    answered = {getattr(item, "symbol", None) for item in items}
    unanswered = tuple(sorted(set(request.role.asked_about(request.brief)) - answered))
    exchange = replace(answer.transcript.exchange, unanswered=unanswered)
    return replace(answer, transcript=replace(answer.transcript, exchange=exchange))


def _validated(request: AgentRequest[Any, R], answer: AgentResult[R]) -> AgentResult[R]:
    """Drop the items that fail the role's validation. If the whole report does, the call fails."""
    report, role = answer.report, request.role
    if report is None:
        return answer
    if cause := role.validate(request.brief, report):
        return replace(answer, outcome=Outcome.FAILED, report=None, cause=cause)
    dropped, kept = list(answer.dropped), dict[str, list[Item]]()
    for name, items in report:
        if isinstance(items, list) and items and isinstance(items[0], Item):
            kept[name], seen = [], set()
            for item in items:
                symbol, side = vars(item).get("symbol"), vars(item).get("side")
                repeated = "the symbol is listed twice" if (symbol, side) in seen else None
                if cause := role.validate(request.brief, item) or (symbol and repeated):
                    dropped.append(f"{name} {symbol!r}: {cause}" if symbol else f"{name}: {cause}")
                else:
                    kept[name].append(item)
                    seen.add((symbol, side))
    return replace(answer, report=report.model_copy(update=kept), dropped=tuple(dropped))
