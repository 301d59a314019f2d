"""The exception for a mistake in how a command was used."""


class CommandError(Exception):
    """A user's mistake. The CLI prints its message and exits with status 2, with no traceback."""
