"""The three tools of `mcp-otel serve`. Their docstrings and annotations are what a model reads."""

import argparse
import heapq
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import anyio.to_thread
from pydantic import Field

from mcp_otel.cli import history as history_command
from mcp_otel.cli import selection
from mcp_otel.cli.serve.answers import MAX_QUOTED_CHARACTERS, answer, cut_to, quoted
from mcp_otel.cli.serve.sdk import ToolError
from mcp_otel.core import names
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import History
from mcp_otel.history.report import text
from mcp_otel.history.report.contents import Report
from mcp_otel.history.time_range import DAY_S, TimeRange, local
from mcp_otel.history.views import notices
from mcp_otel.history.views.printing import Printer
from mcp_otel.history.views.requests import Filters, RequestItems, requests_in
from mcp_otel.history.views.trees import Tree

MAX_TREES = 50
MAX_CAUSES_SHOWN, MAX_CAUSES_COUNTED = 8, 1000
MAX_CHARACTERS_OF_ONE_TREE = 6000

_TIME = "30m, 24h, 7d, today, yesterday or an ISO date"
Since = Annotated[str | None, Field(description=f"{_TIME}. The default is 24 hours ago.")]
Until = Annotated[str | None, Field(description=f"{_TIME}. The default is now.")]
ServerName = Annotated[str | None, Field(description="Only this server.")]
ToolName = Annotated[str | None, Field(description="Only calls of this tool.")]


class HistoryTools:
    """Each tool takes the options of its command, and reads the history in a worker thread."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    async def report(
        self,
        since: Since = None,
        until: Until = None,
        server: ServerName = None,
        tool: ToolName = None,
    ) -> str:
        """Say which MCP servers are broken and why, worst first. Call this first.

        If it names a `mcp-otel history` command, give its options to find_requests or get_trace.
        """
        return await self._answer(_report, since=since, until=until, server=server, tool=tool)

    async def find_requests(
        self,
        since: Since = None,
        until: Until = None,
        server: ServerName = None,
        tool: ToolName = None,
        failed: Annotated[bool, Field(description="Only what did not succeed.")] = False,
        slower_than: Annotated[
            str | float | None, Field(description="Such as 500ms or 2s.")
        ] = None,
        grep: Annotated[str | None, Field(description="Text in a name, message or field.")] = None,
        conversation: Annotated[str | None, Field(description="An id that report gave.")] = None,
    ) -> str:
        """List the causes of the requests that match, then the newest of them with their logs."""
        chosen = {"since": since, "until": until, "server": server, "tool": tool}
        filters = {"failed": failed, "slower_than": slower_than, "grep": grep}
        return await self._answer(_requests, **chosen, **filters, conversation=conversation)

    async def get_trace(
        self, trace: Annotated[str, Field(description="A trace's id, or the start of it.")]
    ) -> str:
        """Show one trace in full: why it failed, its spans, its logs and its stack traces."""
        return await self._answer(_requests, trace=trace.strip() or "?")

    async def _answer(self, build: Callable[[argparse.Namespace], str], **arguments: Any) -> str:
        words = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in {"dir": self._folder, **arguments}.items()
            if value
        ]
        parser = history_command.parser()
        parser.exit_on_error = False
        try:
            return await anyio.to_thread.run_sync(partial(build, parser.parse_args(words)))
        except (argparse.ArgumentError, CommandError) as error:
            raise ToolError(one_line(str(error), 1000)) from None


def _no_progress(done: int, total: int) -> None:
    """Show nothing, as the host has no terminal."""


def _report(options: argparse.Namespace) -> str:
    history = selection.open_history(options, _no_progress)
    report = Report(history, options.server, options.tool, selection.history_words(options))
    report.unrecorded = selection.unrecorded(options, report.history)
    advice = "To see them, name a server or a tool, or give a later `since`."
    return answer(cut_to(quoted(text.render(report)), MAX_QUOTED_CHARACTERS, advice))


def _requests(options: argparse.Namespace) -> str:
    filters = selection.filters(options)
    history = history_command.open_history(options, filters, _no_progress)
    remarks, found = [], 0
    if last_day := _last_day(history, filters):
        causes, newest, found = _search(last_day, filters)
    if last_day and found >= MAX_TREES:
        since = local(last_day.time_range.since_s)
        history, remarks = (
            last_day,
            [f"Left out, and not counted: all before {since:%Y-%m-%d %H:%M}."],
        )
    else:
        causes, newest, found = _search(history, filters)
    remarks += notices.skipped(history.skipped)
    if not found:
        return answer(
            "", remarks + notices.nothing_found(history, is_filtered=filters != Filters())
        )

    quotation = "".join(
        quoted(f"{count:,} x {cause}") for cause, count in causes.most_common(MAX_CAUSES_SHOWN)
    )
    if len(causes) > MAX_CAUSES_SHOWN:
        remarks.append(f"Left out: {counted(len(causes) - MAX_CAUSES_SHOWN, 'rarer cause')}.")
    printer, shown = Printer(filters, "text", dated=True), 0
    for tree in newest:
        room, advice = MAX_CHARACTERS_OF_ONE_TREE, "get_trace shows more of it."
        if filters.trace:
            room = (MAX_QUOTED_CHARACTERS - len(quotation)) // len(newest) - 200
            advice = "`mcp-otel history --trace` prints them."
        block = cut_to(quoted(printer.text(tree)), max(room, 1000), advice)
        if len(quotation) + len(block) > MAX_QUOTED_CHARACTERS:
            break
        quotation, shown = quotation + block, shown + 1
    if shown < found:
        remarks.append(
            f"Left out: {found - shown:,} older of the {found:,} that match. To see them, give "
            "`until` or more filters."
        )
    return answer(quotation, remarks)


def _last_day(history: History, filters: Filters) -> History | None:
    """Return the end of a long time range, which may fill an answer and spare reading the rest."""
    is_quick = filters.failed or filters.slower_than_ms is not None
    since_s, until_s = history.time_range.since_s, history.time_range.shown_until_s
    if is_quick or filters.trace or filters.conversation or until_s - since_s < 2 * DAY_S:
        return None
    return History(history.folder, TimeRange(until_s - DAY_S, until_s))


def _search(history: History, filters: Filters) -> tuple[Counter[str], list[Tree], int]:
    """Return the causes of the matching requests, their newest trees, and the count of trees."""
    causes, found = Counter[str](), 0
    newest: list[tuple[int, int, Tree]] = []
    for tree in history_command.find_trees(history, filters):
        if not (matching := list(filter(filters.match, requests_in(tree)))):
            continue
        found += 1
        keep = heapq.heappush if len(newest) < MAX_TREES else heapq.heappushpop
        keep(newest, (tree.end_ns, found, tree))
        for cause in filter(None, map(_cause_of, matching)):
            if cause in causes or len(causes) < MAX_CAUSES_COUNTED:
                causes[cause] += 1
    return causes, [tree for *_, tree in sorted(newest, reverse=True)], found


def _cause_of(request: RequestItems) -> str | None:
    if not (reason := request.reason):
        return None
    attributes = request.head.attributes
    what = attributes.get(names.UNSERVED_NAME) or attributes.get(names.TOOL)
    who = f"{request.server} {what or attributes.get(names.METHOD, '')}".strip()
    return f"{one_line(who)} {request.outcome or 'failed'}: {one_line(reason, 500)}"
