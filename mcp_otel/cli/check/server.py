"""Act as a host to a stdio server, once in each protocol era, and judge what it did."""

import difflib
from importlib.metadata import version
from typing import Any, NamedTuple

from mcp_otel.cli.check.report import Report
from mcp_otel.core.text import counted
from mcp_otel.wire.child import EXIT_WAIT_S, HOST_PATIENCE_S, MAX_LINE_BYTES, Exit
from mcp_otel.wire.connection import Connection, JsonObject, NoAnswer, Sightings

LEGACY, MODERN = "2025-11-25", "2026-07-28"
_META = "io.modelcontextprotocol/"
_MAX_PAGES = 100


class Plan(NamedTuple):
    command: list[str]
    timeout_s: float
    tool: str | None
    arguments: JsonObject


class _NotSpoken(Exception):
    """The server declined the opening request of an era."""


def check_server(plan: Plan, report: Report) -> None:
    """Start the server for each era in turn. One that hangs or dies is not started again."""
    spoken = False
    for era, opening in ((LEGACY, "initialize"), (MODERN, "server/discover")):
        report.section(f"Server, opened with {opening}")
        visit = _Visit(plan, report, era)
        try:
            visit.converse()
        except _NotSpoken as refusal:
            report.note(f"it does not speak {era}: {refusal}")
            visit.end()
            if era == MODERN and not spoken:
                report.fail("it accepts neither opening, so no host can use it")
                visit.judge_stdout(unless_clean=True)
        except NoAnswer as silence:
            if spoken and silence.method == opening:
                # Servers from before 2026-07-28 may ignore an unknown opening, or exit on it.
                report.note(f"it does not speak {era}: no answer to {opening}")
                continue
            visit.judge_silence(silence)
            return
        else:
            spoken = True
            visit.judge()
        finally:
            visit.end()


class _Visit:
    """One run of the server."""

    def __init__(self, plan: Plan, report: Report, era: str) -> None:
        self._plan, self._report, self._era = plan, report, era
        self._client = {"name": "mcp-otel check", "version": version("mcp-otel")}
        self._called = self._ended = False
        self._connection = Connection(plan.command, plan.timeout_s)

    def converse(self) -> None:
        capabilities = self._open()
        tools = self._tools() if "tools" in capabilities or self._plan.tool else []
        if self._plan.tool is None:
            return
        if tool := self._served(self._plan.tool, tools):
            # The opt-in goes first, to catch a server that remembers it for later requests.
            outcomes = [self._call(tool, opted_in=True), self._call(tool, opted_in=False)]
            self._called = True
            if problem := next(filter(None, outcomes), None):
                self._report.note(f"{tool} did not succeed, so it may not have logged: {problem}")
            else:
                self._report.ok(f"{tool} succeeded, with the opt-in and without")

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            self._connection.process.end()

    def judge(self) -> None:
        exit = self._connection.process.close_input()
        self.end()  # Buffered prints reach the pipe only now.
        self.judge_stdout()
        self._judge_logs()
        self._judge_exit(exit)

    def judge_silence(self, silence: NoAnswer) -> None:
        exit = self._connection.process.close_input() if silence.cause == "ended" else None
        self.end()
        if silence.cause == "timeout":
            self._report.fail(
                f"it hangs: no answer to {silence.method} within {self._plan.timeout_s:g} s of its "
                "start. Make sure that it serves stdio and flushes; if it is slow, raise --timeout."
            )
        elif silence.cause == "overlong":
            self._report.fail(
                f"it wrote a line of over {MAX_LINE_BYTES // 2**20} MiB before answering "
                f"{silence.method}, which is more than this check reads"
            )
        else:
            ending = _ending(exit.status) if exit else "closed its stdout"
            self._report.fail(f"it {ending} before answering {silence.method}")
        self._quote_stderr()
        self.judge_stdout(unless_clean=True)

    def judge_stdout(self, *, unless_clean: bool = False) -> None:
        if (junk := self._connection.junk).count:
            self._report.fail(
                f"junk on stdout: {counted(junk.count, 'line')} other than JSON-RPC, which can "
                "break a host. Write to stderr instead."
            )
            self._quote(junk)
        elif not unless_clean:
            self._report.ok("stdout carried only JSON-RPC")

    def _judge_logs(self) -> None:
        requested, unrequested = self._connection.requested_logs, self._connection.unrequested_logs
        if unrequested.count:
            rule = "forbids that" if self._era == MODERN else f"allows that, but {MODERN} does not"
            self._report.fail(
                f"{counted(unrequested.count, 'log notification')} came without the opt-in. "
                f"This revision {rule}."
            )
            self._quote(unrequested)
        elif requested.count:
            sent = counted(requested.count, "log notification")
            self._report.ok(f"{sent} came with the opt-in, and none without")
        elif self._called:
            self._report.ok("no log notification came, with the opt-in or without")
        elif self._plan.tool is None:
            self._report.note("no log notification came, but no tool ran; name one with --tool")

    def _judge_exit(self, exit: Exit | None) -> None:
        deadline = f"A host ends it by force after {HOST_PATIENCE_S} s."
        if exit is None:
            self._report.fail(
                f"slow exit: still running {EXIT_WAIT_S} s after stdin closed. {deadline}"
            )
        elif exit.after_s > HOST_PATIENCE_S:
            self._report.fail(f"slow exit: {exit.after_s:.1f} s after stdin closed. {deadline}")
        elif exit.status:
            self._report.fail(f"it {_ending(exit.status)} instead of shutting down cleanly")
            self._quote_stderr()
        else:
            self._report.ok(f"it exited {exit.after_s:.1f} s after stdin closed")

    def _quote(self, sightings: Sightings) -> None:
        for sample in sightings.samples:
            self._report.quote(sample)

    def _quote_stderr(self) -> None:
        if (stderr := self._connection.process.stderr).strip():
            self._report.note("its stderr ends with:")
            self._report.quote(stderr)

    def _request(self, method: str, params: JsonObject, *, opted_in: bool = False) -> JsonObject:
        meta: JsonObject = {f"{_META}logLevel": "debug"} if opted_in else {}
        if self._era == MODERN:
            meta[f"{_META}protocolVersion"] = MODERN
            meta[f"{_META}clientCapabilities"] = {}
            meta[f"{_META}clientInfo"] = self._client
        params = {**params, "_meta": meta} if meta else params
        return self._connection.request(method, params, opted_in=opted_in)

    def _open(self) -> JsonObject:
        if self._era == MODERN:
            response = self._request("server/discover", {})
        else:
            params = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": self._client}
            response = self._request("initialize", params)
        if "error" in response:
            raise _NotSpoken(_error(response))
        result = _member(response, "result", dict)
        if self._era == MODERN:
            revision = MODERN if MODERN in _member(result, "supportedVersions", list) else ""
        else:
            revision = _member(result, "protocolVersion", str)
        if not revision:
            raise _NotSpoken("its answer names no such revision")
        if self._era == LEGACY:
            self._connection.notify("notifications/initialized")
        self._report.ok(f"it speaks {revision}")
        capabilities: JsonObject = _member(result, "capabilities", dict)
        return capabilities

    def _tools(self) -> list[str]:
        tools: list[str] = []
        params: JsonObject = {}
        for _ in range(_MAX_PAGES):
            response = self._request("tools/list", params)
            if "error" in response:
                self._report.fail(f"tools/list failed: {_error(response)}")
                return tools
            result = _member(response, "result", dict)
            tools += [_member(tool, "name", str) for tool in _member(result, "tools", list)]
            params = {"cursor": _member(result, "nextCursor", str)}
            if not params["cursor"]:
                self._report.ok(f"it lists {counted(len(tools), 'tool')}")
                return tools
        self._report.note(f"only the first {_MAX_PAGES} pages of its tools were read")
        return tools

    def _served(self, wanted: str, tools: list[str]) -> str | None:
        if wanted in tools:
            return wanted
        alike = {tool for tool in tools if tool.casefold() == wanted.casefold()}
        if len(alike) == 1:
            return alike.pop()
        nearest = ", ".join(difflib.get_close_matches(wanted, tools, n=5, cutoff=0)) or "none"
        self._report.fail(f"it has no tool {wanted!r}, so nothing was called. Nearest: {nearest}.")
        return None

    def _call(self, tool: str, *, opted_in: bool) -> str | None:
        """Call the tool, and return why it did not succeed."""
        params = {"name": tool, "arguments": self._plan.arguments}
        response = self._request("tools/call", params, opted_in=opted_in)
        if "error" in response:
            return _error(response)
        result = _member(response, "result", dict)
        if result.get("resultType") == "input_required":
            return "it asks the client for input, and this check has none to give"
        if result.get("isError"):
            texts = (_member(part, "text", str) for part in _member(result, "content", list))
            return next(filter(None, texts), "its result has isError")
        return None


def _member(parent: object, key: str, kind: type) -> Any:
    """Return a member of a JSON object, or an empty `kind` if the server sent another shape."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, kind) else kind()


def _error(response: JsonObject) -> str:
    error = response["error"]
    return f"error {_member(error, 'code', int)}, {_member(error, 'message', str)}"


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
