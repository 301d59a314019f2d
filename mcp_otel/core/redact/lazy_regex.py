"""Regular expressions that are compiled at their first use.

Compiling every redaction pattern adds 10 ms to a server's start, and most servers need only a few.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return found


def compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return an object that acts as `re.compile(pattern, flags)`, and compiles when first used."""
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))
