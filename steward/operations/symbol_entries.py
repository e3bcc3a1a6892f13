"""Groups a day's log by symbol, and filters it by symbol or reason."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.operations.day_log import DayLog, DecisionOutcome
from steward.operations.symbol_log import AGENTS, LineKind, LogLine

_DISPLAY_ORDER = DecisionOutcome.TRADED, DecisionOutcome.BLOCKED, DecisionOutcome.HELD, None
_MOST_REFUSED_ALIKE = 2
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
        fills=[fill for fill in log.fills if fill.symbol in kept],
    )


def entries_by_symbol(log: DayLog) -> list[SymbolEntries]:
    by_symbol: dict[str, list[LogLine]] = defaultdict(list)
    for line in log.lines:
        by_symbol[line.symbol].append(line)
    found = [_symbol_entries(symbol, lines) for symbol, lines in sorted(by_symbol.items())]
    return sorted(found, key=lambda entries: _DISPLAY_ORDER.index(entries.verdict))


def refused_alike(by_symbol: Sequence[SymbolEntries]) -> dict[str, list[SymbolEntries]]:
    """Where one cause stopped several symbols and nothing else befell them: those, by cause."""
    groups: dict[str, list[SymbolEntries]] = defaultdict(list)
    for entries in by_symbol:
        notable = [line for line in entries.lines if not line.is_routine]
        if len(notable) == 1 and notable[0].kind is LineKind.REFUSAL:
            groups[entries.gist].append(entries)
    return {gist: group for gist, group in groups.items() if len(group) > _MOST_REFUSED_ALIKE}


def verdict_of(lines: Sequence[LogLine]) -> DecisionOutcome | None:
    """One symbol's. A fill outweighs a refusal, unless it is a part of what was given up."""
    kinds = {line.kind for line in lines}
    if fills := [line for line in lines if line.kind is LineKind.FILL]:
        given_up = any(line.by == Stage.EXECUTION for line in lines)
        partial = given_up and all(fill.by in AGENTS for fill in fills)
        return DecisionOutcome.BLOCKED if partial else DecisionOutcome.TRADED
    if LineKind.REFUSAL in kinds:
        return DecisionOutcome.BLOCKED
    return DecisionOutcome.HELD if LineKind.TARGET in kinds and LineKind.GOAL not in kinds else None


def what_happened(lines: Sequence[LogLine]) -> str:
    """One symbol's trades and refusals, a sentence for each kind. Empty on a quiet day."""
    trades = [_trade(line) for line in lines if line.kind is LineKind.FILL]
    refusals = [_refusal(line, bool(trades)) for line in lines if line.kind is LineKind.REFUSAL]
    if trades or refusals:
        return " ".join(dict.fromkeys([*trades, *refusals]))
    working = any(line.kind is LineKind.GOAL for line in lines)
    return "A trade is decided and not yet filled." if working else ""


def actor(cause: str) -> str:
    """Who or what made a trade."""
    return _ACTORS.get(cause, f"the {cause}")


def _refusal(line: LogLine, beside_a_fill: bool) -> str:
    if line.by == Stage.EXECUTION:
        return f"Given up: {line.meaning}."
    of_a_purchase = line.by in (Stage.RULES, Stage.RISK_MANAGER)
    opening = "Refused"
    if beside_a_fill:
        opening = f"{'A purchase' if of_a_purchase else 'Another change'} was refused"
    reason = line.call.reason if of_a_purchase and line.call else ""
    return f"{opening}: {line.meaning}." + (f" Its reason: “{reason}”" if reason else "")


def _trade(fill: LogLine) -> str:
    verb = re.split(r",? \d", fill.text)[0]
    return f"{verb.capitalize()} by {actor(fill.by)}{', at an estimated price' * fill.estimated}."


def _symbol_entries(symbol: str, lines: list[LogLine]) -> SymbolEntries:
    routine = all(line.is_routine for line in lines)
    notable = [line for line in lines if not line.is_routine or line.kind is LineKind.TARGET]
    if happened := what_happened(lines):
        gist = happened
    elif notable:
        gist = f"{notable[-1].kind.capitalize()}: {notable[-1].text}"
    else:
        gist = ", ".join(f"{x.by} {x.score:+z.2f}" for x in lines if x.score is not None)
    return SymbolEntries(symbol, verdict_of(lines), gist, routine, lines)
