"""Groups a day's log by symbol, and filters it by symbol or reason."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.operations.day_log import DayLog, DecisionOutcome, LoggedCall
from steward.operations.symbol_log import LineKind, LogLine

_DISPLAY_ORDER = DecisionOutcome.BLOCKED, DecisionOutcome.TRADED, DecisionOutcome.HELD, None
_ACTORS = {
    "stop": "its stop",
    "outside": "someone trading the account directly",
    "corporate_action": "a corporate action",
}


@dataclass(frozen=True, slots=True)
class SymbolEntries:
    """One symbol's day."""

    symbol: str
    verdict: DecisionOutcome | None
    """None where nothing was decided about it, or its trade is still working."""
    gist: str
    routine: bool
    lines: list[LogLine]


def narrowed(log: DayLog, symbol: str | None, reason: Reason | None) -> DayLog:
    """A reason keeps every line of each symbol that met it."""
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


def entries_by_symbol(log: DayLog) -> list[SymbolEntries]:
    by_symbol: dict[str, list[LogLine]] = defaultdict(list)
    for line in log.lines:
        by_symbol[line.symbol].append(line)
    found = [_symbol_entries(symbol, lines) for symbol, lines in sorted(by_symbol.items())]
    return sorted(found, key=lambda entries: _DISPLAY_ORDER.index(entries.verdict))


def verdict_of(lines: Sequence[LogLine]) -> DecisionOutcome | None:
    """One symbol's. A refusal shows even where a part was filled."""
    kinds = {line.kind for line in lines}
    if LineKind.REFUSAL in kinds:
        return DecisionOutcome.BLOCKED
    if LineKind.FILL in kinds:
        return DecisionOutcome.TRADED
    return DecisionOutcome.HELD if LineKind.TARGET in kinds and LineKind.GOAL not in kinds else None


def what_happened(lines: Sequence[LogLine]) -> str:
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


def call_behind(line: LogLine, calls: Sequence[LoggedCall]) -> LoggedCall | None:
    """The call that gave an opinion. They are journaled together, at one moment."""
    if line.kind is not LineKind.OPINION:
        return None
    own = [call for call in calls if (call.role, call.at) == (line.by, line.at)]
    about = [call for call in own if line.symbol in call.subject.split()]
    return next(reversed(about or own), None)


def _trade(fill: LogLine) -> str:
    verb, actor = re.split(r",? \d", fill.text)[0], _ACTORS.get(fill.by, f"the {fill.by}")
    return f"{verb.capitalize()} by {actor}{', at an estimated price' * fill.estimated}."


def _symbol_entries(symbol: str, lines: list[LogLine]) -> SymbolEntries:
    routine = all(line.is_routine for line in lines)
    notable = [line for line in lines if not line.is_routine or line.kind is LineKind.TARGET]
    results = [line.text for line in lines if line.kind is LineKind.RESULT]
    if happened := what_happened(lines):
        gist = f"{happened} {'; '.join(results)}".strip()
    elif notable:
        gist = f"{notable[-1].kind.capitalize()}: {notable[-1].text}"
    else:
        gist = ", ".join(f"{x.by} {x.score:+z.2f}" for x in lines if x.score is not None)
    return SymbolEntries(symbol, verdict_of(lines), gist, routine, lines)
