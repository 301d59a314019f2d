"""Turn queued records into the SDK's log records, off the server's thread."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from opentelemetry.attributes import BoundedAttributes

from mcp_otel.core.record import Record
from mcp_otel.telemetry.export import variables
from mcp_otel.telemetry.export.pacing import Paced
from mcp_otel.telemetry.export.resource import SCOPE, resource
from mcp_otel.telemetry.records import context_of, log_record, spelling

_sdk = import_module(f"opentelemetry.sdk.{spelling()}")
_LIMITS = ("OTEL_ATTRIBUTE_", "OTEL_LOGRECORD_ATTRIBUTE_")


@cache
def _limits() -> Any:
    if not any(name.startswith(_LIMITS) for name in os.environ):
        return None
    with variables.valid_limits_only():
        return _sdk.LogRecordLimits()


def prepare(batch: list[Record]) -> tuple[list[Any], int]:
    """Build and count the SDK's records, without `Logger.emit`, which would check them again."""
    limits = _limits()
    process_resource, readable = resource(), Paced[Any]()
    span = context = None
    for record in Paced(batch):
        if context is None or record.span is not span:
            span, context = record.span, context_of(record.span)
        entry = log_record(record, context)
        if limits:
            entry.attributes = BoundedAttributes(
                getattr(limits, "max_log_record_attributes", limits.max_attributes),
                record.attributes,
                max_value_len=getattr(
                    limits, "max_log_record_attribute_length", limits.max_attribute_length
                ),
            )
        readable.append(_sdk.ReadableLogRecord(entry, process_resource, SCOPE))
    return readable, len(readable)
