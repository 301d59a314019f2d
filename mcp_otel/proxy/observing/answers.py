"""Read a JSON-RPC response as the result or exception that an SDK would have shown us."""

import json
import re
from types import SimpleNamespace
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import text_of
from mcp_otel.calls.server.endings import RemoteError
from mcp_otel.core import protocol
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import Json
from mcp_otel.core.text import exit_phrase
from mcp_otel.proxy.relay import splice
from mcp_otel.proxy.relay.messages import JsonObject, as_line, member

UNEXPLAINED_CRASH = "The tool raised an exception, and the server printed no stack for it."

# The official SDKs put these mistakes of the caller in an error result, in these words.
_NO_SUCH_NAME = re.compile(
    r"(MCP error -\d+: |Error: )*(unknown (tool|prompt)|(tool|prompt) .{0,130}not found)",
    re.IGNORECASE,
)
_BAD_ARGUMENTS = re.compile(
    r'(MCP error -32602: )?(Input validation error|Invalid arguments|validating "arguments")'
    r"|Error executing tool \S+: \d+ validation errors? for \w+Arguments"
    r"|\d+ validation errors? for call\["
)
_UNEXPECTED = re.compile(r"Error executing tool \S+")
_ID = rb'"id"\s*:\s*("[^"\\]*"|-?[0-9]{1,99})\s*'
_VERSION = rb'\s*"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_FIRST = re.compile(rb"\s*\{(?:%b,)?\s*%b," % (_VERSION, _ID))
_ID_LAST = re.compile(rb"%b(?:,%b)?\}\s*\Z" % (_ID, _VERSION))
_KIND = re.compile(rb'"(result|error|method|params)"\s*:')


class RpcError(Exception):
    """An error that the proxy answers with itself."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.error = SimpleNamespace(code=code, message=message)


class RelayedError(RpcError, RemoteError):
    """An error that one of the two sides answered with."""


class ServerExited(RemoteError):
    """The server's process ended with a request unanswered."""

    def __init__(self, status: int) -> None:
        super().__init__(f"The server {exit_phrase(status)}.")
        self.cause = Cause.SERVER_KILLED if status < 0 else Cause.SERVER_EXITED


class ProcessEnded(SystemExit):
    """Stands for an end of the process that the host asked for, which cancels a request."""


def result_of(response: JsonObject) -> Json:
    """Return a response's result, or raise its error."""
    if response.get("error") is not None:
        code = member(response["error"], "code", int) or protocol.INTERNAL_ERROR
        raise RelayedError(code, member(response["error"], "message", str))
    result = response.get("result")
    return result if isinstance(result, dict) else {}


def line_for(request_line: bytes, outcome: Json | RpcError) -> bytes:
    """Write our own response to a request, under its id as it was spelt."""
    is_error = isinstance(outcome, RpcError)
    body: Any = {"error": vars(outcome.error)} if is_error else {"result": outcome}  # type: ignore[union-attr]
    return with_id_of(request_line, as_line(body))


def with_id_of(request_line: bytes, response_line: bytes) -> bytes:
    """Address a response to this request."""
    request_id = json.loads(request_line.decode(errors="replace"))["id"]
    return splice.merged(response_line, splice.Merge(id=request_id))


def lacks_name(response: JsonObject) -> bool:
    """Whether the server may be saying that it has no such tool or prompt."""
    result = member(response, "result", dict)
    said = text_of(result) if result.get("isError") else ""
    return bool(_NO_SUCH_NAME.match(said or member(response.get("error"), "message", str)))


def error_behind(call: Call, result: Json) -> RelayedError | None:
    """Return what the server's SDK has turned into this error result, where its words tell."""
    text = text_of(result)
    if _BAD_ARGUMENTS.match(text):
        is_kept = call.server.settings.capture_content != "false"
        return RelayedError(protocol.INVALID_PARAMS, text if is_kept else "Invalid arguments.")
    if _UNEXPECTED.fullmatch(text):
        return RelayedError(protocol.INTERNAL_ERROR, UNEXPLAINED_CRASH)
    return None


def id_at_edges(head: bytes, tail: bytes) -> Any:
    """Return the id of a message that was too large to read, if it stands at either end."""
    found = _ID_FIRST.match(head) or _ID_LAST.search(tail)
    return json.loads(found[1].decode(errors="replace")) if found else None


def from_edges(head: bytes, tail: bytes) -> JsonObject | None:
    """Make out a response that was too large to read from its two ends."""
    request_id, kind = id_at_edges(head, tail), _KIND.search(head)
    if request_id is None or not kind or kind[1] in (b"method", b"params"):
        return None
    if kind[1] == b"error" or re.search(rb'"isError"\s*:\s*true', head + tail):
        return {"id": request_id, "error": {"code": -32000, "message": "Too large to read."}}
    return {"id": request_id, "result": protocol.UNREAD}
