"""Exact playback: today's code, on the recorded inputs, settings and raw replies, must come to the
recorded reports and decisions. It calls no model."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from steward.agents.mind import Answer, Question, RuleMind
from steward.agents.models.mind import build_request
from steward.agents.models.parsing import parse_reply
from steward.agents.prompts import Prompts
from steward.core.decision import Decision
from steward.llm.request import Reply
from steward.memory.columns import adapter
from steward.memory.records import MindKind, Outcome, Step
from steward.replay.engine.recording import RecordedStep, Recording
from steward.replay.engine.replaying import Progress
from steward.replay.engine.runner import ReplayedCall, ReplayRunner, rerun_step, same_call


@dataclass(frozen=True, slots=True)
class Mismatch:
    date: date
    step: Step
    detail: str


@dataclass(frozen=True, slots=True)
class Playback:
    first: date
    last: date
    days: int
    days_changed: int
    decisions: int
    calls: int
    failures: int
    """Calls that failed when recorded, and so fail again."""
    mismatches: tuple[Mismatch, ...]


def play_back(
    recording: Recording,
    days: Iterable[date],
    roles: Collection[str] = (),
    on_progress: Progress = lambda done, total: None,
) -> Playback:
    """With `roles`, only the steps that asked one of them."""
    wanted = sorted(set(days))
    mismatches: list[Mismatch] = []
    decisions = calls = failures = 0
    for done, day in enumerate(wanted, 1):
        for step in recording.steps(day):
            if roles and not any(role in roles for role, _ in step.calls):
                continue
            mismatches += [Mismatch(day, step.step, detail) for detail in _differences(step)]
            decisions += step.decision is not None
            calls += len(step.calls)
            failures += sum(call.outcome is Outcome.FAILED for call in step.calls.values())
        on_progress(done, len(wanted))
    changed = len({mismatch.date for mismatch in mismatches})
    counts = len(wanted), changed, decisions, calls, failures
    return Playback(wanted[0], wanted[-1], *counts, tuple(mismatches))


def _differences(step: RecordedStep) -> Iterator[str]:
    runner = ReplayRunner(_RecordedMind(step))
    decision = rerun_step(step.inputs, step.situation, step.settings, runner)
    yield from filter(None, (_fault(step, heard) for heard in runner.calls))
    if decision and step.decision:
        now, then = (
            adapter(Decision).dump_python(d, mode="json") for d in (decision, step.decision)
        )
        if parts := [part.name for part in fields(Decision) if now[part.name] != then[part.name]]:
            yield f"the decision differs in its {', '.join(parts)}"


@dataclass(frozen=True, slots=True)
class _RecordedMind:
    step: RecordedStep

    @property
    def kind(self) -> MindKind:
        return self.step.settings.mind

    def answer(self, question: Question[Any, Any]) -> Answer[Any]:
        return _again(self.step, question)


def _again(step: RecordedStep, question: Question[Any, Any]) -> Answer[Any]:
    """Even a question that has changed gets its recorded reply, to show what else differs."""
    call = step.calls.get((question.role.name, question.subject))
    if call is None:
        return Answer(Outcome.FAILED, cause="the record holds no such call")
    if call.mind is MindKind.RULE:
        return RuleMind().answer(question)
    if call.exchange is None:
        return Answer(Outcome.FAILED, cause=call.summary)
    request = build_request(question, step.settings.models, Prompts.shipped())
    return parse_reply(question, request, Reply.recorded(call.exchange), step.settings.models)


def _fault(step: RecordedStep, heard: ReplayedCall) -> str | None:
    who = f"{heard.role} {heard.question.subject}".strip()
    if (call := same_call(step, heard.question)) is None:
        return f"{who} is asked a question that is not in the record"
    if heard.answer.outcome is not call.outcome:
        return f"{who} {heard.answer.outcome}, where the record has {call.outcome}"
    report = heard.answer.report
    if report and report.model_dump(mode="json") != call.report:
        return f"the report of {who} differs"
    return None
