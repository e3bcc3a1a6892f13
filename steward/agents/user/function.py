"""Starts a user's function in a process of its own, and waits for it within a time limit.

So whatever it does, from a busy loop to `os._exit`, Steward's threads run on and Steward can exit,
and what it prints goes to stderr. That guards against accidents only. It is no sandbox.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

from steward.agents.user.messages import Loaded, SourceFailed, at_line, read_messages, write_message
from steward.agents.user.names import UserSource, file_of, version_of
from steward.deadline import Deadline

# Imports can be slow, so they are not held to a short limit for the function itself.
_LEAST_LOAD_SECONDS = 60
_STOP_SECONDS = 2
_ENDED = object()
_STACK_LINE = re.compile(r'File "(.+)", line (\d+)')
_START = "from steward.agents.user.host import main; main()"

Stack = list[tuple[str, int]]
"""Where a function was when it was stopped, innermost last."""


class UserFunction:
    """One function, loaded when first needed and again after it hung, died or was edited."""

    def __init__(self, source: UserSource) -> None:
        self.lock = threading.RLock()
        """Held for the whole of one call."""
        self._source, self._version = source, ""
        self._running: tuple[_Process | _Thread, Loaded] | None = None
        self._file = file_of(source.function) if source.function else str(source.path or "")
        self._limit = self._seconds_left = 0.0

    def load(self, seconds: float) -> Loaded:
        """Also sets the time that it may take over the exchanges that follow, taken together."""
        version = version_of(self._source)
        if self._running and version != self._version:
            self.stop()
        if self._running is None:
            transport = _Thread(self._source) if self._source.function else _Process(self._source)
            self._limit = self._seconds_left = max(seconds, _LEAST_LOAD_SECONDS)
            self._running, self._version = (transport, self._receive(transport)), version
            self._file = self._running[1].file
        self._limit = self._seconds_left = seconds
        return self._running[1]

    def exchange(self, message: object) -> Any:
        """Sends a message and returns the next one back. Raises SourceFailed."""
        if self._running is None:
            raise SourceFailed(at_line("it was stopped", self._file, []))
        self._running[0].outbox.put(message)
        return self._receive(self._running[0])

    def stop(self, cause: str = "") -> SourceFailed:
        """Ends it. Returns the failure to raise, with the line that it had reached."""
        running, self._running = self._running, None
        return SourceFailed(at_line(cause, self._file, running[0].stop() if running else []))

    def _receive(self, transport: "_Process | _Thread") -> Any:
        deadline = Deadline(self._seconds_left)
        try:
            message = transport.inbox.get(timeout=deadline.remaining)
        except Empty:
            cause = f"no answer within {self._limit:g} seconds (desks.timeout_seconds)"
        else:
            self._seconds_left, cause = deadline.remaining, "its process ended"
            if isinstance(message, SourceFailed):
                raise message
            if message is not _ENDED:
                return message
        self._running = None
        raise SourceFailed(at_line(cause, self._file, transport.stop()))


class _Process:
    def __init__(self, source: UserSource) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self._stack = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        (their_reading, writing), (reading, their_writing) = os.pipe(), os.pipe()
        theirs = their_reading, their_writing, self._stack.fileno()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _START, *map(str, theirs)],
            stdin=subprocess.DEVNULL,
            stdout=2,
            pass_fds=theirs,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        os.close(their_reading)
        os.close(their_writing)
        # A write waits until the process reads, which a stuck one never does.
        self.outbox: SimpleQueue[Any] = SimpleQueue()
        _start(_write, os.fdopen(writing, "wb"), self.outbox)
        _start(_read, os.fdopen(reading, "rb"), self.inbox)
        self._kill = weakref.finalize(self, _kill, self._process, self._stack, self.outbox)
        self.outbox.put(source)

    def stop(self) -> Stack:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)
        self._stack.seek(0)
        lines = _STACK_LINE.findall(self._stack.read().decode(errors="replace"))
        self._kill()
        return [(file, int(line)) for file, line in reversed(lines)]


def _start(work: Any, *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="user-function", daemon=True)
    thread.start()
    return thread


def _write(pipe: IO[bytes], outbox: SimpleQueue[Any]) -> None:
    with suppress(BrokenPipeError), pipe:
        while message := outbox.get():
            write_message(pipe, message)


def _read(pipe: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    read_messages(pipe, inbox)
    inbox.put(_ENDED)


def _kill(process: subprocess.Popen[bytes], stack: IO[bytes], outbox: SimpleQueue[Any]) -> None:
    """With whatever it has started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    stack.close()
    outbox.put(None)


class _Thread:
    """For a function that was passed from Python. One that hangs is left behind, not ended."""

    def __init__(self, source: UserSource) -> None:
        from steward.agents.user.host import FunctionHost

        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self.outbox: SimpleQueue[Any] = SimpleQueue()
        self._thread = _start(FunctionHost(self.outbox.get, self.inbox.put).serve, source)
        self._end = weakref.finalize(self, self.outbox.put, None)

    def stop(self) -> Stack:
        frame = sys._current_frames().get(self._thread.ident or 0)
        stack = traceback.extract_stack(frame) if frame else []
        self._end()
        return [(each.filename, each.lineno or 0) for each in stack]
