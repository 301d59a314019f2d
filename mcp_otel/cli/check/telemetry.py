"""Check whether a server sends spans, by receiving them and forwarding them to the endpoint."""

from collections.abc import Mapping
from typing import Any

from google.protobuf.message import Message

from mcp_otel.cli.check.conversation import CheckOptions
from mcp_otel.cli.check.probe import probe
from mcp_otel.cli.check.report import CheckReport
from mcp_otel.cli.check.server import check_server
from mcp_otel.core.settings import Settings
from mcp_otel.core.text import counted
from mcp_otel.history.otlp.receiver import Receiver
from mcp_otel.telemetry.export.otlp.messages import REQUESTS
from mcp_otel.telemetry.export.targets import masked_url, target

_TRACES_PREFIX = "OTEL_EXPORTER_OTLP_TRACES_"
_MAX_KEPT_BYTES = 3 * 2**20  # gRPC receivers accept at most 4 MiB by default.


def check_server_and_spans(
    options: CheckOptions, settings: Settings, environ: Mapping[str, str], report: CheckReport
) -> None:
    """Check the server. If a tool is called over stdio, count its spans and pass them on."""
    would_export = target(
        "traces", {**environ, f"{_TRACES_PREFIX}ENDPOINT": "http://127.0.0.1"}
    ).exporters
    if options.url or options.tool is None or not settings.enabled or "otlp" not in would_export:
        if check_server(options, {}, report) and options.url:
            report.section("Telemetry")
            report.note("what a running server exports cannot be seen here; look in its backend")
        return

    counter = _SpanCounter()
    with Receiver("127.0.0.1", 0, counter.accept, lambda _: None) as receiver:
        was_called = check_server(options, _redirect_variables(receiver.endpoint, environ), report)
    traces = target("traces", environ)
    problem = None
    if counter.spans and "otlp" in traces.exporters:
        bodies = {"traces": counter.kept.SerializeToString()}
        problem = probe({"traces": traces}, environ, bodies)["traces"]
    if not was_called:
        return
    report.section("Telemetry")
    spans = counted(counter.spans, "span")
    if not counter.spans:
        report.note(
            "it sent no telemetry: no span came. Unless it exports elsewhere or samples, it is not "
            "instrumented. Start it with `mcp-otel run` (Python) or `mcp-otel proxy` (any)."
        )
    elif problem:
        report.fail(f"it sent {spans}, not accepted at {masked_url(traces.endpoint)}: {problem}")
    elif "otlp" in traces.exporters:
        report.ok(f"it sent {spans}, passed on to {masked_url(traces.endpoint)}")
    else:
        report.ok(f"it sent {spans} once this check gave it an endpoint")


class _SpanCounter:
    """Counts the spans that arrive, and keeps as many as one export can forward."""

    def __init__(self) -> None:
        self.spans = self._bytes = 0
        self.kept = REQUESTS["traces"]()

    def accept(self, request: Message) -> None:
        batches: Any = getattr(request, "resource_spans", None)
        if batches:
            self.spans += sum(len(scope.spans) for batch in batches for scope in batch.scope_spans)
            self._bytes += request.ByteSize()
            if self._bytes <= _MAX_KEPT_BYTES:
                self.kept.MergeFrom(request)


def _redirect_variables(endpoint: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that send a server's spans to `endpoint`, bypassing any HTTP proxy."""
    variables = {
        f"{_TRACES_PREFIX}ENDPOINT": f"{endpoint}/v1/traces",
        f"{_TRACES_PREFIX}PROTOCOL": "http/protobuf",
    }
    if any(name.lower() in ("http_proxy", "all_proxy") for name in environ):
        listed = environ.get("no_proxy") or environ.get("NO_PROXY")
        if listed != "*":
            direct = f"{listed},127.0.0.1" if listed else "127.0.0.1"
            variables |= {"no_proxy": direct, "NO_PROXY": direct}
    return variables
