"""Runs recorded days under several arms at once.

A role answers from the record until a change reaches it. From then on it is asked afresh in every
arm, changed or not: an arm with fresh calls differs from the record by noise alone, so arms are
only ever compared with each other. Every step starts from the book that was recorded for it.
"""

import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from steward.agents.case import Case, EarningsNote
from steward.agents.desks.catalogue import DESKS, ROLES
from steward.agents.mind import Answer, Question, RuleMind
from steward.agents.roles.earnings import EARNINGS, IN_FORCE_DAYS
from steward.agents.roles.evening import EVENING
from steward.agents.roles.position_reviewer import POSITION_REVIEWER, ReviewBrief
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.core.decision import Decision
from steward.memory.layers import Layer
from steward.memory.records import MindKind, Step
from steward.replay.engine.arm import Arm, MindFactory, check_roles
from steward.replay.engine.hearing import Heard, Hearing, Pending, conduct, same_call
from steward.replay.engine.recording import REVIEWS, Given, RecordedStep, Recording

T = TypeVar("T")
Progress = Callable[[int, int], None]

FILINGS_LOOKBACK = timedelta(IN_FORCE_DAYS)
"""How long the reading of a filing stays in the mornings' evidence."""


@dataclass(frozen=True, slots=True)
class ReplayedStep:
    recorded: RecordedStep
    heard: tuple[Heard, ...]
    decision: Decision | None


@dataclass(frozen=True, slots=True)
class ReplayedDay:
    """One arm's day: the morning, and those other steps that a change reached."""

    day: date
    steps: dict[Step, ReplayedStep]
    earlier_filings: tuple[Heard, ...] = ()
    """Read again for this morning's sake, from days that are not themselves replayed."""

    @property
    def heard(self) -> list[Heard]:
        return [heard for step in self.steps.values() for heard in step.heard]

    @property
    def decisions(self) -> list[Decision]:
        return [step.decision for step in self.steps.values() if step.decision]


def replay_days(
    recording: Recording,
    days: Iterable[date],
    arms: Sequence[Arm],
    minds: MindFactory,
    *,
    roles: Collection[str] = (),
    repeat: int = 0,
    workers: int = 1,
    on_progress: Progress = lambda done, total: None,
) -> list[list[ReplayedDay]]:
    """For each arm, its days in order.

    Asked afresh are `roles`, those that the arms cast differently, and whoever then gets a question
    that is not in the record. `minds` is called only if a model is needed, and each arm gets a
    repeat number of its own; another `repeat` gives other numbers.
    """
    check_roles({*roles, *(role for arm in arms for role in arm.alter_briefs)})
    replay = _Replay(recording, arms, minds, frozenset(roles), repeat, workers)
    wanted = sorted(set(days))
    try:
        replay.read_filings(wanted)
    except Pending:
        raise Pending(wanted) from None
    by_day = replay.side_by_side(replay.day, wanted, on_progress)
    return [[by_day[day][index] for day in wanted] for index in range(len(arms))]


class _Replay:
    def __init__(
        self,
        recording: Recording,
        arms: Sequence[Arm],
        minds: MindFactory,
        roles: frozenset[str],
        repeat: int,
        workers: int,
    ) -> None:
        self._recording, self._arms, self._roles, self._workers = recording, arms, roles, workers
        self._mind = cache(lambda index: minds(arms[index], repeat * len(arms) + index))
        self._filings: dict[date, list[ReplayedStep] | None] = {}
        self._read_for: dict[date, list[list[ReplayedStep]]] = defaultdict(list)
        self._stopping = threading.Event()

    def read_filings(self, days: list[date]) -> None:
        """Filings come first and from further back, since their readings feed later mornings."""
        mornings = [step for day in days for step in self._recording.steps(day, [Step.MORNING])]
        if any(self._reached(step, [EARNINGS.name]) for step in mornings):
            before = {day - timedelta(n) for day in days for n in range(FILINGS_LOOKBACK.days + 1)}
            self._filings = self.side_by_side(self._premarket, sorted(before), lambda *_: None)
        for day in sorted(self._filings.keys() - days):
            if read := self._filings[day]:
                self._read_for[days[bisect(days, day)]].append(read)

    def day(self, day: date) -> list[ReplayedDay]:
        steps, waiting = list(filter(None, [self._filings.get(day)])), False
        for step in self._recording.steps(day, [Step.MORNING, *REVIEWS, Step.EVENING]):
            if step.step is Step.MORNING or self._reached(step, self._cast(step)):
                try:
                    steps.append(self._in_step(step))
                except Pending:
                    waiting = True
        if waiting:
            raise Pending
        return [
            ReplayedDay(
                day,
                {each[index].recorded.step: each[index] for each in steps},
                tuple(heard for each in self._read_for.get(day, ()) for heard in each[index].heard),
            )
            for index in range(len(self._arms))
        ]

    def side_by_side(
        self, work: Callable[[date], T], days: list[date], on_progress: Progress
    ) -> dict[date, T]:
        done: dict[date, T] = {}

        def attempt(day: date) -> None:
            try:
                done[day] = work(day)
            except Pending:
                return
            on_progress(len(done), len(days))

        if self._workers == 1:
            for day in days:
                attempt(day)
        else:
            self._in_threads(attempt, days)
        if waiting := set(days) - done.keys():
            raise Pending(waiting)
        return done

    def _in_threads(self, attempt: Callable[[date], None], days: list[date]) -> None:
        threads = ThreadPoolExecutor(self._workers)
        try:
            for future in as_completed([threads.submit(attempt, day) for day in days]):
                future.result()
        except BaseException:
            # Calls in flight are paid for, so they are awaited and kept. No new one starts.
            self._stopping.set()
            raise
        finally:
            threads.shutdown(cancel_futures=True)

    def _premarket(self, day: date) -> list[ReplayedStep] | None:
        step = self._recording.step(day, Step.PREMARKET)
        return self._in_step(step) if step else None

    def _cast(self, step: RecordedStep) -> list[str]:
        """The roles that the step may ask, in any arm."""
        if step.step is Step.MORNING:
            desks = (DESKS[arm.desk or step.settings.desk] for arm in self._arms)
            return [role.name for desk in desks for role in (*desk.roles, RISK_MANAGER)]
        others = {Step.PREMARKET: EARNINGS.name, Step.EVENING: EVENING.name}
        return [others.get(step.step, POSITION_REVIEWER.name)]

    def _changed(self, step: RecordedStep, cast: list[str]) -> set[str]:
        settings, arms = step.settings, self._arms
        if RISK_MANAGER.name in cast and len({arm.desk or settings.desk for arm in arms}) > 1:
            return set(cast)
        return {
            name
            for name in set(cast)
            if name in self._roles or len({arm.casting(ROLES[name], settings) for arm in arms}) > 1
        }

    def _reached(self, step: RecordedStep, cast: list[str]) -> bool:
        forgetful = step.step in REVIEWS and any(Layer.HOLDINGS in a.memory_off for a in self._arms)
        altered = any(name in arm.alter_briefs for arm in self._arms for name in cast)
        return forgetful or altered or bool(self._changed(step, cast))

    def _in_step(self, step: RecordedStep) -> list[ReplayedStep]:
        """Every arm's run of one step, all with the same roles asked afresh."""
        fresh = self._changed(step, self._cast(step))
        seats = [_Seat(step, fresh, self._asker(i, step)) for i in range(len(self._arms))]
        results: dict[int, ReplayedStep | None] = {}
        # The last arm is the changed one, and so the first to find whom the change reaches.
        stale = list(reversed(range(len(seats))))
        while stale:
            for index in stale:
                results[index] = self._run(step, index, seats[index])
            stale = [index for index, seat in enumerate(seats) if seat.from_record & fresh]
        finished = [result for _, result in sorted(results.items()) if result]
        if len(finished) < len(seats):
            raise Pending
        return finished

    def _run(self, step: RecordedStep, index: int, seat: "_Seat") -> ReplayedStep | None:
        arm = self._arms[index]
        seat.from_record.clear()
        hearing = Hearing(seat.respond, arm.alter_briefs)
        given = self._given(step, index)
        try:
            decision = conduct(given, step.situation, arm.settings(step.settings), hearing)
        except Pending:
            return None
        return ReplayedStep(step, tuple(hearing.heard), decision)

    def _asker(self, index: int, step: RecordedStep) -> "_Ask":
        def ask(question: Question[Any, Any]) -> tuple[Answer[Any], MindKind]:
            if self._stopping.is_set():
                raise CancelledError
            kind = self._arms[index].kind(question.role.name, step.settings)
            mind = RuleMind() if kind is MindKind.RULE else self._mind(index)
            return mind.answer(question), kind

        return ask

    def _given(self, step: RecordedStep, index: int) -> Given:
        arm, given = self._arms[index], step.given
        if isinstance(given, ReviewBrief):
            return arm.review(given)
        if not isinstance(given, Case):
            return given
        if self._filings:
            evidence = replace(given.evidence, earnings=self._notes(step.day, index))
            given = replace(given, evidence=evidence)
        return arm.case(given)

    def _notes(self, day: date, index: int) -> tuple[EarningsNote, ...]:
        """The arm's latest reading of each company's filings that is in force that morning."""
        latest = {}
        for back in reversed(range(FILINGS_LOOKBACK.days + 1)):
            read = self._filings.get(then := day - timedelta(back))
            for heard in read[index].heard if read else ():
                for opinion in heard.answer.report.opinions() if heard.answer.report else ():
                    note = EarningsNote(opinion.symbol, then, opinion.score, opinion.note)
                    latest[opinion.symbol] = note
        return tuple(note for _, note in sorted(latest.items()))


_Ask = Callable[[Question[Any, Any]], tuple[Answer[Any], MindKind]]


class _Seat:
    """Answers one arm's questions in one step. `fresh` is shared by all arms, and grows."""

    def __init__(self, step: RecordedStep, fresh: set[str], ask: _Ask) -> None:
        self._step, self._fresh, self._ask = step, fresh, ask
        self._answered: list[tuple[Question[Any, Any], tuple[Answer[Any], MindKind]]] = []
        self.from_record: set[str] = set()

    def respond(self, question: Question[Any, Any]) -> tuple[Answer[Any], MindKind | None]:
        role = question.role.name
        if role not in self._fresh and (recorded := _as_recorded(self._step, question)):
            self.from_record.add(role)
            return recorded, None
        self._fresh.add(role)
        # An arm runs again when another arm widens `fresh`, and must not draw new answers then.
        for earlier, answer in self._answered:
            if earlier == question:
                return answer
        self._answered.append((question, answer := self._ask(question)))
        return answer


def _as_recorded(step: RecordedStep, question: Question[Any, Any]) -> Answer[Any] | None:
    """None for another question, or for a report in a form that the role has since given up."""
    if (call := same_call(step, question)) is None:
        return None
    if call.report is None:
        return Answer(call.outcome, cause=call.summary)
    try:
        report = question.role.report_type.model_validate(call.report)
    except ValidationError:
        return None
    return Answer(call.outcome, report, dropped=call.dropped)
