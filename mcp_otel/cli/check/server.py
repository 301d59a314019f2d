"""Act as a host to a server, once in each protocol era, and report what the server got wrong."""

import os
from collections.abc import Callable
from functools import partial

from mcp_otel.cli.check.child import EXIT_WAIT_S, HOST_EXIT_TIMEOUT_S, MAX_LINE_BYTES
from mcp_otel.cli.check.connection import Connection, NoAnswer, StdioConnection
from mcp_otel.cli.check.conversation import (
    LEGACY,
    CheckConversation,
    CheckOptions,
    RevisionNotSupported,
)
from mcp_otel.cli.check.diagnosis import why_unreachable
from mcp_otel.cli.check.http import HttpConnection
from mcp_otel.cli.check.report import CheckReport
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.protocol import MODERN
from mcp_otel.core.text import counted, exit_phrase


def check_server(options: CheckOptions, variables: dict[str, str], report: CheckReport) -> bool:
    """Test the server in each era, unless it hangs or dies. Return whether the tool was called."""
    connect: Callable[[], _StdioCheck | _HttpCheck] = (
        partial(_HttpCheck, options, report)
        if options.url
        else partial(_StdioCheck, options, variables, report)
    )
    completed: list[CheckConversation] = []
    for era, opening in ((LEGACY, "initialize"), (MODERN, "server/discover")):
        report.section(f"Server, opened with {opening}")
        server = connect()
        conversation = CheckConversation(
            options, report, era, server.connection, completed[0] if completed else None
        )
        try:
            conversation.run()
        except RevisionNotSupported as refusal:
            report.note(f"it does not speak {era}: {refusal}")
            server.end()
            if era == MODERN and not completed:
                report.fail("it accepts neither opening, so no host can use it")
                server.report_junk(quiet_if_clean=True)
        except NoAnswer as no_answer:
            if completed and no_answer.method == opening:
                # Servers from before 2026-07-28 may ignore an unknown opening, or exit on it.
                report.note(f"it does not speak {era}: no answer to {opening}")
                continue
            server.report_no_answer(no_answer)
            server.report_junk(quiet_if_clean=True)
            break
        else:
            completed.append(conversation)
            server.finish_and_report(conversation)
            if era == MODERN and (asked := server.connection.server_requests):
                report.note(f"it sent {', '.join(sorted(asked))}, which {MODERN} does not allow")
        finally:
            server.end()
    return any(conversation.called for conversation in completed)


class _ServerCheck:
    """The checks that stdio and HTTP share."""

    connection: Connection
    _channel: str
    _junk_advice = ""

    def __init__(self, options: CheckOptions, report: CheckReport) -> None:
        self._options, self._report, self._ended = options, report, False

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            self.connection.end()

    def report_junk(self, *, quiet_if_clean: bool = False) -> None:
        if (junk := self.connection.junk).count:
            self._report.fail(
                f"junk on {self._channel}: {counted(junk.count, 'line')} other than JSON-RPC, "
                f"which can break a host.{self._junk_advice}"
            )
            self._report.quote_each(junk.samples)
        elif not quiet_if_clean:
            self._report.ok(f"{self._channel} carried only JSON-RPC")

    def _report_no_answer(self, no_answer: NoAnswer, advice: str, otherwise: str) -> None:
        if no_answer.cause == "timeout":
            self._report.fail(
                f"it hangs: no answer to {no_answer.method} within {self._options.timeout_s:g} s "
                f"of its start. Make sure that it {advice}; if it is slow, raise --timeout."
            )
        elif no_answer.cause == "overlong":
            self._report.fail(
                f"it wrote a line of over {MAX_LINE_BYTES // 2**20} MiB before answering "
                f"{no_answer.method}, which is more than this check reads"
            )
        else:
            self._report.fail(otherwise)


class _HttpCheck(_ServerCheck):
    _channel = "HTTP"

    def __init__(self, options: CheckOptions, report: CheckReport) -> None:
        super().__init__(options, report)
        explain = partial(why_unreachable, options.url)
        self.connection = HttpConnection(options.url, options.headers, options.timeout_s, explain)

    def finish_and_report(self, conversation: CheckConversation) -> None:
        self.end()
        self.report_junk()
        conversation.report_logs()

    def report_no_answer(self, no_answer: NoAnswer) -> None:
        otherwise = f"no answer to {no_answer.method}: {no_answer.cause}"
        self._report_no_answer(no_answer, "serves Streamable HTTP", otherwise)


class _StdioCheck(_ServerCheck):
    _channel, _junk_advice = "stdout", " Write to stderr instead."

    def __init__(
        self, options: CheckOptions, variables: dict[str, str], report: CheckReport
    ) -> None:
        super().__init__(options, report)
        try:
            connection = StdioConnection(options.command, os.environ | variables, options.timeout_s)
        except OSError as error:
            raise CommandError(
                f"cannot start {options.command[0]!r}: {error.strerror}. After --, give the "
                "program and its arguments as separate words, as in: -- python server.py"
            ) from None
        self.connection, self._process = connection, connection.process

    def finish_and_report(self, conversation: CheckConversation) -> None:
        exit = self._process.close_input()
        self.end()  # The server's buffered prints reach the pipe only when it ends.
        self.report_junk()
        conversation.report_logs()
        deadline = f"A host ends it by force after {HOST_EXIT_TIMEOUT_S} s."
        if exit is None:
            self._report.fail(
                f"slow exit: still running {EXIT_WAIT_S} s after stdin closed. {deadline}"
            )
        elif exit.after_s > HOST_EXIT_TIMEOUT_S:
            self._report.fail(f"slow exit: {exit.after_s:.1f} s after stdin closed. {deadline}")
        elif exit.status:
            self._report.fail(f"it {exit_phrase(exit.status)} instead of shutting down cleanly")
            self._quote_stderr()
        else:
            self._report.ok(f"it exited {exit.after_s:.1f} s after stdin closed")

    def report_no_answer(self, no_answer: NoAnswer) -> None:
        exit = self._process.close_input() if no_answer.cause == "ended" else None
        self.end()
        how = exit_phrase(exit.status) if exit else "closed its stdout"
        otherwise = f"it {how} before answering {no_answer.method}"
        self._report_no_answer(no_answer, "serves stdio and flushes", otherwise)
        self._quote_stderr()

    def _quote_stderr(self) -> None:
        if (stderr := self._process.stderr).strip():
            self._report.note("its stderr ends with:")
            self._report.quote(stderr)
