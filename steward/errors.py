"""The one error that is the user's to fix."""


class InputError(Exception):
    """Bad input. The message names the cause and the fix; the command line exits with status 2."""
