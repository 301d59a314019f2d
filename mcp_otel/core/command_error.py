"""The error that a command answers with a sentence."""


class CommandError(Exception):
    """A user's mistake, answered with a sentence and exit status 2 rather than a traceback."""
