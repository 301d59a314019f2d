"""Act as a host to a server, once in each protocol era, and report what the server got wrong."""

from collections.abc import Callable
from functools import partial

from mcp_otel.cli.check.report import Report
from mcp_otel.cli.check.visit import LEGACY, NotSpoken, Plan, Visit
from mcp_otel.core.protocol import MODERN
from mcp_otel.core.text import counted
from mcp_otel.otlp.attempt import why_unreachable
from mcp_otel.wire.child import EXIT_WAIT_S, HOST_PATIENCE_S, MAX_LINE_BYTES
from mcp_otel.wire.connection import Connection, NoAnswer, StdioConnection
from mcp_otel.wire.http import HttpConnection
from mcp_otel.wire.launch import ending


def check_server(plan: Plan, variables: dict[str, str], report: Report) -> bool:
    """Test the server in each era, unless it hangs or dies. Return whether the tool was called."""
    connect: Callable[[], _Stdio | _Http] = (
        partial(_Http, plan, report) if plan.url else partial(_Stdio, plan, variables, report)
    )
    spoken: list[Visit] = []
    for era, opening in ((LEGACY, "initialize"), (MODERN, "server/discover")):
        report.section(f"Server, opened with {opening}")
        server = connect()
        visit = Visit(plan, report, era, server.connection, spoken[0] if spoken else None)
        try:
            visit.converse()
        except NotSpoken as refusal:
            report.note(f"it does not speak {era}: {refusal}")
            server.end()
            if era == MODERN and not spoken:
                report.fail("it accepts neither opening, so no host can use it")
                server.judge_junk(unless_clean=True)
        except NoAnswer as silence:
            if spoken and silence.method == opening:
                # Servers from before 2026-07-28 may ignore an unknown opening, or exit on it.
                report.note(f"it does not speak {era}: no answer to {opening}")
                continue
            server.judge_silence(silence)
            server.judge_junk(unless_clean=True)
            break
        else:
            spoken.append(visit)
            server.judge(visit)
            if era == MODERN and (asked := server.connection.asked):
                report.note(f"it sent {', '.join(sorted(asked))}, which {MODERN} does not allow")
        finally:
            server.end()
    return any(visit.called for visit in spoken)


class _Server:
    """The checks that stdio and HTTP share."""

    connection: Connection
    _channel: str
    _junk_advice = ""

    def __init__(self, plan: Plan, report: Report) -> None:
        self._plan, self._report, self._ended = plan, report, False

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            self.connection.end()

    def judge_junk(self, *, unless_clean: bool = False) -> None:
        if (junk := self.connection.junk).count:
            self._report.fail(
                f"junk on {self._channel}: {counted(junk.count, 'line')} other than JSON-RPC, "
                f"which can break a host.{self._junk_advice}"
            )
            self._report.quote_each(junk.samples)
        elif not unless_clean:
            self._report.ok(f"{self._channel} carried only JSON-RPC")

    def _fail_silence(self, silence: NoAnswer, advice: str, otherwise: str) -> None:
        if silence.cause == "timeout":
            self._report.fail(
                f"it hangs: no answer to {silence.method} within {self._plan.timeout_s:g} s of its "
                f"start. Make sure that it {advice}; if it is slow, raise --timeout."
            )
        elif silence.cause == "overlong":
            self._report.fail(
                f"it wrote a line of over {MAX_LINE_BYTES // 2**20} MiB before answering "
                f"{silence.method}, which is more than this check reads"
            )
        else:
            self._report.fail(otherwise)


class _Http(_Server):
    _channel = "HTTP"

    def __init__(self, plan: Plan, report: Report) -> None:
        super().__init__(plan, report)
        explain = partial(why_unreachable, plan.url)
        self.connection = HttpConnection(plan.url, plan.headers, plan.timeout_s, explain)

    def judge(self, visit: Visit) -> None:
        self.end()
        self.judge_junk()
        visit.judge_logs()

    def judge_silence(self, silence: NoAnswer) -> None:
        otherwise = f"no answer to {silence.method}: {silence.cause}"
        self._fail_silence(silence, "serves Streamable HTTP", otherwise)


class _Stdio(_Server):
    _channel, _junk_advice = "stdout", " Write to stderr instead."

    def __init__(self, plan: Plan, variables: dict[str, str], report: Report) -> None:
        super().__init__(plan, report)
        self.connection = connection = StdioConnection(plan.command, variables, plan.timeout_s)
        self._process = connection.process

    def judge(self, visit: Visit) -> None:
        exit = self._process.close_input()
        self.end()  # The server's buffered prints reach the pipe only when it ends.
        self.judge_junk()
        visit.judge_logs()
        deadline = f"A host ends it by force after {HOST_PATIENCE_S} s."
        if exit is None:
            self._report.fail(
                f"slow exit: still running {EXIT_WAIT_S} s after stdin closed. {deadline}"
            )
        elif exit.after_s > HOST_PATIENCE_S:
            self._report.fail(f"slow exit: {exit.after_s:.1f} s after stdin closed. {deadline}")
        elif exit.status:
            self._report.fail(f"it {ending(exit.status)} instead of shutting down cleanly")
            self._quote_stderr()
        else:
            self._report.ok(f"it exited {exit.after_s:.1f} s after stdin closed")

    def judge_silence(self, silence: NoAnswer) -> None:
        exit = self._process.close_input() if silence.cause == "ended" else None
        self.end()
        how = ending(exit.status) if exit else "closed its stdout"
        otherwise = f"it {how} before answering {silence.method}"
        self._fail_silence(silence, "serves stdio and flushes", otherwise)
        self._quote_stderr()

    def _quote_stderr(self) -> None:
        if (stderr := self._process.stderr).strip():
            self._report.note("its stderr ends with:")
            self._report.quote(stderr)
