"""Holdings that are set apart or left to the owner, and which commands fit a holding."""

from dataclasses import dataclass
from enum import StrEnum

from steward.errors import InputError
from steward.journal.records import Command
from steward.operations.known_symbols import did_you_mean
from steward.operations.status import Status, TradingState


class HoldingState(StrEnum):
    SET_APART = "set_apart"
    LEFT_TO_OWNER = "left_to_owner"


@dataclass(frozen=True, slots=True)
class FlaggedHolding:
    symbol: str
    state: HoldingState
    shares: int
    price: float | None
    """For one that is set apart, the last known."""
    reason: str
    options: dict[str, str]
    """What each command that can be given would do."""


def flagged_holdings(status: Status) -> list[FlaggedHolding]:
    """A symbol that was left to the owner is listed until `manage`, held or not."""
    held, left = status.held, status.restrictions.left_to_owner
    found = []
    for symbol in sorted({*held, *left}):
        position = held.get(symbol)
        figures = (position.shares, position.mark) if position else (0, None)
        if symbol in left:
            state, reason = HoldingState.LEFT_TO_OWNER, left[symbol]
            options = {f"holding manage {symbol}": "Steward protects and trades it again"}
        elif position and position.set_apart:
            state, reason = HoldingState.SET_APART, position.set_apart
            options = {
                f"holding write-off {symbol}": "It is worthless: count it as sold for nothing",
                f"holding rename {symbol} NEW": "It trades under another symbol now",
                f"holding leave {symbol}": "You will look after it yourself",
            }
        else:
            continue
        allowed = {} if status.state is TradingState.SIMULATED else options
        found.append(FlaggedHolding(symbol, state, *figures, reason, allowed))
    return found


def check_holding_command(
    status: Status, command: Command, symbol: str, new_symbol: str | None = None
) -> None:
    """Raises InputError unless the command fits the account as it was at the last tick."""
    held, left = status.held, status.restrictions.left_to_owner
    if status.state is TradingState.SIMULATED:
        raise InputError(
            "This home is a simulation, whose holdings follow its data folder. Correct the data "
            "and simulate in a new home, or name a live home with --home."
        )
    if command is Command.MANAGE:
        if symbol not in left:
            others = ", ".join(sorted(left)) or "nothing"
            raise InputError(f"{symbol} was not left to the owner. Left to the owner: {others}.")
    elif command is Command.LEAVE and status.account is None:
        return  # Before the first start, so that it is never adopted.
    elif symbol not in held:
        fix = did_you_mean(symbol, held) or "`steward status` lists the holdings."
        raise InputError(f"At the last tick the account held no {symbol}. {fix}")
    elif new_symbol == symbol:
        raise InputError(f"The new symbol is {symbol} too. Give the one that the broker shows now.")
    elif command is not Command.LEAVE and not held[symbol].set_apart:
        act = "renamed" if command is Command.RENAME else "written off"
        raise InputError(
            f"{symbol} is not set apart, so it cannot be {act}: at the last tick the broker showed "
            f"its shares, with a price. To sell it, use `steward flatten {symbol}`."
        )
