"""Sentences that `report` and `history` print when data is missing."""

from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import History, Skipped
from mcp_otel.history.time_range import local

MAX_FILES_NAMED = 3


def skipped(found: Skipped) -> list[str]:
    """Return sentences that say what could not be read."""
    sentences = []
    if found.pruned_until:
        sentences.append(
            f"Calls before {found.pruned_until:%Y-%m-%d %H:%M:%S} may be missing, as files were "
            "deleted to keep the folder within MCP_OTEL_HISTORY_LIMIT, or while a clock was ahead."
        )
    if found.torn_lines:
        sentences.append(f"Skipped {counted(found.torn_lines, 'torn line')}.")
    for files, what in (
        (found.damaged_files, "Could not read all of {files}: {names}."),
        (found.newer_files, "Skipped {files} in a newer format, for a newer mcp-otel: {names}."),
        (found.foreign_files, "Skipped {files} that mcp-otel did not write: {names}."),
    ):
        if files:
            names = list(map(one_line, files[:MAX_FILES_NAMED]))
            names += ["…"] * (len(files) > MAX_FILES_NAMED)
            sentences.append(what.format(files=counted(len(files), "file"), names=", ".join(names)))
    return sentences


def nothing_found(history: History, *, is_filtered: bool) -> list[str]:
    """Return sentences that say why there is nothing to show, and what to do about it."""
    if history.last_written_s is None:
        return [
            f"There is no history in {one_line(str(history.folder), 500)}.",
            "A server keeps one from its next start, if it has MCP_OTEL_HISTORY=true or `mcp-otel "
            "wrap` has wrapped it, so restart it or its host. To read another folder, give --dir.",
        ]
    ends = history.time_range.since_s, history.time_range.shown_until_s
    since, until = (f"{local(time_s):%Y-%m-%d %H:%M}" for time_s in ends)
    when = f"from {since} to {until}" if history.time_range.since_s else f"before {until}"
    advice = "" if history.is_all_in_range else "; --since 30d reads all of it"
    return [
        f"Nothing {'that matches ' if is_filtered else ''}was recorded {when}. The history was "
        f"last written at {local(history.last_written_s):%Y-%m-%d %H:%M}{advice}."
    ]
