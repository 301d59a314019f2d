"""A log record, as every output takes it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from opentelemetry.trace import SpanContext


class Record(NamedTuple):
    """A record that is normalised and redacted. `attributes` has all but these other four."""

    time_ns: int
    level: str
    event: Any
    attributes: dict[str, Any]
    span: SpanContext | None = None
