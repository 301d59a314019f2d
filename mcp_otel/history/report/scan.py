"""Read the history once, and hand each span, log record and metric point to its subscribers.

The scan sees every stored item, so it decodes an attribute only when a subscriber asks for it.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from mcp_otel.core import garbage, names
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import DISCOVER, METHOD_NOT_FOUND
from mcp_otel.history.files import sieve
from mcp_otel.history.files.reading import MALFORMED_LINE_ERRORS, History, Sift
from mcp_otel.history.otlp.items import CLIENT_KIND, ItemOrigin, Json, as_text, batches_in, plain
from mcp_otel.history.report.points import MetricPoint, RequestTarget, summed
from mcp_otel.history.report.version_1 import cause_from_reason
from mcp_otel.history.views.requests import name_matches

NO_REASON = "(no reason was recorded)"

_SAMPLED_FLAG = 1
_CLOSING_EVENT_PREFIX = "request "
_ABSENT: Json = {}


@dataclass(slots=True)
class ScannedItem:
    """A span or log record. `source` and the values in `attributes` are in OTLP's JSON form."""

    target: RequestTarget
    time_ns: int
    attributes: Json
    source: Json

    def get(self, key: str) -> Any:
        """Return an attribute's value, or None if the item does not have it."""
        value = self.attributes.get(key)
        return None if value is None else plain(value)

    @property
    def ids(self) -> tuple[str | None, str | None]:
        """The ids of the trace and the span."""
        trace_id, span_id = self.source.get("traceId"), self.source.get("spanId")
        return str(trace_id) if trace_id else None, str(span_id) if span_id else None


@dataclass(slots=True)
class EndedRequest(ScannedItem):
    """The span or the closing record of a request that a server answered. `time_ns` is its end."""

    outcome: str
    duration_ms: float
    is_span: bool = True
    is_duplicate: bool = False
    """True for the closing record of a sampled request, whose span is scanned as well."""

    @property
    def reason(self) -> str:
        """The sentence that says why the request did not end `ok`."""
        # Only an error status has a message, and a caller's mistake need not be an error.
        message = self.source.get("status", _ABSENT).get("message")
        return as_text(message or self.get(names.ENDING_REASON) or NO_REASON)

    @property
    def cause(self) -> Cause | str | None:
        """Why the request did not end `ok`. A newer release may store a cause unknown here."""
        stored: str | None = self.get(names.CAUSE)
        return stored or cause_from_reason(self.reason, self.get(names.ERROR_TYPE))


class _MetricSubscriber(NamedTuple):
    handle: Callable[[MetricPoint], None]
    earlier_too: bool
    server: str | None


class Scan:
    """One pass over a history. Subscribers get only what is in its time range and filters."""

    def __init__(self, history: History, server: str | None, tool: str | None) -> None:
        self.history, self.server, self.tool = history, server, tool
        self.servers: set[str] = set()
        """Every server that has a subscribed item in the time range, whatever the filters."""
        self.origin: ItemOrigin | None = None
        """The resource and scope of the span or the record that subscribers are being given."""
        self._range_ns = history.time_range.nanoseconds
        self._on_request: list[Callable[[EndedRequest], None]] = []
        self._on_failure: list[Callable[[EndedRequest], None]] = []
        self._on_log: list[tuple[int, Callable[[ScannedItem], None]]] = []
        self._on_event: dict[object, list[Callable[[ScannedItem], None]]] = {}
        self._on_log_line: list[Callable[[bytes], None]] = []
        self._on_metric: defaultdict[str, list[_MetricSubscriber]] = defaultdict(list)
        self._selected_target = cache(self._select_target)

    def on_request(self, handle: Callable[[EndedRequest], None]) -> None:
        """Subscribe to every request that left a span or a closing record, once for each."""
        self._on_request.append(handle)

    def on_failure(self, handle: Callable[[EndedRequest], None]) -> None:
        """Subscribe to the span, and to the closing record, of requests that did not end `ok`."""
        self._on_failure.append(handle)

    def on_log(self, min_severity: int, handle: Callable[[ScannedItem], None]) -> None:
        """Subscribe to warnings or worse, from an OTLP severity up, except closing records."""
        self._on_log.append((min_severity, handle))

    def on_event(self, event: str, handle: Callable[[ScannedItem], None]) -> None:
        """Subscribe to this package's own log records with this event, at any level."""
        self._on_event.setdefault(event, []).append(handle)

    def on_log_line(self, handle: Callable[[bytes], None]) -> None:
        """Subscribe to the lines with this package's records, whatever the range and filters."""
        self._on_log_line.append(handle)

    def on_metric(
        self,
        metric: names.Metric,
        handle: Callable[[MetricPoint], None],
        *,
        earlier_too: bool = False,
        all_servers: bool = False,
    ) -> None:
        """Subscribe to a metric's points. Not every metric has a tool, so no tool is left out."""
        server = None if all_servers else self.server
        self._on_metric[metric.name].append(_MetricSubscriber(handle, earlier_too, server))

    def run(self) -> None:
        """Read every file, and call the subscribers."""
        read: dict[str, Callable[[Any], None]]
        read = {"traces": self._read_spans, "logs": self._read_logs, "metrics": self._read_point}
        sifts: dict[str, Sift | None] = {"traces": None, "logs": sieve.notable_logs}
        if self._on_metric:
            sifts["metrics"] = partial(summed, set(self._on_metric), self._range_ns)
        # Parsed lines hold no cycles, and collecting would take as long as the parsing.
        with garbage.not_collected():
            for file, results in self.history.sifted(sifts):
                for result in results:
                    try:
                        read[file.signal](result)
                    except MALFORMED_LINE_ERRORS:  # `skipping_a_torn_line` would be slower.
                        lines = len(result.counts) if file.signal == "metrics" else 1
                        self.history.skipped.torn_lines += lines

    def _read_spans(self, line: bytes) -> None:
        for origin, spans in batches_in(line, "traces"):
            if origin.scope.get("name") != names.SCOPE:
                continue
            self.origin = origin
            for span in spans:
                attributes = {pair["key"]: pair["value"] for pair in span["attributes"]}
                end_ns = int(span["endTimeUnixNano"])
                if names.OUTCOME not in attributes or span["kind"] == CLIENT_KIND:
                    continue
                if target := self._target_of(attributes, origin.service, end_ns):
                    outcome = str(attributes[names.OUTCOME]["stringValue"])
                    duration_ms = (end_ns - int(span["startTimeUnixNano"])) / 1e6
                    self._publish(
                        EndedRequest(target, end_ns, attributes, span, outcome, duration_ms)
                    )

    def _read_logs(self, line: bytes) -> None:
        for handle in self._on_log_line:
            handle(line)
        for origin, records in batches_in(line, "logs"):
            self.origin = origin
            for record in records:
                event = record.get("body", _ABSENT).get("stringValue")
                if (
                    record["severityNumber"] >= sieve.WARNING_SEVERITY
                    or event in self._on_event
                    or str(event).startswith(_CLOSING_EVENT_PREFIX)
                ):
                    self._read_record(record, origin.service, event)

    def _read_record(self, record: Json, service: str, event: object) -> None:
        attributes = {pair["key"]: pair["value"] for pair in record.get("attributes", ())}
        time_ns = int(record["timeUnixNano"])
        if not (target := self._target_of(attributes, service, time_ns)):
            return
        if names.OUTCOME in attributes:
            request = EndedRequest(
                *(target, time_ns, attributes, record),
                outcome=str(plain(attributes[names.OUTCOME])),
                duration_ms=float(plain(attributes.get(names.DURATION_MS, _ABSENT)) or 0),
                is_span=False,
                is_duplicate=bool(record.get("flags", 0) & _SAMPLED_FLAG),
            )
            self._publish(request)
        else:
            if attributes.get("logger", _ABSENT).get("stringValue") == names.SCOPE:
                for handle in self._on_event.get(event, ()):
                    handle(ScannedItem(target, time_ns, attributes, record))
            for min_severity, handle in self._on_log:
                if record["severityNumber"] >= min_severity:
                    handle(ScannedItem(target, time_ns, attributes, record))

    def _publish(self, request: EndedRequest) -> None:
        if not request.is_duplicate:
            for handle in self._on_request:
                handle(request)
        if request.outcome != names.OK and not is_version_probe(
            request.target.method, request.get(names.STATUS_CODE)
        ):
            for handle in self._on_failure:
                handle(request)

    def _target_of(self, attributes: Json, service: str, time_ns: int) -> RequestTarget | None:
        """Return an item's target, or None if it is outside the time range or the filters."""
        if time_ns not in self._range_ns:
            return None
        return self._selected_target(
            attributes.get(names.SERVER, _ABSENT).get("stringValue", service),
            attributes.get(names.METHOD, _ABSENT).get("stringValue", ""),
            attributes.get(names.TOOL, _ABSENT).get("stringValue"),
            self.tool and attributes.get(names.UNSERVED_NAME, _ABSENT).get("stringValue"),
        )

    def _select_target(
        self, server: object, method: object, tool: str | None, unknown_name: object
    ) -> RequestTarget | None:
        self.servers.add(str(server))
        is_wanted = name_matches(tool, self.tool) or name_matches(unknown_name, self.tool)
        if is_wanted and name_matches(server, self.server):
            return RequestTarget(str(server), str(method), tool and str(tool))
        return None

    def _read_point(self, point: MetricPoint) -> None:
        for handle, earlier_too, server in self._on_metric[point.metric]:
            if earlier_too or not point.is_earlier:
                self.servers.add(point.server)
                if name_matches(point.server, server):
                    handle(point)


def is_version_probe(method: object, code: object) -> bool:
    """A new client learns from this refusal that a server is older, so it is not a failure."""
    return method == DISCOVER and code == str(METHOD_NOT_FOUND)
