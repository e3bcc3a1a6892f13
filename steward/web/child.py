"""Runs the web console as a child process of the daemon.

The two share no thread, lock or memory, and the journal's readers never block its writer. So a
console that is flooded, hung or dead costs the daemon nothing.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from steward.web.access import Access

log = structlog.get_logger()

_RESTART_SECONDS = 30
_NICENESS = 10


@contextmanager
def console_beside(home: Path, access: Access, port: int) -> Iterator[None]:
    """Keep `steward serve` running for as long as the block does, restarting it if it ends."""
    command = [sys.executable, "-m", "steward", "serve", "--attached", f"--home={home}"]
    command += [f"--host={access.host}", f"--port={port}"]
    command += [f"--allow-host={name}" for name in sorted(access.names)]
    command += ["--allow-commands"] * access.commands
    # Nothing is written to the pipe. The system closes it however this process ends.
    lifeline, held = os.pipe()
    over = threading.Event()
    threading.Thread(target=_keep_up, args=(command, lifeline, over), daemon=True).start()
    try:
        yield
    finally:
        over.set()
        os.close(held)


def follow_parent() -> None:
    """In the child: lowers its CPU priority, and exits when the daemon does."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)

    def wait() -> None:
        while os.read(0, 1):
            pass
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


def _keep_up(command: list[str], lifeline: int, over: threading.Event) -> None:
    while not over.is_set():
        try:
            # In a session of its own, so that Ctrl-C reaches the daemon alone.
            child = subprocess.Popen(command, stdin=lifeline, start_new_session=True)
            log.info("console_started", pid=child.pid)
            cause = f"exit status {child.wait()}"
        except OSError as error:
            cause = str(error)
        if not over.is_set():
            log.warning("console_stopped", cause=cause, restart_in_seconds=_RESTART_SECONDS)
            over.wait(_RESTART_SECONDS)
    os.close(lifeline)
