"""Record the server's output, and hand what it said to the calls that went wrong."""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import Ending
from mcp_otel.core import names
from mcp_otel.core.levels import ERROR, LEVELS
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean_name, clean_text, is_redacting
from mcp_otel.core.text import exit_phrase
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing.output import parsing
from mcp_otel.proxy.observing.output.evidence import Evidence, Owners, Weight
from mcp_otel.proxy.observing.output.folded_arguments import FoldedArguments
from mcp_otel.proxy.observing.output.folded_lines import FoldedLines
from mcp_otel.proxy.observing.output.late_endings import LateEndings
from mcp_otel.proxy.observing.output.parsing import ParsedLine
from mcp_otel.proxy.observing.output.stacks import Stack, StackFolder
from mcp_otel.proxy.observing.output.stdout_faults import StdoutWarnings, quote_of_invalid
from mcp_otel.telemetry import liveness
from mcp_otel.telemetry.logs import pipeline

MAX_LAST_LINES, MAX_LAST_LINE_CHARACTERS = 40, 500


class _Origin(NamedTuple):
    """A line's stream, the calls that it may belong to, and the call that it is recorded under."""

    stream: str
    owners: Owners
    call: Call | None


class OutputRecorder:
    """Records the lines that are not JSON-RPC, after the relay has passed them on."""

    def __init__(self, *, is_logging: bool = True) -> None:
        self._is_logging = is_logging
        self._last_lines: deque[str] = deque(maxlen=MAX_LAST_LINES)
        self._streams: defaultdict[str, FoldedLines] = defaultdict(FoldedLines)
        self._arguments: defaultdict[str, FoldedArguments] = defaultdict(FoldedArguments)
        self._stacks = StackFolder(self._write_plain, self._write_stack)
        self._evidence = Evidence()
        self._endings = LateEndings(self._flush_lines)
        self._faults = StdoutWarnings()
        self._owners: Owners = frozenset()
        self._is_closed = False

    def record(self, line: bytes, stream: str, working: list[Call], idle: Call | None) -> None:
        """Record one line of `stderr` or `stdout`, which came while these calls were in flight."""
        self._endings.note_line()
        origin = self._origin(stream, working, idle)
        text, lines = parsing.decoded(line), self._streams[stream]
        parsed = parsing.parse(line)
        if parsed.event == text.rstrip():
            lines.add(text, partial(self._take_plain, origin))
            return
        self._flush_lines()
        if isinstance(parsed.event, str) and lines.is_in_key(parsed.event):
            text, parsed = MASK, parsed._replace(event=MASK)
        self._keep_json(text, parsed, origin.owners)
        self._write(parsed, origin)

    def check_encoding(self, message: bytes, idle: Callable[[], Call | None]) -> None:
        """Warn if a message from the server is not UTF-8."""
        try:
            message.decode()
        except UnicodeDecodeError as error:
            if fields := self._faults.warning_fields(names.NOT_UTF_8):
                with_text = runtime.settings.capture_content != "false"
                quote = quote_of_invalid(error, with_text=with_text)
                _log(ParsedLine("warning", quote, "stdout", fields), idle())

    def finish(self, call: Call, ending: Ending, record: Callable[[Ending], None]) -> None:
        """Record a call that has ended, with what the server said about it if it went wrong."""
        has_failed = ending.outcome not in (names.OK, names.REJECTED)

        def explain_and_record() -> None:
            explained = ending
            try:
                explained = self._evidence.explain(call, ending) if has_failed else ending
            finally:
                record(explained)

        if not self._is_closed and (has_failed or self._endings or self._stacks.is_open):
            self._endings.add(call, explain_and_record, has_failed=has_failed)
        else:
            explain_and_record()

    def flush(self) -> None:
        """Record the lines and the calls that are waiting for more output."""
        self._flush_lines()
        self._endings.flush()

    def close(self) -> None:
        """Stop waiting for output, as the server has ended."""
        self._is_closed = True
        self.flush()

    def last_said(self, is_starting: bool = False) -> str:
        """Return the server's last error, else its last few lines, redacted and on one line."""
        self._flush_lines()
        return self._evidence.last_said(is_starting=is_starting)

    def remember(self, line: bytes) -> None:
        """Keep a line without recording it, to quote if the server dies."""
        self._flush_lines()
        self._keep_json(parsing.decoded(line), parsing.parse(line), frozenset())

    def _origin(self, stream: str, working: list[Call], idle: Call | None) -> _Origin:
        # A line may come just after the response of its call, unless another call has begun since.
        began_s = max((call.started_s for call in working), default=0)
        owners = frozenset([*working, *self._endings.failed_since(began_s)])
        if owners != self._owners:  # Lines share one set, which may be large.
            self._owners = owners
        return _Origin(stream, self._owners, next(iter(owners)) if len(owners) == 1 else idle)

    def _flush_lines(self) -> None:
        for lines in self._streams.values():
            lines.flush()
        self._stacks.flush()

    def _take_plain(self, origin: _Origin, text: str) -> None:
        text = self._arguments[origin.stream].mask(text) if is_redacting() else text
        if text.strip():
            self._last_lines.append(text)
        if origin.stream == "stderr":
            self._stacks.add(text, origin)
        else:
            self._write_plain(text, origin)

    def _keep_json(self, text: str, line: ParsedLine, owners: Owners) -> None:
        self._last_lines.append(text)
        weight = Weight.ERROR if LEVELS[line.level] >= ERROR else Weight.PLAIN
        self._evidence.add(parsing.gist(line), owners, weight)

    def _write_plain(self, text: str, origin: _Origin) -> None:
        self._evidence.add_line(text, origin.owners)
        self._write(ParsedLine("info", text.rstrip(), None, {}), origin)

    def _write_stack(self, stack: Stack, origin: _Origin) -> None:
        self._evidence.add(stack.summary, origin.owners, Weight.STACK)
        fields: dict[str, Any] = {
            "exception.type": stack.error.type,
            "exception.message": stack.error.message,
            names.ROOT_CAUSE: str(stack.root_cause or ""),
            "exception.stacktrace": stack.text,
        }
        fields = {key: value for key, value in fields.items() if value}
        self._write(ParsedLine("error", stack.summary, None, fields), origin)

    def _write(self, line: ParsedLine, origin: _Origin) -> None:
        if not self._is_logging or (line.event == "" and not line.fields):
            return
        pipeline.note_level(line.level, origin.call)
        if origin.stream == "stdout" and (fault := self._faults.warning_fields(names.NOT_JSON_RPC)):
            level = max(line.level, "warning", key=LEVELS.__getitem__)
            line = line._replace(level=level, fields=line.fields | fault)
        _log(line._replace(logger=line.logger or origin.stream), origin.call)

    def record_exit(self, status: int, call: Call, start: dict[str, Any]) -> None:
        """Write the record of a server that ended when nobody had asked it to."""
        last = (clean_text(line.rstrip(), MAX_LAST_LINE_CHARACTERS) for line in self._last_lines)
        fields = {
            names.ENDING_REASON: f"The server {exit_phrase(status)}.",
            names.EXIT_CODE: status,
            **start,
            "stderr": "\n".join(last),
        }
        pipeline.log("error", names.EXITED_EVENT, names.SCOPE, fields, call)
        if names.ENDED_BY not in start:
            liveness.note_failure(has_failed=True)


def _log(line: ParsedLine, call: Call | None) -> None:
    if LEVELS[line.level] >= runtime.threshold:
        name = clean_name(line.logger)
        pipeline.log(line.level, line.event, name, line.fields, call, to_stderr=False)
