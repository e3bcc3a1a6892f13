"""What a command does to the account as it stands, in words for the terminal and the console."""

from collections.abc import Callable, Iterator

from steward.market.calendar import Calendar
from steward.operations.status import Status, TradingState
from steward.render.wording import fractions

CommandLine = Callable[[str], str]
"""Spells out a command to suggest, from arguments such as "lock AAPL"."""


def when_it_applies(status: Status, line: CommandLine) -> str:
    if status.state is TradingState.SIMULATED:
        return "This home is a simulation: it takes effect when that is run further."
    if status.running_since is None:
        return f"No daemon is running: it takes effect at the next {line('run')}"
    if not status.is_alive:
        return f"The daemon is running but stalled: see {line('status')}"
    return "The daemon acts on it at its next tick, within seconds."


def resume_caveats(status: Status) -> Iterator[str]:
    if status.halted:
        yield "The breaker has halted trading until the next session. Resume cannot lift that."
    if locks := sorted(status.restrictions.locks):
        yield f"Still locked: {', '.join(locks)}."


def flatten_caveats(status: Status, symbol: str | None, line: CommandLine) -> Iterator[str]:
    """What delays the sale, what stays, and what may be bought again."""
    account, restrictions = status.account, status.restrictions
    positions = [p for p in account.positions if symbol in (None, p.symbol)] if account else []
    if positions and not Calendar(status.exchange).is_open(status.at):
        yield "The market is closed, so the sale waits for the open. Stops stay until then."
    elif not positions and not symbol:
        yield "At the last tick the account held nothing."
    for p in positions:
        if p.symbol in restrictions.left_to_owner:
            yield f"{p.symbol} stays: it is left to the owner. See {line('holding')}"
        elif p.set_apart:
            yield f"{p.symbol} may stay: it is set apart. See {line('holding')}"
    if account and (parts := {s: n for s, n in account.fractions.items() if symbol in (None, s)}):
        yield f"Fractions of a share stay: {fractions(parts)}. Sell them at the broker."
    if restrictions.paused is None and symbol not in restrictions.locks:
        guard = line(f"lock {symbol}" if symbol else "pause")
        yield f"The next morning plan may buy again. To prevent that: {guard}"
