"""The errors that are the user's to fix."""


class InputError(Exception):
    """Bad input. The message names the cause and the fix; the command line exits with status 2."""


class StorageError(Exception):
    """A full disk, a lock or damage. The command line reports it as it does bad input."""
