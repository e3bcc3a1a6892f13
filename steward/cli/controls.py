"""`pause`, `resume`, `flatten`, `lock`, `unlock`, `holding` and `backup`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, command_line, parse_symbol, runs_subcommand
from steward.cli.output import console, print_json
from steward.cli.record import open_home
from steward.market.clock import WallClock
from steward.render.wording import counted, plain, price

if TYPE_CHECKING:
    from steward.operations.status import Status

commands = typer.Typer()
holding = typer.Typer()
commands.add_typer(holding, name="holding", rich_help_panel="Operators")

ReasonOption = Annotated[str, typer.Option("--reason", help="Why, for the journal.")]
_REASON = "by the operator"


@commands.command(rich_help_panel="Operators")
def pause(reason: ReasonOption = _REASON, home: options.HomePath = DEFAULT_HOME) -> None:
    """Make no entries until `resume`. Exits, stops and the breaker go on."""
    _, when = _give(home, "pause", None, reason)
    _print("Entries are paused. Exits, stops and the breaker go on.", when)


@commands.command(rich_help_panel="Operators")
def resume(reason: ReasonOption = _REASON, home: options.HomePath = DEFAULT_HOME) -> None:
    """Allow entries again. It lifts neither the day's breaker nor a lock."""
    from steward.operations.commands import resume_caveats

    before, when = _give(home, "resume", None, reason)
    paused = before.restrictions.paused is not None
    _print("The pause is lifted." if paused else "Entries were not paused.")
    _print(*resume_caveats(before))
    if paused:
        _print(when)


@commands.command(rich_help_panel="Operators")
def flatten(
    symbol: Annotated[
        str | None, typer.Argument(metavar="SYMBOL", help="Leave it out to sell everything.")
    ] = None,
    reason: ReasonOption = _REASON,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Sell one holding, or all of them, at market, and cancel purchases."""
    from steward.operations.commands import flatten_caveats

    symbol = None if symbol is None else parse_symbol(symbol)
    before, when = _give(home, "flatten", symbol, reason)
    _print(f"{symbol or 'Everything'} is to be sold at market.", when)
    if symbol and symbol not in before.held:
        _warn_of_typo(f"At the last tick the account held no {symbol}.", symbol, before.held)
    _print(*flatten_caveats(before, symbol, partial(command_line, home=home)))


@commands.command(rich_help_panel="Operators")
def lock(
    symbol: options.OneSymbol, reason: ReasonOption = _REASON, home: options.HomePath = DEFAULT_HOME
) -> None:
    """Buy no more of a symbol until `unlock`. It keeps its stop and can still be sold."""
    from steward.operations.known_symbols import universe

    before, when = _give(home, "lock", symbol, reason)
    _print(f"{symbol} is locked against purchases.", when)
    if symbol in before.held:
        _print(f"It is still held. To sell it: {command_line(f'flatten {symbol}', home)}")
    # Not refused: the symbol may join the universe later.
    elif (known := universe(open_home(home))) and symbol not in known:
        _warn_of_typo(f"{symbol} is not in the universe.", symbol, known)
        _print(f"To take the lock back: {command_line(f'unlock {symbol}', home)}")


@commands.command(rich_help_panel="Operators")
def unlock(
    symbol: options.OneSymbol, reason: ReasonOption = _REASON, home: options.HomePath = DEFAULT_HOME
) -> None:
    """Allow purchases of a symbol again."""
    before, when = _give(home, "unlock", symbol, reason)
    if symbol in (locks := before.restrictions.locks):
        _print(f"{symbol} is unlocked.", when)
    else:
        _print(f"{symbol} was not locked. Locked: {', '.join(sorted(locks)) or 'nothing'}.")


@holding.callback(invoke_without_command=True)
def list_holdings(
    context: typer.Context, home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False
) -> None:
    """List the holdings that are set apart or left to the owner, and what can be done."""
    if runs_subcommand(context):
        return
    from steward.operations.holdings import flagged_holdings
    from steward.operations.status import read_status

    this_home = open_home(home)
    with this_home.journal() as journal:
        found = flagged_holdings(read_status(this_home, journal, WallClock()))
    if as_json:
        print_json({"holdings": found})
        return
    for each in found:
        value = f" at {price(each.price)}" if each.price else ""
        state = "set apart" if each.state == "set_apart" else "left to the owner"
        _print(f"{each.symbol}, {counted(each.shares, 'share')}{value}, is {state}: {each.reason}")
        for arguments, effect in each.options.items():
            _print(f"  {effect}:", f"    {command_line(f'{arguments} --reason WHY', home)}")
    if not found:
        _print("No holding is set apart or left to the owner.")


@holding.command()
def write_off(
    symbol: options.OneSymbol, reason: ReasonOption, home: options.HomePath = DEFAULT_HOME
) -> None:
    """Count a holding that is set apart as sold for nothing. It cannot be undone."""
    _, when = _give(home, "write_off", symbol, reason)
    _print(
        f"{symbol} is to be written off. Equity falls by its last value, which the breaker does "
        "not count as a loss of the day.",
        when,
    )


@holding.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The symbol that is set apart.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The one that the broker shows now.")],
    reason: ReasonOption,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Move a holding that is set apart, with its cost and stop, to its new symbol."""
    old, new = parse_symbol(old), parse_symbol(new)
    _, when = _give(home, "rename", old, reason, new)
    _print(f"{old} is to be held as {new}, with its cost and stop.", when)


@holding.command()
def leave(
    symbol: options.OneSymbol, reason: ReasonOption, home: options.HomePath = DEFAULT_HOME
) -> None:
    """Leave a holding to the account's owner: no stop, and no trade, even by the breaker."""
    _, when = _give(home, "leave", symbol, reason)
    _print(
        f"{symbol} is left to the owner. Steward cancels its own stop, and neither the breaker nor "
        "flatten sells it. It still counts in equity and the caps.",
        when,
        f"To undo that: {command_line(f'holding manage {symbol} --reason WHY', home)}",
    )


@holding.command()
def manage(
    symbol: options.OneSymbol, reason: ReasonOption, home: options.HomePath = DEFAULT_HOME
) -> None:
    """Undo `holding leave`: the holding gets a stop, and can be traded."""
    _, when = _give(home, "manage", symbol, reason)
    _print(f"Steward is to protect and trade {symbol} again.", when)


@commands.command(rich_help_panel="Operators")
def backup(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="FOLDER", help="A new folder. Unset: one under backups/."),
    ] = None,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Copy the home, without .env or caches, even while the daemon runs. The copy is a home."""
    from steward.backup import back_up

    this_home, stamp = open_home(home), f"{WallClock().now():%Y%m%dT%H%M%SZ}"
    target = folder.expanduser() if folder else this_home.backups / stamp
    back_up(this_home, target)
    _print(
        f"Backed up to {target} and verified, without .env.",
        f"To restore, stop the daemon, add your keys and use: {command_line('run', target)}",
    )


def _give(
    home: Path, command: str, symbol: str | None, reason: str, new_symbol: str | None = None
) -> tuple["Status", str]:
    """Journals the command. Returns the status just before it, and when it takes effect."""
    from steward.journal.records import Command
    from steward.operations.commands import give_command, when_it_applies

    before = give_command(open_home(home), Command(command), symbol, reason, new_symbol)
    return before, when_it_applies(before, partial(command_line, home=home))


def _warn_of_typo(cause: str, symbol: str, known: Iterable[str]) -> None:
    from steward.operations.known_symbols import did_you_mean

    warning = f"{cause} {did_you_mean(symbol, known)}".strip()
    console.print(plain(warning), style="yellow", soft_wrap=True)


def _print(*lines: str) -> None:
    for line in lines:
        console.print(plain(line), soft_wrap=True)
