"""A day's log by symbol, and narrowed to one symbol or reason."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.reports.daylog import Call, DayLog, Verdict
from steward.reports.story import Line, LineKind

_MOST_TELLING_FIRST = Verdict.BLOCKED, Verdict.TRADED, Verdict.HELD, None
_ACTORS = {
    "stop": "its stop",
    "outside": "someone trading the account directly",
    "corporate_action": "a corporate action",
}


@dataclass(frozen=True, slots=True)
class Thread:
    """One symbol's day."""

    symbol: str
    verdict: Verdict | None
    """None where nothing was decided about it, or its trade is still working."""
    gist: str
    routine: bool
    lines: list[Line]


def narrowed(log: DayLog, symbol: str | None, reason: Reason | None) -> DayLog:
    """A reason keeps the whole story of each symbol that met it."""
    if symbol is None and reason is None:
        return log
    kept = {line.symbol for line in log.lines if reason in (None, line.reason)}
    if symbol is not None:
        kept = {symbol} if reason is None else kept & {symbol}
    return replace(
        log,
        targets=[target for target in log.targets if target.symbol in kept],
        disagreements=[each for each in log.disagreements if each in kept],
        lines=[line for line in log.lines if line.symbol in kept],
        matured=[line for line in log.matured if line.symbol in kept],
    )


def threads(log: DayLog) -> list[Thread]:
    stories: dict[str, list[Line]] = defaultdict(list)
    for line in log.lines:
        stories[line.symbol].append(line)
    found = [_thread(symbol, lines) for symbol, lines in sorted(stories.items())]
    return sorted(found, key=lambda thread: _MOST_TELLING_FIRST.index(thread.verdict))


def verdict_of(lines: Sequence[Line]) -> Verdict | None:
    """One symbol's. A refusal shows even where a part was filled."""
    kinds = {line.kind for line in lines}
    if LineKind.REFUSAL in kinds:
        return Verdict.BLOCKED
    if LineKind.FILL in kinds:
        return Verdict.TRADED
    return Verdict.HELD if LineKind.TARGET in kinds and LineKind.GOAL not in kinds else None


def what_happened(lines: Sequence[Line]) -> str:
    """One symbol's trades and refusals, a sentence for each kind. Empty on a quiet day."""
    trades = [_trade(line) for line in lines if line.kind is LineKind.FILL]
    refusals = [
        f"{'Given up' if line.by == Stage.EXECUTION else 'Refused'}: {line.refusal}."
        for line in lines
        if line.refusal
    ]
    if trades or refusals:
        return " ".join(dict.fromkeys([*trades, *refusals]))
    working = any(line.kind is LineKind.GOAL for line in lines)
    return "A trade is decided and not yet filled." if working else ""


def call_behind(line: Line, calls: Sequence[Call]) -> Call | None:
    """The call that gave an opinion. They are journaled together, at one moment."""
    if line.kind is not LineKind.OPINION:
        return None
    own = [call for call in calls if (call.role, call.at) == (line.by, line.at)]
    about = [call for call in own if line.symbol in call.subject.split()]
    return next(reversed(about or own), None)


def _trade(fill: Line) -> str:
    verb, actor = re.split(r",? \d", fill.text)[0], _ACTORS.get(fill.by, f"the {fill.by}")
    return f"{verb.capitalize()} by {actor}{', at an estimated price' * fill.estimated}."


def _thread(symbol: str, lines: list[Line]) -> Thread:
    routine = all(line.is_routine for line in lines)
    told = [line for line in lines if not line.is_routine or line.kind is LineKind.TARGET]
    results = [line.text for line in lines if line.kind is LineKind.RESULT]
    if happened := what_happened(lines):
        gist = f"{happened} {'; '.join(results)}".strip()
    elif told:
        gist = f"{told[-1].kind.capitalize()}: {told[-1].text}"
    else:
        gist = ", ".join(f"{x.by} {x.score:+z.2f}" for x in lines if x.score is not None)
    return Thread(symbol, verdict_of(lines), gist, routine, lines)
