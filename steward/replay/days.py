"""Runs recorded days under several arms at once.

A role answers from the record until a change reaches it. From then on it is asked afresh in every
arm, changed or not: an arm with fresh calls differs from the record by noise alone, so arms are
only ever compared with each other. Every step starts from the book that was recorded for it.

A day that needs a reply from a batch comes back `waiting`. The caller collects the batch and
replays again, and each round gets one stage of the desk further.
"""

import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, partial
from typing import Any, TypeVar

from steward.agents.desks.catalogue import desk_of
from steward.agents.inputs import DeskInputs, EarningsNote
from steward.agents.masking.evidence import without_recorded_words
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.roles.earnings import EARNINGS, IN_FORCE_DAYS
from steward.agents.roles.evening import EVENING
from steward.agents.roles.position_reviewer import POSITION_REVIEWER, ReviewBrief
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.core.decision import Decision
from steward.journal.records import MindKind, Step
from steward.memory.layers import Layer
from steward.replay.arm import Arm, MindFactory, ReplayPlan, check_roles
from steward.replay.masks import step_mask
from steward.replay.recording import REVIEWS, RecordedStep, Recording, StepInputs
from steward.replay.step_runner import ReplayedCall, ReplayRunner, as_recorded, rerun_step
from steward.replay.user_sources import ReplayedSources, user_roles_of

T = TypeVar("T")
OnProgress = Callable[[int, int], None]

FILINGS_LOOKBACK = timedelta(IN_FORCE_DAYS)
"""How long the reading of a filing stays in the mornings' evidence."""


@dataclass(frozen=True, slots=True)
class ReplayedStep:
    recorded: RecordedStep
    calls: tuple[ReplayedCall, ...]
    decision: Decision | None
    waiting: bool


@dataclass(frozen=True, slots=True)
class ReplayedDay:
    """One arm's day: the morning, and those other steps that a change reached."""

    day: date
    steps: dict[Step, ReplayedStep]
    earlier_filings: tuple[ReplayedCall, ...] = ()
    """Read again for this morning's sake, from days that are not themselves replayed."""
    waiting: bool = False
    """Some arm needs a reply from a batch, so the day is unfinished in all of them."""

    @property
    def calls(self) -> list[ReplayedCall]:
        return [call for step in self.steps.values() for call in step.calls]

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
    on_progress: OnProgress = lambda done, total: None,
) -> list[list[ReplayedDay]]:
    """For each arm, its days in order.

    Asked afresh are `roles`, those that the arms set up differently, and whoever then gets a
    question that is not in the record. `minds` is called only if a model is needed, and each arm
    gets a repeat number of its own; another `repeat` gives other numbers.
    """
    check_roles(
        {*roles, *(role for arm in arms for role in arm.alter_briefs)},
        arms[0].user_roles if arms else (),
    )
    wanted = sorted(set(days))
    replay = _Replay(recording, ReplayPlan(wanted, arms, frozenset(roles)), minds, repeat, workers)
    if not replay.reread_filings(wanted):
        return [[ReplayedDay(day, {}, waiting=True) for day in wanted] for _ in arms]
    by_day: dict[date, list[ReplayedDay]] = {}
    finished = 0
    with closing(replay.each_day(replay.day, wanted)) as results:
        for day, by_arm in results:
            by_day[day] = by_arm
            if not by_arm[0].waiting:
                finished += 1
                on_progress(finished, len(wanted))
    return [[by_day[day][index] for day in wanted] for index in range(len(arms))]


class _Replay:
    """One call of `replay_days`. Its lists of steps and of days have an item for each arm."""

    def __init__(
        self, recording: Recording, plan: ReplayPlan, minds: MindFactory, repeat: int, workers: int
    ) -> None:
        arms = plan.arms
        self._recording, self._plan, self._arms, self._workers = recording, plan, arms, workers
        self._model = cache(lambda index: minds(arms[index], repeat * len(arms) + index))
        self._filings: dict[date, list[ReplayedStep]] = {}
        self._read_for: dict[date, list[list[ReplayedStep]]] = defaultdict(list)
        self._stopping = threading.Event()
        self._sources = ReplayedSources(recording.journal, plan)
        self._repeat, self._masking = repeat, any(arm.masking for arm in arms)
        later = dict.fromkeys(REVIEWS, POSITION_REVIEWER.name) | {Step.EVENING: EVENING.name}
        self._steps_to_read = [Step.MORNING, *(s for s in later if self._may_reach(later[s]))]

    def reread_filings(self, days: list[date]) -> bool:
        """Replays the filings first and from further back, since their reports feed later mornings.

        False while a reading is waiting for a batch.
        """
        mornings = [step for day in days for step in self._recording.steps(day, [Step.MORNING])]
        if not self._masking and any(self._is_reached(step, [EARNINGS.name]) for step in mornings):
            before = {day - timedelta(n) for day in days for n in range(FILINGS_LOOKBACK.days + 1)}
            self._filings = dict(self.each_day(self._premarket, sorted(before)))
        for day in sorted(self._filings.keys() - days):
            if read := self._filings[day]:
                self._read_for[days[bisect(days, day)]].append(read)
        return not any(step.waiting for read in self._filings.values() for step in read)

    def day(self, day: date) -> list[ReplayedDay]:
        steps = [read] if (read := self._filings.get(day)) else []
        for step in self._recording.steps(day, self._steps_to_read):
            if step.step is Step.MORNING or self._is_reached(step, self._roles_of(step)):
                steps.append(self._step(step))
        waiting = any(step.waiting for by_arm in steps for step in by_arm)
        return [
            ReplayedDay(
                day,
                {each[index].recorded.step: each[index] for each in steps},
                tuple(call for each in self._read_for.get(day, ()) for call in each[index].calls),
                waiting,
            )
            for index in range(len(self._arms))
        ]

    def each_day(
        self, work: Callable[[date], T], days: list[date]
    ) -> Generator[tuple[date, T], None, None]:
        """Runs `work` on each day and yields the results. With several workers, in any order."""
        if self._workers == 1:
            yield from ((day, work(day)) for day in days)
            return
        threads = ThreadPoolExecutor(self._workers)
        try:
            futures = {threads.submit(work, day): day for day in days}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        except BaseException:
            # Calls in flight are paid for, so they are awaited and kept. No new one starts.
            self._stopping.set()
            raise
        finally:
            threads.shutdown(cancel_futures=True)

    def _premarket(self, day: date) -> list[ReplayedStep]:
        step = self._recording.step(day, Step.PREMARKET)
        return self._step(step) if step else []

    def _step(self, step: RecordedStep) -> list[ReplayedStep]:
        """Runs the step in every arm, again if need be, until all ask the same roles afresh."""
        fresh = self._changed_roles(step, self._roles_of(step))
        minds = [
            _RecordFirstMind(step, fresh, arm, partial(self._mind_of, step, index))
            for index, arm in enumerate(self._arms)
        ]
        results: dict[int, ReplayedStep] = {}
        # The last arm is the changed one, and so the first to find whom the change reaches.
        stale = list(reversed(range(len(minds))))
        while stale:
            for index in stale:
                results[index] = self._run_arm(step, index, minds[index])
            stale = [index for index, mind in enumerate(minds) if mind.from_record & fresh]
        return [results[index] for index in range(len(minds))]

    def _run_arm(self, step: RecordedStep, index: int, mind: "_RecordFirstMind") -> ReplayedStep:
        arm, inputs = self._arms[index], self._inputs(step, index)
        mind.from_record.clear()
        mask = step_mask(self._recording, step, arm.masking, self._repeat)
        runner = ReplayRunner(mind, self._sources.minds(step, arm), arm.alter_briefs, mask)
        decision = rerun_step(inputs, step.risk_inputs, arm.settings(step.settings), runner)
        calls = tuple(replace(call, asked=mind.asked(call.question)) for call in runner.calls)
        return ReplayedStep(step, calls, decision, runner.waiting)

    def _mind_of(self, step: RecordedStep, index: int, kind: MindKind) -> Mind:
        if self._stopping.is_set():
            raise CancelledError
        if kind is MindKind.RULE:
            return self._arms[index].rule_mind(step.settings)
        return self._model(index)

    def _roles_of(self, step: RecordedStep) -> list[str]:
        """The roles that the step may ask, in any arm."""
        if step.step is Step.MORNING:
            desks = (desk_of(arm.desk or step.settings.desk) for arm in self._arms)
            built_in = (role.name for desk in desks for role in (*desk.roles, RISK_MANAGER))
            return [*built_in, *user_roles_of(step)]
        others = {Step.PREMARKET: EARNINGS.name, Step.EVENING: EVENING.name}
        return [others.get(step.step, POSITION_REVIEWER.name)]

    def _changed_roles(self, step: RecordedStep, names: list[str]) -> set[str]:
        """Those of the named roles that are asked afresh whatever their question."""
        settings, arms = step.settings, self._arms
        if self._masking:
            return set(names)
        if RISK_MANAGER.name in names and len({arm.desk or settings.desk for arm in arms}) > 1:
            return set(names)
        return {name for name in names if self._plan.asks_afresh(name, settings)}

    def _may_reach(self, name: str) -> bool:
        """False if the arms differ only in other roles' prompts, told without reading a step."""
        first = self._arms[0]
        altered = first.memory_off or first.alter_briefs or first.overrides or first.masking
        if name in self._plan.roles or altered:
            return True
        return any(
            replace(arm, prompts=first.prompts) != first
            or arm.prompts.text(name) != first.prompts.text(name)
            for arm in self._arms
        )

    def _is_reached(self, step: RecordedStep, names: list[str]) -> bool:
        """Whether a change reaches one of the named roles, so that the step has to be rerun."""
        forgetful = step.step in REVIEWS and any(Layer.HOLDINGS in a.memory_off for a in self._arms)
        altered = any(name in arm.alter_briefs for arm in self._arms for name in names)
        altered |= step.step in REVIEWS and any(arm.overrides for arm in self._arms)
        return forgetful or altered or bool(self._changed_roles(step, names))

    def _inputs(self, step: RecordedStep, index: int) -> StepInputs:
        arm, inputs = self._arms[index], step.inputs
        if isinstance(inputs, ReviewBrief):
            inputs = without_recorded_words(inputs) if arm.masking else inputs
            if arm.overrides:
                needed = arm.settings(step.settings).limits.exits_need_trigger
                inputs = replace(inputs, exits_need_trigger=needed)
            return arm.review(inputs)
        if not isinstance(inputs, DeskInputs):
            return inputs
        inputs = without_recorded_words(inputs) if arm.masking else inputs
        if self._filings:
            evidence = replace(inputs.evidence, earnings=self._notes(step.day, index))
            inputs = replace(inputs, evidence=evidence)
        if arm.overrides:
            inputs = arm.under_overrides(inputs, step.settings)
        return arm.altered_inputs(inputs)

    def _notes(self, day: date, index: int) -> tuple[EarningsNote, ...]:
        """The arm's latest earnings note on each company that is in force that morning."""
        latest = {}
        for back in reversed(range(FILINGS_LOOKBACK.days + 1)):
            read = self._filings.get(then := day - timedelta(back))
            for call in read[index].calls if read else ():
                for opinion in call.answer.report.opinions() if call.answer.report else ():
                    note = EarningsNote(opinion.symbol, then, opinion.score, opinion.note)
                    latest[opinion.symbol] = note
        return tuple(note for _, note in sorted(latest.items()))


class _RecordFirstMind:
    """One arm's mind for one step: it answers from the record where it can, and else afresh.

    `fresh` names the roles that are asked afresh. All arms share it, and it grows.
    """

    def __init__(
        self, step: RecordedStep, fresh: set[str], arm: Arm, mind_of: Callable[[MindKind], Mind]
    ) -> None:
        self._step, self._fresh, self._arm, self._mind_of = step, fresh, arm, mind_of
        self._fresh_answers: list[tuple[AgentRequest[Any, Any], AgentResult[Any]]] = []
        self.kind = arm.mind or step.settings.mind
        self.from_record: set[str] = set()

    def answer(self, question: AgentRequest[Any, Any]) -> AgentResult[Any]:
        role = question.role.name
        if role not in self._fresh and (recorded := as_recorded(self._step, question)):
            self.from_record.add(role)
            return recorded
        self._fresh.add(role)
        # An arm runs again when another arm widens `fresh`, and must not draw new answers then.
        if (answer := self._fresh_answer_to(question)) is None:
            answer = self._mind_of(self._arm.kind(role, self._step.settings)).answer(question)
            self._fresh_answers.append((question, answer))
        return answer

    def asked(self, question: AgentRequest[Any, Any]) -> MindKind | None:
        """The kind of mind that was asked this afresh, if any was."""
        kind = self._arm.kind(question.role.name, self._step.settings)
        return kind if self._fresh_answer_to(question) else None

    def _fresh_answer_to(self, question: AgentRequest[Any, Any]) -> AgentResult[Any] | None:
        return next(
            (answer for earlier, answer in self._fresh_answers if earlier == question), None
        )
