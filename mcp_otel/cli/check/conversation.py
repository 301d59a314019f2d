"""One conversation with a server, in one protocol era: open, list the tools, call one."""

import difflib
from importlib.metadata import version
from typing import NamedTuple

from mcp_otel.cli.check.connection import Connection
from mcp_otel.cli.check.report import CheckReport
from mcp_otel.core.protocol import MODERN
from mcp_otel.core.text import counted
from mcp_otel.proxy.relay.messages import META, JsonObject, member

LEGACY = "2025-11-25"
_MAX_PAGES = 100
_NEEDS_INPUT_CODES = (-32021, -32042)  # These errors ask for a client capability or a login.
# Without these capabilities a tool might fail in both eras, which would hide that it breaks only in
# the newer one.
_CAPABILITIES: JsonObject = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
_NEEDS_INPUT = "it asks the client for input, and this check has none to give"


class CheckOptions(NamedTuple):
    """The options of `check`. It has a `command`, a `url`, a host's `file`, or none."""

    command: list[str]
    url: str
    headers: dict[str, str]
    timeout_s: float
    tool: str | None
    arguments: JsonObject
    file: str = ""


class RevisionNotSupported(Exception):
    """The server declined the opening request of an era."""


class CheckConversation:
    """A conversation in one era. `earlier` is that of the era before, if the server spoke it."""

    def __init__(
        self,
        options: CheckOptions,
        report: CheckReport,
        era: str,
        connection: Connection,
        earlier: "CheckConversation | None",
    ) -> None:
        self._options, self._report, self._era = options, report, era
        self._connection, self._earlier = connection, earlier
        self._client = {"name": "mcp-otel check", "version": version("mcp-otel")}
        self._capabilities = _CAPABILITIES if options.tool else {}
        self.called = self.succeeded = False
        self.server_requests: list[str] = []

    def run(self) -> None:
        capabilities = self._open()
        tools = self._tools() if "tools" in capabilities or self._options.tool else []
        if self._options.tool is not None and (tool := self._find_tool(self._options.tool, tools)):
            # The call with the opt-in goes first, to catch a server that remembers the opt-in.
            problems = [self._call(tool, opted_in=True), self._call(tool, opted_in=False)]
            self.called, self.succeeded = True, not any(problems)
            self.server_requests = sorted(self._connection.server_requests - {"ping"})
            self._report_call(tool, problems)

    def report_logs(self) -> None:
        requested, unrequested = self._connection.requested_logs, self._connection.unrequested_logs
        if unrequested.count:
            rule = "forbids that" if self._era == MODERN else f"allows that, but {MODERN} does not"
            self._report.fail(
                f"{counted(unrequested.count, 'log notification')} came without the opt-in. "
                f"This revision {rule}."
            )
            self._report.quote_each(unrequested.samples)
        elif requested.count:
            sent = counted(requested.count, "log notification")
            self._report.ok(f"{sent} came with the opt-in, and none without")
        elif self.called:
            self._report.ok("no log notification came, with the opt-in or without")
        elif self._options.tool is None:
            self._report.note("no log notification came, but no tool ran; name one with --tool")

    def _report_call(self, tool: str, problems: list[str | None]) -> None:
        problem, earlier = next(filter(None, problems), None), self._earlier
        # The era is blamed only if both calls failed. Otherwise the tool's own state may be the
        # cause.
        breaks = all(problems) and problem != _NEEDS_INPUT
        if problem is None:
            self._report.ok(f"{tool} succeeded, with the opt-in and without")
        elif breaks and earlier and earlier.server_requests:
            self._report.fail(
                f"{tool} breaks on {MODERN}, where a server cannot send "
                f"{' or '.join(earlier.server_requests)}. Return an input-required result instead; "
                f"`mcp-otel migrate` finds such calls. It answered: {problem}"
            )
        elif breaks and earlier and earlier.succeeded:
            self._report.fail(f"{tool} works in the earlier era and breaks on {MODERN}: {problem}")
        else:
            self._report.caveat = failure = f"{tool} did not succeed"
            self._report.note(f"{failure}, so it may not have logged: {problem}")

    def _request(self, method: str, params: JsonObject, *, opted_in: bool = False) -> JsonObject:
        meta: JsonObject = {f"{META}logLevel": "debug"} if opted_in else {}
        if self._era == MODERN:
            meta[f"{META}protocolVersion"] = MODERN
            meta[f"{META}clientCapabilities"] = self._capabilities
            meta[f"{META}clientInfo"] = self._client
        params = {**params, "_meta": meta} if meta else params
        return self._connection.request(method, params, opted_in=opted_in)

    def _open(self) -> JsonObject:
        if self._era == MODERN:
            response = self._request("server/discover", {})
        else:
            about = {"capabilities": self._capabilities, "clientInfo": self._client}
            response = self._request("initialize", {"protocolVersion": LEGACY, **about})
        if "error" in response:
            raise RevisionNotSupported(_error(response))
        result = member(response, "result", dict)
        if self._era == MODERN:
            revision = MODERN if MODERN in member(result, "supportedVersions", list) else ""
        else:
            revision = member(result, "protocolVersion", str)
        if not revision:
            raise RevisionNotSupported("its answer names no such revision")
        if self._era == LEGACY:
            self._connection.notify("notifications/initialized")
        self._report.ok(f"it speaks {revision}")
        capabilities: JsonObject = member(result, "capabilities", dict)
        return capabilities

    def _tools(self) -> list[str]:
        tools: list[str] = []
        params: JsonObject = {}
        for _ in range(_MAX_PAGES):
            response = self._request("tools/list", params)
            if "error" in response:
                self._report.fail(f"tools/list failed: {_error(response)}")
                return tools
            result = member(response, "result", dict)
            tools += [member(tool, "name", str) for tool in member(result, "tools", list)]
            params = {"cursor": member(result, "nextCursor", str)}
            if not params["cursor"]:
                self._report.ok(f"it lists {counted(len(tools), 'tool')}")
                return tools
        self._report.note(f"only the first {_MAX_PAGES} pages of its tools were read")
        return tools

    def _find_tool(self, wanted: str, tools: list[str]) -> str | None:
        """Find the wanted tool in any letter case, or report that the server has none."""
        if wanted in tools:
            return wanted
        alike = {tool for tool in tools if tool.casefold() == wanted.casefold()}
        if len(alike) == 1:
            return alike.pop()
        nearest = ", ".join(difflib.get_close_matches(wanted, tools, n=5, cutoff=0)) or "none"
        self._report.fail(f"it has no tool {wanted!r}, so nothing was called. Nearest: {nearest}.")
        return None

    def _call(self, tool: str, *, opted_in: bool) -> str | None:
        """Call the tool. Return why it did not succeed, or None if it did."""
        params = {"name": tool, "arguments": self._options.arguments}
        response = self._request("tools/call", params, opted_in=opted_in)
        if "error" in response:
            code = member(response["error"], "code", int)
            return _NEEDS_INPUT if code in _NEEDS_INPUT_CODES else _error(response)
        result = member(response, "result", dict)
        if result.get("resultType") == "input_required":
            return _NEEDS_INPUT
        if result.get("isError"):
            texts = (member(part, "text", str) for part in member(result, "content", list))
            return next(filter(None, texts), "its result has isError")
        return None


def _error(response: JsonObject) -> str:
    code, message = (
        member(response["error"], "code", int),
        member(response["error"], "message", str),
    )
    return f"error {code}, {message}" if code else message or "an error without a message"
