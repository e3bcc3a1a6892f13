"""The daemon's signals: SIGTERM and SIGINT stop it, and SIGHUP restarts it on new settings."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue


class DaemonSignals:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._terminated = self._restarting = False
        # Unlike an event, it is safe to use in a handler.
        self._hangups: SimpleQueue[None] = SimpleQueue()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._terminate)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self._hangups.put(None))

    def restart_if(self, is_sound: Callable[[], bool]) -> None:
        """Asks `is_sound` after each SIGHUP, on a thread of its own, and stops if it is."""

        def wait() -> None:
            while not self._restarting:
                self._hangups.get()
                self._restarting = is_sound()
            self.stopping.set()

        threading.Thread(target=wait, daemon=True).start()

    def restart_if_asked(self) -> None:
        """Replaces the process and keeps its id. That cuts a step under way, and frees the lock."""
        if self._restarting and not self._terminated:
            # Until the new program has its handler, another SIGHUP would kill it.
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            sys.stderr.flush()
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])

    def _terminate(self, *_: object) -> None:
        self._terminated = True
        # From a thread, since the handler may have interrupted the holder of the event's lock.
        threading.Thread(target=self.stopping.set).start()
