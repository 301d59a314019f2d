"""Histories of any date, written by the real encoder and store without a server."""

import os
import random
import time
from pathlib import Path
from types import SimpleNamespace

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.history.files import encoding
from mcp_otel.history.files.measures import Measures
from mcp_otel.history.files.reading import History
from mcp_otel.history.files.store import Store
from mcp_otel.history.report.contents import Report
from mcp_otel.history.time_range import DAY_S, TimeRange

OURS, THEIRS = InstrumentationScope(names.SCOPE), InstrumentationScope("shop")
CLOSING = {
    "rejected": ("info", "request rejected"),
    "failed": ("warning", "request failed"),
    "crashed": ("error", "request failed"),
    "cancelled": ("info", "request cancelled"),
}
_ids = random.Random(13)


def opened(folder, days=1):
    now_s = time.time()
    return History(folder, TimeRange(now_s - days * DAY_S, now_s))


def report_of(folder, days=1, **only):
    """The report, with each key of its JSON as an attribute."""
    return SimpleNamespace(**Report(opened(folder, days), **only).as_dict())


def kinds(folder):
    """What follows the first dot in each file's name."""
    return sorted(path.name.partition(".")[2] for path in Path(folder).iterdir())


class Made:
    """One process. `ago` is in seconds. Its files are dated by the last thing in them."""

    def __init__(self, folder, server="shop", limit=10**9):
        self.folder, self.server, self.store = folder, server, Store(folder, limit)
        self.resource = Resource({"service.name": server})
        self._before = set(folder.glob("*"))
        self._now_ns, self._last_ns = time.time_ns(), 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()
        for path in set(self.folder.glob("*")) - self._before:
            os.utime(path, ns=(self._last_ns, self._last_ns))

    def call(
        self, tool, outcome="ok", reason=None, *, ago=60, ms=5, size=100, logs=(), inner=(),
        sampled=True, closing=True, traceback=None, method="tools/call", fields=None,
    ):  # fmt: skip
        """Write all that a request leaves, and return its trace's id."""
        end_ns = self._time_ns(ago)
        start_ns = end_ns - int(ms * 1e6)
        flags = TraceFlags(int(sampled))
        context = SpanContext(_ids.getrandbits(128), _ids.getrandbits(64), False, flags)
        about = {names.SERVER: self.server, names.METHOD: method} | (
            {names.TOOL: tool} if tool else {}
        )
        ended = about | {names.OUTCOME: outcome, names.RESULT_BYTES: size} | (fields or {})
        kind, _, message = (reason or "").partition(": ")
        raised = {}
        if traceback:
            raised = {"exception.type": kind, "exception.message": message}
            raised["exception.stacktrace"] = f"{traceback}\n{reason}"
        records = []
        for number, line in enumerate(logs, 1):
            level, text = line if isinstance(line, tuple) else ("info", line)
            at_ns = start_ns + (end_ns - start_ns) * number // (len(logs) + 1)
            records.append(Record(at_ns, level, text, about, context))
        if outcome != "ok" and closing:
            why = {names.ENDING_REASON: reason, names.DURATION_MS: ms}
            records.append(Record(end_ns, *CLOSING[outcome], ended | why | raised, context))
        spans = [
            ReadableSpan(
                name,
                SpanContext(context.trace_id, _ids.getrandbits(64), False, flags),
                context,
                self.resource,
                {},
                start_time=start_ns + int(begins * (end_ns - start_ns)),
                end_time=start_ns + int(ends * (end_ns - start_ns)),
                instrumentation_scope=THEIRS,
            )
            for name, begins, ends in inner
        ]
        status = Status() if outcome == "ok" else Status(StatusCode.ERROR, reason)
        spans.append(
            ReadableSpan(
                f"{method} {tool or ''}".strip(),
                context,
                None,
                self.resource,
                ended,
                [Event("exception", raised, end_ns)] if raised else [],
                kind=SpanKind.SERVER,
                status=status,
                start_time=start_ns,
                end_time=end_ns,
                instrumentation_scope=OURS,
            )
        )
        self._write(encoding.span_lines(spans if sampled else []))
        self._write(encoding.record_lines(records, self.resource))
        self.measure(names.OPERATION_DURATION, ended, ms / 1000, ago=ago)
        self.measure(names.RESULT_SIZE, ended, size, ago=ago)
        return f"{context.trace_id:032x}"

    def send(self, tool, outcome, *, ago=60):
        """Write what an agent's request leaves: its span, under one of the agent's own."""
        end_ns, trace_id = self._time_ns(ago), _ids.getrandbits(128)
        turn, sent = (SpanContext(trace_id, _ids.getrandbits(64), False) for _ in range(2))
        ended = {names.METHOD: "tools/call", names.TOOL: tool, names.OUTCOME: outcome}
        both = {"resource": self.resource, "start_time": end_ns - 10**6, "end_time": end_ns}
        ours = {"attributes": ended, "kind": SpanKind.CLIENT, "instrumentation_scope": OURS}
        spans = [
            ReadableSpan(f"tools/call {tool}", sent, turn, **ours, **both),
            ReadableSpan("turn", turn, attributes={}, instrumentation_scope=THEIRS, **both),
        ]
        self._write(encoding.span_lines(spans))
        self.measure(names.CLIENT_DURATION, ended, 0.001, ago=ago)

    def log(self, level, event, *, ago=60, fields=None):
        record = Record(self._time_ns(ago), level, event, fields or {})
        self._write(encoding.record_lines([record], self.resource))

    def measure(self, metric, labels, *values, ago=60):
        now_ns, labels = self._time_ns(ago), {names.SERVER: self.server} | labels
        measures = Measures(now_ns - 10**8)
        for value in values:
            measures.add(metric, tuple(map(labels.get, metric.labels)), value)
        self._write(encoding.metric_lines(measures.metrics(now_ns), self.resource, now_ns / 1e9))

    def _time_ns(self, ago):
        time_ns = self._now_ns - int(ago * 1e9)
        self._last_ns = max(self._last_ns, time_ns)
        return time_ns

    def _write(self, lines):
        for line in lines:
            self.store.append(line.signal, line.text, line.start_s, line.end_s)
