"""Start one entry of a host's file as the host would, shake hands, list its tools and end it."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from mcp_otel.cli.check.child import HOST_EXIT_TIMEOUT_S, MAX_LINE_BYTES
from mcp_otel.cli.check.connection import EMPTY_LINE, Connection, NoAnswer, StdioConnection
from mcp_otel.cli.check.conversation import (
    LEGACY,
    CheckConversation,
    CheckOptions,
    RevisionNotSupported,
)
from mcp_otel.cli.check.diagnosis import why_unreachable
from mcp_otel.cli.check.http import HttpConnection
from mcp_otel.cli.check.report import CheckReport
from mcp_otel.core import names
from mcp_otel.core.protocol import MODERN
from mcp_otel.core.redact.redactor import Redactor
from mcp_otel.history.otlp.items import Json
from mcp_otel.history.report.health import FAILING, NEVER_STARTED, WORKING
from mcp_otel.proxy.hosts import handover
from mcp_otel.proxy.hosts.starting import HostServer
from mcp_otel.proxy.observing.server_start import why_not_run

_UNRECORDED = {handover.HISTORY_VARIABLE: "false", "OTEL_SDK_DISABLED": "true"}
"""An instrumented server must not count a trial among its starts."""
_HISTORY_IN_A_COMMAND = re.compile(rf"""\b{handover.HISTORY_VARIABLE}=("[^"]*"|'[^']*'|[^\s;&]*)""")
_MAX_JUNK_LINES = 200


@dataclass
class Outcome:
    """What came of a trial. Its texts are not redacted yet."""

    state: str = WORKING
    summary: str = ""
    evidence: str = ""
    end: Json | None = None
    """If it did not start or died, the fields that the proxy would record of that."""
    denied_with: int | None = None
    stderr: str = ""
    junk: list[str] = field(default_factory=list)


class Trial:
    """One entry's trial. `run` may be interrupted from another thread."""

    def __init__(self, server: HostServer, inherited: Mapping[str, str], timeout_s: float) -> None:
        self.server, self.env = server, {**inherited, **server.env}
        handover.receive(self.env)
        self._options = CheckOptions([], "", {}, timeout_s, None, {})
        self._connection: Connection | None = None
        self._is_interrupted = False

    def run(self) -> Outcome:
        """Try the server, and end it and its children."""
        began_s = time.monotonic()
        try:
            self._connection = connection = self._connect()
        except (OSError, ValueError) as error:
            reason = self._why_not_run(error)
            return Outcome(end={names.STEP: names.LAUNCH, names.ENDING_REASON: reason})
        try:
            if self._is_interrupted:
                connection.interrupt()
            outcome = self._converse(connection)
            if isinstance(connection, StdioConnection):
                connection.process.close_input(HOST_EXIT_TIMEOUT_S)
        except NoAnswer as no_answer:
            outcome = self._judge_silence(connection, no_answer, time.monotonic() - began_s)
        finally:
            connection.end()
        if isinstance(connection, StdioConnection):
            outcome.stderr = connection.process.stderr
            outcome.junk = [line for line in connection.junk.samples if line != EMPTY_LINE]
        return outcome

    def interrupt(self) -> None:
        """Make `run` end the server and return soon."""
        self._is_interrupted = True
        if self._connection:
            self._connection.interrupt()

    def _connect(self) -> Connection:
        server, timeout_s = self.server, self._options.timeout_s
        if server.url:
            explain = partial(why_unreachable, server.url)
            return HttpConnection(server.url, server.headers, timeout_s, explain)
        turned_off = f"{handover.HISTORY_VARIABLE}=false"
        command = [_HISTORY_IN_A_COMMAND.sub(turned_off, word) for word in server.command]
        env = {name: _as_utf_8(value) for name, value in (self.env | _UNRECORDED).items()}
        return StdioConnection(
            list(map(_as_utf_8, command)), env, timeout_s, server.cwd, _MAX_JUNK_LINES
        )

    def _why_not_run(self, error: OSError | ValueError) -> str:
        if not isinstance(error, OSError):
            return str(error)
        if not os.path.isdir(self.server.cwd):  # noqa: PTH112  Path's can raise.
            return f"its working folder, {self.server.cwd}, does not exist"
        return why_not_run(self.server.command[0], error, os.get_exec_path(self.env), "the PATH")

    def _converse(self, connection: Connection) -> Outcome:
        findings, refusals = _Findings(), []
        for era in (LEGACY, MODERN):
            try:
                CheckConversation(self._options, findings, era, connection, None).run()
            except RevisionNotSupported as refusal:
                refusals.append(str(refusal))
                continue
            if findings.failure:
                return Outcome(FAILING, "it cannot list its tools", findings.failure)
            return Outcome()
        return Outcome(NEVER_STARTED, "it refused the handshake", refusals[0])

    def _judge_silence(self, connection: Connection, no_answer: NoAnswer, took_s: float) -> Outcome:
        has_started = no_answer.method == "tools/list"
        state, cause = FAILING if has_started else NEVER_STARTED, no_answer.cause
        step = names.SERVING if has_started else names.HANDSHAKE
        end: Json = {names.STEP: step, names.DURATION_MS: took_s * 1000}
        summary = f"no answer to {no_answer.method}"
        if isinstance(connection, HttpConnection) and (status := connection.denied_with):
            return Outcome(state, f"it refused its headers with HTTP {status}", denied_with=status)
        if isinstance(connection, StdioConnection):
            if cause == "timeout" and not has_started:
                return Outcome(end=end | {names.ENDED_BY: names.BY_HOST})
            if cause == "ended" and (exit := connection.process.close_input(HOST_EXIT_TIMEOUT_S)):
                return Outcome(end=end | {names.EXIT_CODE: exit.status})
        known = {
            "timeout": f"within {self._options.timeout_s:g} s",
            "ended": "before it closed its stdout",
            "overlong": f"before a line of over {MAX_LINE_BYTES // 2**20} MiB",
        }
        if cause in known:
            return Outcome(state, f"{summary} {known[cause]}")
        return Outcome(state, summary, cause)


def _as_utf_8(text: str) -> str:
    """Return text that reaches a process as UTF-8, as a host's does, whatever our locale."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


class _Findings(CheckReport):
    """Keeps a conversation's failure, and prints nothing."""

    def __init__(self) -> None:
        super().__init__(Redactor())
        self.failure = ""

    def fail(self, text: str) -> None:
        self.failure = text

    def _finding(self, mark: str, text: str) -> None:
        pass
