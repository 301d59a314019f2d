"""Keep users' text from acting on a terminal or starting a line of its own."""

import re
from signal import Signals

# This matches controls, line separators, overrides of text direction, and lone surrogates.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_RIGHT_TO_LEFT = "[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff]"


def printable(text: str) -> str:
    """Return `text` on one line, with every control character written as an escape."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def cut(text: str, limit: int) -> str:
    """Return at most `limit` characters of `text`, and a mark if there were more."""
    return text if len(text) <= limit else f"{text[:limit]}…[{len(text) - limit:,} more characters]"


def one_line(text: str, limit: int = 200) -> str:
    """Make someone else's text safe to print inside a line."""
    return printable(cut(text, limit))


def in_order(text: str) -> str:
    """End right-to-left text with a left-to-right mark, or it swaps places with what follows."""
    return text if text.isascii() or not re.search(_RIGHT_TO_LEFT, text) else f"{text}\u200e"


def exit_phrase(status: int) -> str:
    """Describe an exit status, as the rest of a sentence that begins "The server"."""
    signals = {number.value: number.name for number in Signals}
    if status < 0:
        name = signals.get(-status)
        return f"was killed by signal {-status}" + (f" ({name})" if name else "")
    name = signals.get(status - 128)  # A shell, npx or docker passes on a child's signal this way.
    return f"exited with status {status}" + (f" (128 + {name})" if name else "")


def counted(count: int, noun: str) -> str:
    """Format a count with its noun: `1 line`, `2 lines`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
