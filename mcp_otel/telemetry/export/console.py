"""The SDK's console exporters, for `OTEL_*_EXPORTER=console`. They write to stderr."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from mcp_otel.telemetry.export.resource import SCOPE, resource
from mcp_otel.telemetry.records import context_of, log_record, spelling


def exporter_for(signal: str) -> Callable[[Any], object]:
    """Return the function that prints a batch of `traces`, `logs` or `metrics`."""
    package, name = {
        "traces": ("trace", "ConsoleSpanExporter"),
        "logs": (spelling(), "ConsoleLogRecordExporter"),
        "metrics": ("metrics", "ConsoleMetricExporter"),
    }[signal]
    sdk = import_module(f"opentelemetry.sdk.{package}")
    export = getattr(import_module(f"{sdk.__name__}.export"), name)(out=sys.stderr).export

    def print_batch(batch: Any) -> object:
        if signal == "traces":
            batch = [sdk.ReadableSpan(**span._asdict()) for span in batch]
        elif signal == "logs":
            entries = (log_record(record, context_of(record.span)) for record in batch)
            batch = [sdk.ReadableLogRecord(entry, resource(), SCOPE) for entry in entries]
        return export(batch)

    return print_batch
