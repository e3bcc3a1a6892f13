"""`doctor` and `run`."""

import logging
import os
import sys
from contextlib import nullcontext, suppress
from typing import Annotated, TextIO

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, command_line
from steward.cli.output import console, print_json
from steward.cli.record import open_home
from steward.cli.serve import (
    DEFAULT_HOST,
    DEFAULT_PORT,
    CommandsOption,
    HostOption,
    NamesOption,
    PortOption,
)
from steward.cli.signals import DaemonSignals
from steward.errors import InputError
from steward.market.clock import WallClock
from steward.render.wording import plain

commands = typer.Typer()

_STYLES = {"ok": "green", "off": "dim", "warning": "yellow", "failed": "red"}


@commands.command(rich_help_panel="Starting")
def doctor(
    notify: Annotated[bool, typer.Option("--notify", help="Send a test notification.")] = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Check the settings, disk, git, account, sources and models. Exits 1 if any fails."""
    from rich.text import Text

    from steward.operations.doctor import CheckStatus, examine
    from steward.render.terminal import table

    checks = examine(open_home(home), WallClock(), notify)
    failed = sum(check.verdict is CheckStatus.FAILED for check in checks)
    if as_json:
        print_json({"ok": not failed, "checks": checks})
    else:
        rows = table("Check", "Result", "Detail")
        for check in checks:
            detail = plain(f"{check.detail}\n{check.fix}".strip())
            rows.add_row(plain(check.name), Text(check.verdict, _STYLES[check.verdict]), detail)
        console.print(rows)
        console.print(f"{failed} failed." if failed else f"Next: {command_line('run', home)}")
    if failed:
        raise typer.Exit(1)


@commands.command(rich_help_panel="Starting")
def run(
    serve: Annotated[
        bool, typer.Option("--serve", help="Also serve the console, from a process of its own.")
    ] = False,
    port: PortOption = DEFAULT_PORT,
    host: HostOption = DEFAULT_HOST,
    names: NamesOption = None,
    allow_commands: CommandsOption = False,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Trade until stopped: an Alpaca paper account if its keys are set, else a simulated one."""
    # Before the slow imports: as a container's first process it would otherwise ignore SIGTERM.
    signals = DaemonSignals()

    from steward.day.live import open_connections
    from steward.logs import configure_logs
    from steward.operations.restart import check_restart
    from steward.operations.status import read_status
    from steward.scheduler.daemon import Daemon, prepare
    from steward.web.access import Access
    from steward.web.child import console_beside

    sys.stderr = _UnfailingStream(sys.stderr)
    configure_logs(logging.INFO)
    this_home, clock = open_home(home), WallClock()
    if not serve and (names or allow_commands or (host, port) != (DEFAULT_HOST, DEFAULT_PORT)):
        raise InputError(
            "--port, --host, --allow-host and --allow-commands are the console's. Add --serve."
        )
    access = Access.checked(host, names or (), this_home.environ, allow_commands) if serve else None
    prepare(this_home)
    with this_home.sole_writer(), this_home.journal() as journal:

        def is_well() -> bool:
            return read_status(this_home, journal, clock).is_well

        def check_changes() -> None:
            check_restart(this_home, changed := open_home(home), journal, clock)
            if serve:
                Access.checked(host, names or (), changed.environ, allow_commands)

        daemon = Daemon(this_home, journal, clock, open_connections(this_home, clock), is_well)
        signals.restart_if(lambda: daemon.allows_restart(check_changes))
        with console_beside(home, access, port) if access else nullcontext():
            finished = daemon.run(signals.stopping)
        signals.restart_if_asked()
        if not finished:
            # Python would wait for the step's threads, and a model can hang for minutes.
            os._exit(0)


class _UnfailingStream:
    """A log on a full disk, or in a pipe that nobody reads any more, must not fail a tick."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)
