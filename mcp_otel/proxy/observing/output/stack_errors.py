"""Read the errors that a stack tells of: the one that was raised, and its causes."""

import re
from itertools import takewhile
from typing import NamedTuple

from mcp_otel.proxy.observing.output import stack_bounds as bounds

_PYTHON_ERROR = re.compile(r"((?:[\w<>]++\.)*+_?[A-Z]\w*+|(?:\w++\.)++\w++(?=:))(?::(?: |\Z)|\Z)")
_GROUP_MARGIN = re.compile(r"^ *+\|(?: |\Z)")
_GROUP_RULE = re.compile(r" *+\+[-+]")
_SDK_WRAPPERS = re.compile(r"(?:fast)?mcp\..*(?:Tool|Resource|Prompt)Error|Unexpected\w+Error")
_NAMED_ERROR = re.compile(
    r"(?<![\w.$])([\w.$]*(?:Error|Exception))(?: \[[\w-]{1,64}\])?(?:: |:?\Z)"
)
_ANY_NAME = re.compile(r"([\w.$]++): ")
_CAUSE = re.compile(r"(?:Caused by:|  +Caused by:|\s*+\[(?:cause|errors)\]:|\s*+cause:) ?\[?")
_STATUS = re.compile(r"\b(code|status|statusCode): '?([\w-]{1,64})")
_ANYHOW_NUMBER = re.compile(r"^[0-9]+: ")


class PrintedError(NamedTuple):
    """One error of a stack, not yet redacted. A cause may be a message with no type."""

    type: str
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


def errors_in(kind: bounds.Bounds, lines: list[str]) -> list[PrintedError]:
    """Return a stack's errors, from the one that was raised to its root cause."""
    if isinstance(kind, bounds.PythonBounds):
        return _python(lines)
    if isinstance(kind, bounds.GoBounds):
        headings = (bounds.GO_HEADING.search(line.strip()) for line in reversed(lines))
        return [PrintedError(found[1], found[2]) for found in headings if found]
    if found := bounds.RUST_HEADING.match(lines[0]):
        said = takewhile(lambda line: not line.startswith(("stack back", "note: ")), lines[1:])
        return [PrintedError("panic", "\n".join(said).strip() or found[1])]
    return _before_frames(lines)


def _python(lines: list[str]) -> list[PrintedError]:
    """Python prints a cause before its effect, and a group before its members."""
    chain: list[PrintedError] = []
    linked: list[PrintedError] = []
    for rows, ends_chain in _python_parts(lines):
        if error := _python_error(rows):
            linked.append(error)
        if ends_chain and linked:
            chain, linked = linked[::-1], []
            if not any(error.type.endswith("ExceptionGroup") for error in chain):
                break  # A group only counts its members, so the first of them stands for it.
    while len(chain) > 1 and _SDK_WRAPPERS.fullmatch(chain[0].type):
        del chain[0]
    return chain


def _python_parts(lines: list[str]) -> list[tuple[list[str], bool]]:
    """Return the rows after each traceback's last frame, and whether no effect follows them."""
    margin = len(lines[0]) - len(lines[0].lstrip())
    margin = margin if margin >= bounds.MIN_COLUMN else 0
    width = max(map(len, lines)) - margin
    parts: list[tuple[list[str], bool]] = []
    rows: list[str] = []
    depth, is_broken = 0, False  # The depth counts the boxes of a group's members.
    for line in lines:
        row = _GROUP_MARGIN.sub("", line[margin:] if line[:margin].isspace() else line)
        while not row.startswith("│ " * depth):
            depth -= 1
        if depth:
            row = row[2 * depth : -2 * depth].rstrip()
        is_member = row.startswith("╭") and "Sub-exc" in row
        if is_member or _GROUP_RULE.match(row) or bounds.PYTHON_LINK.match(row):
            parts.append((rows, not bounds.PYTHON_LINK.match(row)))
            rows, depth = [], depth + is_member
        elif row.startswith(("  File", "╭", "┌")) or (
            bounds.CARETS.match(row) and not _has_error(rows)
        ):
            rows = []
        elif row.startswith(("│", "╰", "└")):
            continue
        elif is_broken and rows:  # Rich breaks only a word that has a whole row to itself.
            rows[-1] += row
        elif margin and _has_error(rows[-1:]) and len(rows[-1]) + len(row.split(" ")[0]) >= width:
            rows[-1] += f" {row}"
        else:
            rows.append(row)
        is_broken = bool(margin) and " " not in row and len(row) >= width - 4 * depth
    return [*parts, (rows, True)]


def _has_error(rows: list[str]) -> bool:
    return any(": " in row[:200] and _PYTHON_ERROR.match(row) for row in rows[:10])


def _python_error(rows: list[str]) -> PrintedError | None:
    """A row of folded source may look like a bare type, so a type with a message is preferred."""
    named = [(at, found) for at, row in enumerate(rows) if (found := _PYTHON_ERROR.match(row))]
    if not named:
        return None
    at, found = next((each for each in named if each[1][0].endswith(" ")), named[0])
    return PrintedError(found[1], "\n".join([rows[at][found.end() :], *rows[at + 1 :]]).strip())


def _before_frames(lines: list[str]) -> list[PrintedError]:
    """Node, Java and anyhow print an effect before its cause."""
    if bounds.SOURCE_PLACE.match(lines[0]):
        lines = lines[
            next((at + 1 for at, line in enumerate(lines) if bounds.CARETS.match(line)), 0) :
        ]
    messages: list[list[str]] = [[]]
    is_in_message, is_in_list, is_suppressed = True, False, False
    for line in filter(None, lines):
        if line.startswith(("Stack backtrace:", "Node.js v")):
            break
        is_suppressed = line.startswith("\tSuppressed: ") or (is_suppressed and line[0] == "\t")
        if cause := _CAUSE.match(line):
            messages.append([line[cause.end() :]] if line[cause.end() :] else [])
            is_in_message, is_in_list = True, line == "Caused by:"
        elif bounds.FRAME.match(line) or is_suppressed:
            is_in_message = False
        elif is_in_list:
            messages.append([_ANYHOW_NUMBER.sub("", line.strip())])
        elif is_in_message:
            messages[-1].append(line.strip())
    errors = [_named_error(message) for message in messages if message]
    # An HTTP client's error often has the status only as a property.
    properties = (_STATUS.search(line) for line in lines if line.startswith("  "))
    said = " ".join(map(str, errors))
    codes = {found[1]: found[2] for found in properties if found and found[2] not in said}
    if errors and codes:
        shown = ", ".join(f"{name} {value}" for name, value in codes.items())
        errors[0] = errors[0]._replace(message=f"{errors[0].message} ({shown})")
    return errors


def _named_error(message: list[str]) -> PrintedError:
    """A logger may have put words of its own before the type."""
    first = message[0]
    found = _NAMED_ERROR.search(first[:500]) or _ANY_NAME.match(first)
    text = "\n".join([first[found.end() if found else 0 :], *message[1:]])
    return PrintedError(found[1] if found else "", text.strip())
