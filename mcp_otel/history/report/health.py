"""A server's health, and the lines that tell it. Every command that shows health uses these."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice, product
from typing import NamedTuple

from mcp_otel.core.text import in_order, one_line, printable
from mcp_otel.history.report import cells

NEVER_STARTED, DIED, FAILING, WORKING = STATES = ("never_started", "died", "failing", "working")
"""The worst comes first."""
FAILED_REQUESTS = ("history", "--failed")
SCREEN_LINES = 24
MAX_NOTES = 8
MAX_EVIDENCE_CHARACTERS = 600
_SHORT_EVIDENCE = 170
_CROWDED_EVIDENCE = (300, 230, 200, 170, 140, 110, 80)
_QUOTE_MARK = "  > "
_TIME_PHRASES = {DIED: " at {}", FAILING: " since {}"}


@dataclass(slots=True)
class Note:
    """Something that the first screen should say of a server, even of one that is working.

    `summary` is a phrase of ours with no full stop, and `evidence` is the text that it quotes.
    Neither needs to be escaped. `shown_by` is the command that shows more, without the options
    that select the server, the folder and the time range.
    """

    server: str
    summary: str
    evidence: str = ""
    time: datetime | None = None
    shown_by: tuple[str, ...] = FAILED_REQUESTS


@dataclass(slots=True)
class Health:
    """An entry of the JSON's `servers`. `cause` is `summary` and `evidence` in one string."""

    server: str
    state: str
    cause: str | None = None
    summary: str | None = None
    evidence: str | None = None
    since: datetime | None = None
    command: str | None = None
    notes: list[Note] = field(default_factory=list)


class _Layout(NamedTuple):
    """How much is shown. A quote that `runs_on` begins on its sentence's line, fit or not."""

    max_notes: int
    max_evidence: int
    commands: int
    runs_on: bool = False


class _Wrapper(textwrap.TextWrapper):
    """Breaks lines at spaces, and between the folders of a `PATH`."""

    wordsep_simple_re = re.compile(r"( +|(?<=:)(?=/[^/])|(?<=;)(?=[A-Za-z]:))")


def health_of(
    server: str,
    state: str,
    cause: Note | None = None,
    notes: Iterable[Note] = (),
    options: Sequence[str] | None = None,
) -> Health:
    """Build a server's health. It has a command only if given `options` to select the history."""
    quoted = cause.evidence if cause and state == NEVER_STARTED else ""
    # A server that cannot start may say why on stdout, which is then no second trouble.
    untold = [note for note in notes if not (note.evidence and note.evidence in quoted)]
    health = Health(server, state, notes=untold)
    if cause:
        health.summary, health.evidence = cause.summary, cause.evidence or None
        health.cause = ": ".join(filter(None, (cause.summary, cause.evidence)))
        health.since = cause.time
    if options is not None and (first := cause or next(iter(health.notes), None)):
        selection = [f"--server={server}"] if server.startswith("-") else ["--server", server]
        words = ["mcp-otel", *first.shown_by, *(selection if server.isprintable() else ())]
        health.command = one_line(shlex.join([*words, *options]), 2000)
    return health


def worst_first(health: Health, note_rank: int = 0) -> tuple[object, ...]:
    """Return the key that sorts servers. Among the working, the lowest `note_rank` comes first."""
    rank = note_rank if health.state == WORKING else 0
    return STATES.index(health.state), not health.notes, rank, health.server.casefold()


def lines(servers: Sequence[Health], width: int = 100, lines_above: int = 0) -> list[str]:
    """Return the servers' health as lines, which are safe to print.

    To fit a screen, notes are left out and long evidence is cut. If that is not enough, working
    servers lose their commands, and then quotes share their sentences' lines and are cut further.
    A server in trouble loses its command only if that alone keeps them all on the screen.
    """
    notable = [health for health in servers if health.cause or health.notes]
    quiet = [_name(health) for health in servers if not (health.cause or health.notes)]
    last = _wrapped(f"{WORKING}: {', '.join(quiet)}", width, "") if quiet else []
    troubled = max(1, sum(health.state != WORKING for health in notable))
    lengths, every = (MAX_EVIDENCE_CHARACTERS, _SHORT_EVIDENCE), len(notable)
    plans = [(notes, MAX_EVIDENCE_CHARACTERS, every) for notes in range(MAX_NOTES, 3, -1)]
    plans += product((3, 2, 1), lengths, [every])
    layouts = [_Layout(*plan) for plan in plans]
    for fewest in troubled, 1:
        commands = range(min(every, SCREEN_LINES), fewest - 1, -1)
        layouts += (_Layout(0, *plan) for plan in product(lengths, commands))
        layouts += (_Layout(0, limit, fewest, runs_on=True) for limit in _CROWDED_EVIDENCE)
    room = max(0, SCREEN_LINES - lines_above - len(last))
    fitting = (one for one in layouts if not any(islice(_lines(notable, width, one), room, None)))
    unfit = _Layout(1, _SHORT_EVIDENCE, troubled, runs_on=True)
    return [*_lines(notable, width, next(fitting, unfit)), *last]


def sentences(health: Health, max_notes: int) -> list[tuple[str, Note]]:
    """Return what is said of a server, each sentence with the note whose evidence follows it."""
    head = f"{_name(health)}: {health.state.replace('_', ' ')}"
    if health.since:
        head += _TIME_PHRASES.get(health.state, " ({})").format(clock(health.since))
    notes = health.notes[:max_notes]
    if health.cause:
        notes.insert(0, Note(health.server, health.summary or "", health.evidence or ""))
    found: list[tuple[str, Note]] = []
    for note in notes:
        lead = "also," if found else f"{head}:" if health.cause else f"{head}, but"
        when = f" ({clock(note.time)})" if note.time else ""
        found.append((f"{lead} {in_order(one_line(note.summary, 500))}{when}", note))
    return found


def clock(time: datetime) -> str:
    """Format a time, with its day unless that is today."""
    return f"{time:%H:%M:%S}" if time.date() == date.today() else f"{time:%b %d %H:%M}"


def _lines(servers: list[Health], width: int, layout: _Layout) -> Iterator[str]:
    for place, health in enumerate(servers):
        yield from _server_lines(health, width, layout)
        if health.command and place < layout.commands:
            yield f"  $ {health.command}"


def _server_lines(health: Health, width: int, layout: _Layout) -> list[str]:
    found: list[str] = []
    max_notes = max(layout.max_notes, not health.cause)  # A working server keeps its first.
    for text, note in sentences(health, max_notes):
        indent = "  " if found else ""
        # A longer quote is shown if it takes no more lines.
        limits = range(layout.max_evidence + width, layout.max_evidence - 1, -(width // 10))
        quotes = dict.fromkeys(printable(_cut(note.evidence, limit)) for limit in limits)
        ways = (_quoting(text, quote, width, indent, runs_on=layout.runs_on) for quote in quotes)
        shortest = min(ways, key=len)
        found += shortest
    if more := len(health.notes[max_notes:]):
        mark = f"  (and {more:,} more below)"
        found[-1:] = [found[-1] + mark] if len(found[-1] + mark) <= width else [found[-1], mark]
    return found


def _quoting(summary: str, quote: str, width: int, indent: str, *, runs_on: bool) -> list[str]:
    """Put the quote after the summary if it fits there whole, or else on lines of its own."""
    found = _wrapped(summary + (":" if quote else ""), width, indent)
    if quote and (runs_on or len(found[-1]) + len(quote) + 3 <= width):
        found[-1:] = _wrapped(f'{found[-1]} "{quote}"', width, "", _QUOTE_MARK)
    elif quote:
        found += _wrapped(quote, width, _QUOTE_MARK, _QUOTE_MARK)
    return found


def _cut(evidence: str, limit: int) -> str:
    """Cut between words in the middle, as an error's cause may stand at either end."""
    text, before = " ".join(evidence.split()), limit * 3 // 5
    if len(text) <= limit:
        return text
    head = re.sub(r"[^ :/]{1,20}\Z", "", text[: before + 1])
    tail = re.sub(r"\A[^ :/]{1,20}", "", text[before - limit - 1 :])
    return f"{head.rstrip()} … {tail.lstrip()}"


def _wrapped(text: str, width: int, indent: str, later_indent: str = "    ") -> list[str]:
    return _Wrapper(width, indent, later_indent, break_on_hyphens=False).wrap(text)


def _name(health: Health) -> str:
    return in_order(cells.name(health.server).text)
