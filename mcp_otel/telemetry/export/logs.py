"""Apply the standard limits on attributes to queued log records, off the server's thread."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

from opentelemetry.attributes import BoundedAttributes

from mcp_otel.core.record import Record
from mcp_otel.telemetry.records import spelling

_LIMITS = ("OTEL_ATTRIBUTE_", "OTEL_LOGRECORD_ATTRIBUTE_")


def limiter() -> Callable[[list[Record]], list[Record]]:
    """Return the function that limits a batch. It loads the logs SDK only if a limit is set."""
    if not any(name.startswith(_LIMITS) for name in os.environ):
        return lambda batch: batch
    limits = import_module(f"opentelemetry.sdk.{spelling()}").LogRecordLimits()
    count = getattr(limits, "max_log_record_attributes", limits.max_attributes)
    length = getattr(limits, "max_log_record_attribute_length", limits.max_attribute_length)

    def limit(record: Record) -> Record:
        bounded = BoundedAttributes(count, record.attributes, max_value_len=length)
        return record._replace(attributes=cast("dict[str, Any]", bounded))

    return lambda batch: list(map(limit, batch))
