"""The server's log notifications and its stderr, as records and on their way to the host."""

import asyncio
from collections import defaultdict, deque
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from mcp_otel.calls.server import to_client
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS, level_of_number, parse_level
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean_name, clean_text, is_redacting
from mcp_otel.core.request import Request
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing import stderr_lines
from mcp_otel.proxy.observing.answers import RpcError
from mcp_otel.proxy.observing.calls import Call, own_id
from mcp_otel.proxy.observing.folded_arguments import FoldedArguments
from mcp_otel.proxy.observing.folded_lines import FoldedLines
from mcp_otel.proxy.observing.peers import Peers
from mcp_otel.proxy.relay.launch import ending
from mcp_otel.proxy.relay.messages import as_line, member
from mcp_otel.proxy.relay.pipes import Sink
from mcp_otel.proxy.relay.relay import Message
from mcp_otel.proxy.relay.splice import Merge
from mcp_otel.telemetry.logs import pipeline

_LAST_LINES, _LAST_LINE_CHARACTERS = 40, 500
_SET_LEVEL_WAIT_S = 1


async def take_notification(message: Message, calls: list[Call], peers: Peers) -> None:
    """Record a `notifications/message`, and pass it on if all of `calls` asked for its level."""
    params = member(message.body, "params", dict)
    level, logger, data = params.get("level"), params.get("logger"), params.get("data")
    request = calls[0].request if len(calls) == 1 else peers.idle()
    if len(calls) > 1:
        request = copy(request)
        request.listener = max(calls, key=lambda call: call.level).request.listener

    async def send(_level: str, shown: Any, _logger: str | None) -> None:
        message.forward(None if shown == data else Merge(params=Merge(data=shown)))

    # FastMCP's form, which has fields.
    is_wrapped = isinstance(data, dict) and data.keys() == {"msg", "extra"}
    is_wrapped = is_wrapped and isinstance(data["extra"], dict | None)
    event, extra = (data["msg"], data["extra"]) if is_wrapped else (data, None)
    name = logger if isinstance(logger, str) else None
    try:
        with suppress(RpcError):  # It is the request's refusal now.
            await to_client.log(request, level, event, name, extra, wrapped=is_wrapped, send=send)
    finally:
        message.drop()


def filter_notification(message: Message, calls: list[Call]) -> None:
    """For a server that records its own: hold back only what the proxy had asked it for."""
    level = LEVELS[parse_level(member(message.body, "params", dict).get("level")) or "info"]
    if any(level < call.level for call in calls):
        message.drop()


class SessionLevel:
    """Keeps a server from before 2026-07-28 at the level that is needed, by `logging/setLevel`."""

    def __init__(self, to_server: Sink) -> None:
        self._to_server = to_server
        self._level: int | None = None
        self._unanswered: set[str] = set()
        self._is_set = asyncio.Event()

    def ask_for(self, level: int) -> None:
        """Ask for the operator's level, or this one if it is lower."""
        level = min(level, runtime.threshold)
        if level != self._level:
            self._level, request_id = level, own_id()
            self._unanswered.add(request_id)
            self._is_set.clear()
            request = {"method": "logging/setLevel", "params": {"level": level_of_number(level)}}
            self._to_server.write(as_line({"id": request_id, **request}))

    async def wait(self) -> None:
        """A server may handle the next request first. One that never answers is waited for once."""
        if self._unanswered and not self._is_set.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_set.wait(), _SET_LEVEL_WAIT_S)
            self._is_set.set()

    def takes(self, response_id: Any) -> bool:
        """Whether a response is to a request of ours."""
        if response_id not in self._unanswered:
            return False
        self._unanswered.remove(response_id)
        if not self._unanswered:
            self._is_set.set()
        return True


class Output:
    """The lines that are not messages. The relay has passed them on already."""

    def __init__(self) -> None:
        self._last: deque[str] = deque(maxlen=_LAST_LINES)
        self._streams: defaultdict[str, FoldedLines] = defaultdict(FoldedLines)
        self._arguments: defaultdict[str, FoldedArguments] = defaultdict(FoldedArguments)

    def record(self, line: bytes, stream: str, request: Request | None) -> None:
        """Make a record of a line."""
        text, lines = stderr_lines.decoded(line), self._streams[stream]
        parsed = stderr_lines.parse(line)
        if parsed.event == text.rstrip():
            lines.add(text, partial(self._write_plain, stream, request))
            return
        lines.flush()
        if isinstance(parsed.event, str) and lines.is_in_key(parsed.event):
            text, parsed = MASK, parsed._replace(event=MASK)
        self._write(text, parsed, stream, request)

    def flush(self) -> None:
        """Record the lines that are waiting for the rest of their message."""
        for lines in self._streams.values():
            lines.flush()

    def remember(self, line: bytes) -> None:
        """Keep a line for the case that the server dies."""
        self.flush()
        self._last.append(stderr_lines.decoded(line))

    def _write_plain(self, stream: str, request: Request | None, text: str) -> None:
        text = self._arguments[stream].mask(text) if is_redacting() else text
        self._write(text, stderr_lines.Line("info", text.rstrip(), None, {}), stream, request)

    def _write(
        self, text: str, line: stderr_lines.Line, stream: str, request: Request | None
    ) -> None:
        level, event, logger, fields = line
        if event == "" and not fields:
            return
        self._last.append(text)
        pipeline.note_level(level, request)
        if LEVELS[level] >= runtime.threshold:
            name = clean_name(logger or stream)
            pipeline.log(level, event, name, fields, request, to_stderr=False)

    def record_exit(self, status: int, request: Request) -> None:
        """Write the record of a server that ended when nobody had asked it to."""
        last = (clean_text(line.rstrip(), _LAST_LINE_CHARACTERS) for line in self._last)
        fields = {
            names.ENDING_REASON: f"The server {ending(status)}.",
            "process.exit.code": status,
            "stderr": "\n".join(last),
        }
        pipeline.log("error", "server exited", names.SCOPE, fields, request)
