"""The sessions that were signed out before their time, so that a copied cookie is worth nothing."""

import os
from datetime import datetime
from pathlib import Path

import structlog

log = structlog.get_logger()


class SignedOut:
    """An empty file for each, which every console on the home sees, also after a restart.

    A session is named by the part of its cookie that is no secret, which starts with its end.
    """

    def __init__(self, home: Path) -> None:
        self._folder = home / "signed-out"
        self._unsaved: set[str] = set()

    def __contains__(self, session: str) -> bool:
        return session in self._unsaved or os.access(self._folder / session, os.F_OK)

    def add(self, session: str, now: datetime) -> None:
        """In a home that cannot be written, it lasts until the console is restarted."""
        try:
            self._folder.mkdir(exist_ok=True)
            (self._folder / session).touch()
            for file in self._folder.iterdir():
                ends = file.name.partition("-")[0]
                if ends.isdecimal() and int(ends) < now.timestamp():
                    file.unlink(missing_ok=True)
        except OSError as error:
            self._unsaved.add(session)
            log.warning("sign_out_not_saved", cause=str(error))
