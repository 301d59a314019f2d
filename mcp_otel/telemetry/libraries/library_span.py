"""The span that a library's instrumentor is given. It holds none of the request's arguments."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.trace import NonRecordingSpan, SpanKind, StatusCode
from wrapt import ObjectProxy

from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.span_redaction import LIBRARY_RULES, RedactingSpan, SpanRequest

_DATABASE_SYSTEM_KEYS = ("db.system", "db.system.name")


def make_span(request: SpanRequest) -> Any:
    """Start a redacting span, unless telemetry is off or the operation has a span already."""
    if not runtime.settings.enabled or _repeats_parent(request):
        return NonRecordingSpan(request.parent.get_span_context())
    name = LIBRARY_RULES.name(request.name)
    return _LibrarySpan(request.start(name, LIBRARY_RULES.attributes(request.attributes)))


def _repeats_parent(request: SpanRequest) -> bool:
    """Whether the application traces this operation too, by instrumenting one client object."""
    parent: Any = request.parent
    scope = getattr(getattr(parent, "instrumentation_scope", None), "name", None)
    if scope != request.scope or type(parent) is _LibrarySpan or not parent.is_recording():
        return False
    return request.kind is parent.kind is SpanKind.CLIENT and request.name == parent.name


class _LibrarySpan(RedactingSpan, ObjectProxy):  # type: ignore[type-arg]
    """A proxy, because instrumentors and their hooks read the SDK's own fields of a span."""

    rules = LIBRARY_RULES

    def __enter__(self) -> "_LibrarySpan":
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if error is not None:
            self.record_exception(error)
            self.set_status(StatusCode.ERROR, f"{type(error).__name__}: {error}")
        self.__wrapped__.end()

    def _write_attributes(self, attributes: Mapping[str, Any]) -> None:
        # The database system tells the redactor which dialect a statement is in.
        known = getattr(self.__wrapped__, "attributes", None) or {}
        system = {key: known[key] for key in _DATABASE_SYSTEM_KEYS if key in known}
        self.__wrapped__.set_attributes(self.rules.attributes({**system, **attributes}))
