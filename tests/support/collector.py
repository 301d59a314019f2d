"""An OTLP receiver on loopback that decodes and keeps what it is sent."""

import gzip
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace

from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_pb
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb

from mcp_otel.core.names import LOOP_BLOCKED_EVENT

KINDS = ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"]
STATUSES = ["UNSET", "OK", "ERROR"]
REQUESTS = {
    "traces": trace_pb.ExportTraceServiceRequest,
    "logs": logs_pb.ExportLogsServiceRequest,
    "metrics": metrics_pb.ExportMetricsServiceRequest,
}


def value_of(value):
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [value_of(item) for item in value.array_value.values]
        case "kvlist_value":
            return attributes_of(value.kvlist_value.values)
        case kind:
            return getattr(value, kind)


def attributes_of(pairs):
    return {pair.key: value_of(pair.value) for pair in pairs}


def differences(points):
    for was, now in pairwise(points):
        if was.attributes == now.attributes:
            grown = {"value": now.value - was.value, "sum": now.sum and now.sum - was.sum}
            yield SimpleNamespace(**vars(now) | grown)


class Collector:
    """Set `status` to answer with an error, `delay_s` to be slow, or clear `answering` to hang.

    `reply` is the headers and the body of each answer. `points` has each pair of cumulative points
    as its difference, as the shipped Collector reads it, and `sent_points` has them as they came.
    `logs` leaves out the records of a blocked loop, which any tool may earn on a busy machine.
    """

    def __init__(self, port=0):
        self.spans, self.logs, self.points = [], [], []
        self.sent_points, self.raw = [], bytearray()
        self.headers = []
        self.status, self.delay_s, self.reply = 200, 0, ({}, b"")
        self.answering = threading.Event()
        self.answering.set()
        self._changed = threading.Condition()
        self._grpc = None
        self._http = ThreadingHTTPServer(("127.0.0.1", port), self._handler())
        self._http.handle_error = lambda *_: None  # A server that exits cuts its connections.
        self.endpoint = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._http.shutdown()
        self._http.server_close()
        if self._grpc:
            self._grpc.stop(None)

    def grpc_endpoint(self):
        import grpc

        def service(signal, name):
            def export(body, _):
                self._take(signal, body)
                return self.reply[1]

            methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
            return grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{name.lower()}.v1.{name}Service", methods
            )

        names = {"traces": "Trace", "logs": "Logs", "metrics": "Metrics"}
        self._grpc = grpc.server(ThreadPoolExecutor(2), [service(*pair) for pair in names.items()])
        port = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        return f"http://127.0.0.1:{port}"

    def wait_for(self, condition, timeout_s=30):
        with self._changed:
            assert self._changed.wait_for(condition, timeout_s), "the telemetry never arrived"

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def span(self, name):
        """The one span of this name."""
        found = self.named(name)
        assert len(found) == 1, f"{name!r} among {[span.name for span in self.spans]}"
        return found[0]

    def total(self, metric, labels=None):
        """The sum of a counter, or the count of a histogram, where the labels match."""
        wanted = (labels or {}).items()
        return sum(
            p.value for p in self.points if p.name == metric and wanted <= p.attributes.items()
        )

    def totals_by(self, metric, label):
        totals = defaultdict(int)
        for point in self.points:
            if point.name == metric:
                totals[point.attributes.get(label)] += point.value
        return dict(totals)

    def _handler(collector):
        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                with collector._changed:
                    collector.headers.append(self.headers)
                    collector._changed.notify_all()
                collector.answering.wait()
                time.sleep(collector.delay_s)
                status, (headers, answer) = collector.status, collector.reply
                if status == 200:
                    zipped = self.headers["Content-Encoding"] == "gzip"
                    collector._take(
                        self.path.rsplit("/")[-1], gzip.decompress(body) if zipped else body
                    )
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(answer)}).items():
                    self.send_header(name, str(value).format(path=self.path))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        return Handler

    def _take(self, signal, body):
        request = REQUESTS[signal].FromString(body)
        kind = {"traces": "spans"}.get(signal, signal)
        with self._changed:
            self.raw += body
            for batch in getattr(request, f"resource_{kind}"):
                resource = attributes_of(batch.resource.attributes)
                for scoped in getattr(batch, f"scope_{kind}"):
                    getattr(self, f"_take_{kind}")(scoped, resource=resource)
            self._changed.notify_all()

    def _take_spans(self, scoped, **common):
        self.spans += [
            SimpleNamespace(
                name=span.name,
                kind=KINDS[span.kind],
                trace_id=span.trace_id.hex(),
                span_id=span.span_id.hex(),
                parent_id=span.parent_span_id.hex(),
                trace_state=span.trace_state,
                status=STATUSES[span.status.code],
                description=span.status.message,
                attributes=attributes_of(span.attributes),
                events=[(event.name, attributes_of(event.attributes)) for event in span.events],
                links=[link.span_id.hex() for link in span.links],
                start_ns=span.start_time_unix_nano,
                end_ns=span.end_time_unix_nano,
                scope=scoped.scope.name,
                **common,
            )
            for span in scoped.spans
        ]

    def _take_logs(self, scoped, **common):
        self.logs += [
            SimpleNamespace(
                body=value_of(record.body),
                level=record.severity_text,
                severity=record.severity_number,
                trace_id=record.trace_id.hex(),
                span_id=record.span_id.hex(),
                attributes=attributes_of(record.attributes),
                scope=scoped.scope.name,
                **common,
            )
            for record in scoped.log_records
            if record.body.string_value != LOOP_BLOCKED_EVENT
        ]

    def _take_metrics(self, scoped, **common):
        for metric in scoped.metrics:
            data = getattr(metric, metric.WhichOneof("data"))
            points = []
            for point in data.data_points:
                histogram = hasattr(point, "count")
                points.append(
                    SimpleNamespace(
                        name=metric.name,
                        unit=metric.unit,
                        value=point.count if histogram else point.as_int or point.as_double,
                        sum=getattr(point, "sum", None),
                        bounds=list(getattr(point, "explicit_bounds", ())),
                        exemplars=[exemplar.span_id.hex() for exemplar in point.exemplars],
                        delta=getattr(data, "aggregation_temporality", 0) == 1,
                        attributes=attributes_of(point.attributes),
                        start_ns=point.start_time_unix_nano,
                        time_ns=point.time_unix_nano,
                        **common,
                    )
                )
            self.sent_points += points
            is_total = getattr(data, "is_monotonic", not metric.HasField("gauge"))
            is_paired = is_total and "mcp_otel.metrics.paired" in common["resource"]
            self.points += differences(points) if is_paired else points
