"""The `steward` command."""

import errno
import gc
import logging
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from steward import __version__
from steward.cli import (
    analyze,
    audit,
    backtest,
    compare,
    controls,
    costs,
    data,
    demo,
    export,
    learnings,
    log,
    pull,
    replay,
    report,
    run,
    serve,
    shadows,
    simulate,
    status,
)
from steward.cli.output import errors
from steward.errors import InputError, StorageError
from steward.render.wording import plain

_DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO

app = typer.Typer(
    help="Trade a paper account with language-model agents, on a core that no model can loosen.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

# Each command module has a `commands` Typer of its own, listed here in the order of the help.
data.commands.add_typer(pull.commands)
app.add_typer(demo.commands)
app.add_typer(simulate.commands)
app.add_typer(run.commands)
app.add_typer(data.commands, rich_help_panel="Starting")
app.add_typer(log.commands)
app.add_typer(export.commands, rich_help_panel="Operators")
app.add_typer(status.commands)
app.add_typer(controls.commands)
app.add_typer(costs.commands)
app.add_typer(shadows.commands)
app.add_typer(serve.commands)
app.add_typer(replay.commands, rich_help_panel="Researchers")
app.add_typer(report.commands)
app.add_typer(backtest.commands)
app.add_typer(compare.commands)
app.add_typer(audit.commands)
app.add_typer(analyze.commands)
app.add_typer(learnings.commands, rich_help_panel="Governance")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    # Only now, so that --help need not import structlog. `run` turns the level down again.
    from steward.logs import configure_logs

    configure_logs(logging.ERROR)


def main() -> None:
    gc.freeze()  # The imports are here to stay, and walking them would slow every short command.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        try:
            app()
        finally:
            sys.stdout.flush()  # At exit, its failure would be past catching.
    except InputError as error:
        _refuse(error)
    except StorageError as error:
        from steward.operations.problems import unusable

        _refuse(unusable(error))
    except MemoryError:
        _refuse("There is not enough memory. Use fewer symbols or days, or allow Steward more.")
    except BrokenPipeError:
        _drop_output()  # The reader, such as `head`, has seen enough.
    except OSError as error:
        if error.errno not in _DISK_ERRORS:
            raise
        _drop_output()
        where = f"{error.filename}: " if error.filename else ""
        _refuse(f"{where}{error.strerror}. Check the free space and the permissions.")


def _interrupt(*_: object) -> NoReturn:
    """Model calls under way are paid for, so the first Ctrl-C lets them end and be recorded."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Not through the console, whose lock the interrupted code may hold.
    os.write(2, b"\nsteward: stopping. A second Ctrl-C stops at once.\n")
    raise KeyboardInterrupt


def _refuse(message: object) -> NoReturn:
    errors.print(f"steward: {plain(message)}")
    sys.exit(2)


def _drop_output() -> None:
    """Discards stdout, so that Python does not flush it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
