"""The errors that are no bug: bad input, failed storage and a source that is down."""


class InputError(Exception):
    """Bad input. The message names the cause and the fix; the command line exits with status 2."""


class StorageError(Exception):
    """A full disk, a lock or damage. The command line reports it as it does bad input."""


class SourceDown(Exception):
    """A source could not answer. The message says why, and holds no secret."""
