"""Exact playback: today's code, on the recorded inputs, settings and raw replies, must come to the
recorded reports and decisions. It calls no model."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from pydantic import ValidationError

from steward import __version__
from steward.agents.mind import AgentRequest, AgentResult, RuleMind
from steward.agents.models.mind import build_request, parse_reply
from steward.agents.prompts import Prompts
from steward.agents.role import Report
from steward.agents.roles.portfolio_manager import ManagerReport
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.agents.typed_learning import typed_learnings
from steward.core.decision import Decision
from steward.journal.columns import adapter
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow
from steward.llm.request import Reply
from steward.render.blocks import Block, Emphasis, Heading, TextLine
from steward.replay.corrections import Correction, corrections_behind
from steward.replay.days import OnProgress
from steward.replay.recording import RecordedStep, Recording
from steward.replay.step_runner import ReplayedCall, ReplayRunner, rerun_step, same_call
from steward.replay.user_sources import RecordedSources

_MISMATCHES_SHOWN = 20
_SUMMARY_OF_1_0_0 = re.compile(r"Keep \d+, buy \d+, sell \d+, at [\d.]+% a name\.")


@dataclass(frozen=True, slots=True)
class Mismatch:
    date: date
    step: Step
    detail: str
    version: str = ""
    """The version that recorded the step."""
    corrections: tuple[str, ...] = ()
    """The rules corrected since then that account for it. Empty where it is unexplained."""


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
    on_progress: OnProgress = lambda done, total: None,
) -> Playback:
    """Reruns recorded steps and lists what differs. With `roles`, only steps that asked one."""
    wanted = sorted(set(days))
    mismatches: list[Mismatch] = []
    decisions = calls = failures = 0
    for done, day in enumerate(wanted, 1):
        for step in recording.steps(day):
            if roles and not any(role in roles for role, _ in step.calls):
                continue
            mismatches += _mismatches(step)
            decisions += step.decision is not None
            calls += len(step.calls)
            failures += sum(call.outcome is Outcome.FAILED for call in step.calls.values())
        on_progress(done, len(wanted))
    changed = len({mismatch.date for mismatch in mismatches})
    counts = len(wanted), changed, decisions, calls, failures
    return Playback(wanted[0], wanted[-1], *counts, tuple(mismatches))


def playback_blocks(played: Playback) -> Iterator[Block]:
    yield Heading(f"Exact playback, {played.first} to {played.last}: {played.days} days")
    yield TextLine(
        f"{played.decisions:,} decisions and {played.calls:,} calls, of which {played.failures:,} "
        "had failed. No model was called."
    )
    if not played.days_changed:
        yield TextLine("Every one was reproduced.", Emphasis.GOOD)
        return
    yield TextLine(f"{played.days_changed} of the days came out differently:", Emphasis.BAD)
    for each in played.mismatches[:_MISMATCHES_SHOWN]:
        yield TextLine(f"  {each.date} {each.step}: {each.detail}")
    if unexplained := len({each.date for each in played.mismatches if not each.corrections}):
        yield TextLine(
            f"On {unexplained} of them, either the code or the record has changed since."
        )
    if corrected := played.days_changed - unexplained:
        yield TextLine(f"On {corrected} of them, corrected rules account for every difference.")
    yield TextLine("--json lists every difference.")


def _mismatches(step: RecordedStep) -> Iterator[Mismatch]:
    runner = ReplayRunner(_RecordedMind(step), lambda *_: RecordedSources(step), mask=step.mask)
    now, then = rerun_step(step.inputs, step.risk_inputs, step.settings, runner), step.decision
    parts = _differing_parts(then, now) if then and now else []
    corrections: tuple[Correction, ...] = ()
    if parts and then and now and step.risk_inputs:
        corrections = corrections_behind(then, now, step.risk_inputs.book, step.version)
    for call in runner.calls:
        if fault := _fault(step, call):
            yield _mismatch(step, fault, corrections if _follows(step, call) else ())
    if parts:
        yield _mismatch(step, f"the decision differs in its {', '.join(parts)}", corrections)


def _differing_parts(*decisions: Decision) -> list[str]:
    then, now = (adapter(Decision).dump_python(each, mode="json") for each in decisions)
    return [part.name for part in fields(Decision) if now[part.name] != then[part.name]]


def _follows(step: RecordedStep, replayed: ReplayedCall) -> bool:
    """Whether a correction of the decision reaches this call too.

    The Risk Manager is shown the plan. The manager's rule is code, and may be what was corrected.
    """
    call = same_call(step, replayed.question)
    if call is None:
        return replayed.role == RISK_MANAGER.name
    recorded = _recorded_report(call, replayed)
    if call.mind is not MindKind.RULE or not isinstance(recorded, ManagerReport):
        return False
    return step.decision is not None and tuple(recorded.as_targets()) == step.decision.targets


def _mismatch(step: RecordedStep, detail: str, corrections: tuple[Correction, ...]) -> Mismatch:
    rules = tuple(f"since {each.fixed_in}, {each.rule}" for each in corrections)
    if rules:
        detail += f". Recorded by {step.version}, and a corrected rule now decides otherwise: "
        detail += "; ".join(rules)
    elif step.version != __version__:
        detail += f". Recorded by {step.version}; no rule corrected by {__version__} explains it"
    return Mismatch(step.day, step.step, detail, step.version, rules)


@dataclass(frozen=True, slots=True)
class _RecordedMind:
    step: RecordedStep

    @property
    def kind(self) -> MindKind:
        return self.step.settings.mind

    def answer(self, question: AgentRequest[Any, Any]) -> AgentResult[Any]:
        """Parses the recorded reply again, even to a new question, to show all that differs."""
        step = self.step
        call = step.calls.get((question.role.name, question.subject))
        if call is None:
            return AgentResult(Outcome.FAILED, cause="the record holds no such call")
        if call.mind is MindKind.RULE:
            given = step.journal.load(call.prompt_hash, str) if call.prompt_hash else ""
            return RuleMind(typed_learnings(call.role, given.splitlines())).answer(question)
        if call.exchange is None:
            return AgentResult(Outcome.FAILED, cause=call.summary)
        request = build_request(question, step.settings.models, Prompts.shipped())
        return parse_reply(question, request, Reply.recorded(call.exchange), step.settings.models)


def _fault(step: RecordedStep, replayed: ReplayedCall) -> str | None:
    who = f"{replayed.role} {replayed.question.subject}".strip()
    if (call := same_call(step, replayed.question)) is None:
        return f"{who} is asked a question that is not in the record"
    if replayed.answer.outcome is not call.outcome:
        return f"{who} {replayed.answer.outcome}, where the record has {call.outcome}"
    report = replayed.answer.report
    recorded = _recorded_report(call, replayed)
    if report and report != recorded and not _only_reworded(step, call, recorded, report):
        return f"the report of {who} differs"
    return None


def _only_reworded(step: RecordedStep, call: CallRow, then: Report | None, now: Report) -> bool:
    """The manager's rule of 1.0.0 summed up in counts. No decision reads that sentence."""
    if step.version != "1.0.0" or call.mind is not MindKind.RULE:
        return False
    if not isinstance(then, ManagerReport) or not isinstance(now, ManagerReport):
        return False
    return then.targets == now.targets and bool(_SUMMARY_OF_1_0_0.fullmatch(then.summary))


def _recorded_report(call: CallRow, replayed: ReplayedCall) -> Report | None:
    """The recorded report, with defaults for fields added since. None if it no longer fits."""
    kind: type[Report] = replayed.question.role.report_type
    try:
        return kind.model_validate(call.report)
    except ValidationError:
        return None
