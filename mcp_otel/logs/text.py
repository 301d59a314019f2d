"""Keep users' text from acting on a terminal or starting a line of its own."""

import re

# Controls, line separators, the overrides of text direction, and lone surrogates.
ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return `text` on one line, with every character that is not inert written as an escape."""
    return ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)
