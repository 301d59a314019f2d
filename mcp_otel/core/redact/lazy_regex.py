"""Regular expressions that are compiled at their first use.

Compiling all of redaction's takes 10 ms of a server's start, and most servers need only a few.
"""

import re
from typing import Any, cast


class _Later:
    def __init__(self, pattern: str, flags: int) -> None:
        self._given = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*self._given), name)
        return found


def compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`."""
    return cast(re.Pattern[str], _Later(pattern, flags))
