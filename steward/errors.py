"""Expected errors: bad input, failed storage and a source that is down."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class InputError(Exception):
    """Bad input. The message names the cause and the fix; the command line exits with status 2."""


class StorageError(Exception):
    """A full disk, a lock or damage. The command line reports it as it does bad input."""


class SourceDown(Exception):
    """A source could not answer. The message says why, and holds no secret."""


class PartlyDown(SourceDown):
    """A source failed, and `found` is the part of its answer that it has all the same."""

    def __init__(self, message: str, found: Any) -> None:
        super().__init__(message)
        self.found = found


@contextmanager
def explaining_os_errors(
    failure: str, fix: str = "Name a file in a folder you can write to."
) -> Iterator[None]:
    """Turns an OSError into an InputError: the `failure`, the system's reason, and the `fix`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{failure}: {error.strerror}. {fix}") from None
