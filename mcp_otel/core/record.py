"""The log record that every output receives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from opentelemetry.trace import SpanContext


class Record(NamedTuple):
    """A normalised, redacted log record. `attributes` holds every field that has no slot here."""

    time_ns: int
    level: str
    event: Any
    attributes: dict[str, Any]
    span: SpanContext | None = None
