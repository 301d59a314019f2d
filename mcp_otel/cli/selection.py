"""The options that `report`, `history` and `tail` share, to select what they show."""

import argparse
import math
import os
import re
import time
from pathlib import Path

from mcp_otel.core.command_error import CommandError
from mcp_otel.core.settings import clean, resolve
from mcp_otel.core.text import one_line
from mcp_otel.history.conversations import Selection
from mcp_otel.history.files.layout import folder_of
from mcp_otel.history.files.reading import History, Progress
from mcp_otel.history.time_range import DAY_S, TimeRange, local, parse_time
from mcp_otel.history.views.printing import FORMATS
from mcp_otel.history.views.requests import Filters
from mcp_otel.proxy.hosts import recording

_MILLISECONDS = {"ms": 1, "s": 1000, "sec": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000}
_TIME_HELP = "30m, 24h, 7d, today, yesterday or an ISO date, in local time"


def add_history_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_history` reads."""
    parser.add_argument(
        "--dir",
        type=path,
        metavar="FOLDER",
        help="the history to read (default: that of MCP_OTEL_HISTORY, or your state folder's)",
    )
    parser.add_argument(
        "--since",
        type=_time,
        metavar="TIME",
        help=f"{_TIME_HELP} (default: a day before --until)",
    )
    parser.add_argument("--until", type=_time, metavar="TIME", help="the same (default: now)")


def add_name_options(parser: argparse.ArgumentParser) -> None:
    """Add `--server` and `--tool`."""
    parser.add_argument("--server", type=_name, metavar="NAME", help="only this server")
    parser.add_argument("--tool", type=_name, metavar="NAME", help="only calls of this tool")


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    """Add the other options that `filters` reads, and `--format`."""
    parser.add_argument(
        "--failed", action="store_true", help="only what failed, crashed or was cancelled"
    )
    parser.add_argument(
        "--slower-than", type=_milliseconds, metavar="DURATION", help="such as 500ms or 2s"
    )
    parser.add_argument("--trace", type=_trace, metavar="ID", help="a trace id, or its beginning")
    parser.add_argument(
        "--conversation", type=_name, metavar="ID", help="only this conversation, as in `report`"
    )
    parser.add_argument(
        "--grep",
        type=str.casefold,
        metavar="TEXT",
        help="only requests with this text, in any case, in a name, message or field",
    )
    parser.add_argument(
        "--format",
        type=choice,
        choices=FORMATS,
        default="text",
        help="json has one request a line (default: %(default)s)",
    )


def filters(options: argparse.Namespace) -> Filters:
    """Build the filters from the parsed options."""
    return Filters(
        options.server,
        options.tool,
        options.failed,
        options.slower_than,
        options.trace,
        options.grep,
        Selection(options.conversation) if options.conversation else None,
    )


def open_history(
    options: argparse.Namespace, progress: Progress, *, whole: bool = False
) -> History:
    """Open the selected history. Without `--since` it covers a day, or everything if `whole`."""
    until_s = time.time() if options.until is None else options.until
    since_s = options.since
    if since_s is None:
        since_s = 0 if whole else max(0, until_s - DAY_S)
    if since_s >= until_s:
        raise CommandError(
            f"--since ({local(since_s):%Y-%m-%d %H:%M:%S}) is not before --until "
            f"({local(until_s):%Y-%m-%d %H:%M:%S}). A day stands for the midnight that begins it."
        )
    folder = _named_folder(options) or recording.default_folder()
    try:
        return History(folder, TimeRange(since_s, until_s), progress)
    except OSError as error:
        raise CommandError(
            f"cannot read the folder {one_line(str(folder), 500)}: {error.strerror}."
        ) from None


def unrecorded(options: argparse.Namespace, history: History) -> list[str]:
    """Return a sentence for each selected, wrapped server whose calls do not reach the history."""
    is_default = _named_folder(options) is None
    return recording.missing_from(history.folder, options.server, is_default=is_default)


def _named_folder(options: argparse.Namespace) -> Path | None:
    """Return the folder that `--dir` or `MCP_OTEL_HISTORY` names, if either does."""
    setting = resolve(environ=os.environ).settings.history
    return options.dir or (folder_of(setting) if isinstance(setting, str) else None)


def history_words(options: argparse.Namespace) -> list[str]:
    """Return the options that make another command read the same folder and time range."""
    words = ["--dir", str(options.dir)] if options.dir else []
    if options.since is not None:
        words += ["--since", f"{local(options.since):%Y-%m-%dT%H:%M:%S}"]
    if options.until is not None:
        words += ["--until", f"{local(math.ceil(options.until)):%Y-%m-%dT%H:%M:%S}"]
    return words


def choice(text: str) -> str:
    """Parse an option that has fixed choices, ignoring case and surrounding spaces."""
    return clean(text).lower()


def path(text: str) -> Path:
    """Parse a path, and expand `~`, which a shell does not do in `--dir=~/x`."""
    if not clean(text):
        raise argparse.ArgumentTypeError("give a path")
    return folder_of(clean(text))


def _time(text: str) -> float:
    try:
        return parse_time(clean(text), time.time())
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r:.80} is not a time; {error}") from None


def _name(text: str) -> str:
    if not clean(text):
        raise argparse.ArgumentTypeError("give a name")
    return clean(text).casefold()


def _milliseconds(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z]*)", choice(text))
    if not found or (found[2] or "s") not in _MILLISECONDS:
        raise argparse.ArgumentTypeError("give a duration such as 500ms, 2s or 1m")
    return float(found[1]) * _MILLISECONDS[found[2] or "s"]


def _trace(text: str) -> str:
    # A whole `traceparent` is accepted too, because that is what a client's log shows.
    found = re.fullmatch(r"(?:0x)?([0-9a-f]{1,32})|..-([0-9a-f]{32})-.{16}-..", choice(text))
    if not found:
        raise argparse.ArgumentTypeError("give a trace id of up to 32 hexadecimal digits")
    return found[1] or found[2]
