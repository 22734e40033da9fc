"""The errors that a user sees as one line, without a traceback."""


class ZonewatchError(Exception):
    """Something failed, and the message says what. Exit code 1."""

    exit_code = 1


class InputError(ZonewatchError):
    """A wrong call, setting or input. Exit code 2."""

    exit_code = 2
