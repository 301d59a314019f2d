"""Record each line of the server's output, and the last lines of a server that dies."""

from collections import defaultdict, deque
from functools import partial

from mcp_otel.calls.call import Call
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean_name, clean_text, is_redacting
from mcp_otel.process.runtime import runtime
from mcp_otel.proxy.observing.output import parsing
from mcp_otel.proxy.observing.output.folded_arguments import FoldedArguments
from mcp_otel.proxy.observing.output.folded_lines import FoldedLines
from mcp_otel.proxy.relay.launch import ending
from mcp_otel.telemetry.logs import pipeline

MAX_LAST_LINES, MAX_LAST_LINE_CHARACTERS = 40, 500
_FEW_LINES = 3


class OutputRecorder:
    """Records the lines that are not JSON-RPC, after the relay has passed them on."""

    def __init__(self) -> None:
        self._last_lines: deque[str] = deque(maxlen=MAX_LAST_LINES)
        self._streams: defaultdict[str, FoldedLines] = defaultdict(FoldedLines)
        self._arguments: defaultdict[str, FoldedArguments] = defaultdict(FoldedArguments)

    def record(self, line: bytes, stream: str, request: Call | None) -> None:
        """Record one line of the server's `stderr` or `stdout`."""
        text, lines = parsing.decoded(line), self._streams[stream]
        parsed = parsing.parse(line)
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

    def last_said(self) -> str:
        """Return the server's last error, else its last few lines, redacted and on one line."""
        self.flush()
        lines = [line.strip() for line in self._last_lines if line.strip()]
        return errors.reason_text(" | ".join(lines[-_FEW_LINES:]))

    def remember(self, line: bytes) -> None:
        """Keep a line without recording it, to quote if the server dies."""
        self.flush()
        self._last_lines.append(parsing.decoded(line))

    def _write_plain(self, stream: str, request: Call | None, text: str) -> None:
        text = self._arguments[stream].mask(text) if is_redacting() else text
        self._write(text, parsing.ParsedLine("info", text.rstrip(), None, {}), stream, request)

    def _write(
        self, text: str, line: parsing.ParsedLine, stream: str, request: Call | None
    ) -> None:
        level, event, logger, fields = line
        if event == "" and not fields:
            return
        self._last_lines.append(text)
        pipeline.note_level(level, request)
        if LEVELS[level] >= runtime.threshold:
            name = clean_name(logger or stream)
            pipeline.log(level, event, name, fields, request, to_stderr=False)

    def record_exit(self, status: int, request: Call) -> None:
        """Write the record of a server that ended when nobody had asked it to."""
        last = (clean_text(line.rstrip(), MAX_LAST_LINE_CHARACTERS) for line in self._last_lines)
        fields = {
            names.ENDING_REASON: f"The server {ending(status)}.",
            "process.exit.code": status,
            "stderr": "\n".join(last),
        }
        pipeline.log("error", "server exited", names.SCOPE, fields, request)
