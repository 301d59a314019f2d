"""The tracer that a library's instrumentor is given. It redacts, whoever owns the provider."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, Span, SpanKind, Status, Tracer, TracerProvider
from wrapt import ObjectProxy

from mcp_otel.core.redact import errors
from mcp_otel.core.redact.library_spans import library_attributes, library_text
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.providers import per_provider

_SYSTEM = ("db.system", "db.system.name")


class RedactingProvider(TracerProvider):
    """Traces with whichever provider is in force at the time of each span."""

    def get_tracer(self, name: str, *scope: Any, **more: Any) -> Tracer:  # type: ignore[override]
        return _Tracer(name, per_provider(lambda found: found.get_tracer(name, *scope, **more)))


class _Tracer(Tracer):
    def __init__(self, scope: str, tracer_of: Any) -> None:
        self._scope, self._tracer_of = scope, tracer_of

    def start_span(self, *args: Any, **kwargs: Any) -> Span:
        return self._start(*args, **kwargs) or trace.INVALID_SPAN

    @contextmanager
    def start_as_current_span(  # type: ignore[override]
        self, *args: Any, end_on_exit: bool = True, **kwargs: Any
    ) -> Iterator[Span]:
        on_error = [
            kwargs.get(key, True) for key in ("record_exception", "set_status_on_exception")
        ]
        with trace.use_span(self.start_span(*args, **kwargs), end_on_exit, *on_error) as span:
            yield span

    @guarded
    def _start(
        self,
        name: str,
        context: Context | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
        attributes: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        parent = trace.get_current_span(context)
        if not runtime.settings.enabled or self._is_repeated(parent, name, kind):
            return NonRecordingSpan(parent.get_span_context())
        attributes, tracer = library_attributes(attributes or {}), self._tracer_of(spans.provider())
        return _Span(
            tracer.start_span(library_text(name), context, kind, attributes, *args, **kwargs)
        )

    def _is_repeated(self, parent: Any, name: str, kind: SpanKind) -> bool:
        """The application may have put the same instrumentor on one client object."""
        scope = getattr(getattr(parent, "instrumentation_scope", None), "name", None)
        is_theirs = scope == self._scope and type(parent) is not _Span and parent.is_recording()
        return is_theirs and kind is parent.kind is SpanKind.CLIENT and name == parent.name


class _Span(ObjectProxy):  # type: ignore[type-arg]
    """Stands in front of the real span."""

    def __enter__(self) -> "_Span":
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if error is not None:
            self.record_exception(error)
            self.set_status(trace.StatusCode.ERROR, f"{type(error).__name__}: {error}")
        self.__wrapped__.end()

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    @guarded
    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        known = getattr(self.__wrapped__, "attributes", None) or {}
        dialect = {key: known[key] for key in _SYSTEM if key in known}
        self.__wrapped__.set_attributes(library_attributes({**dialect, **attributes}))

    @guarded
    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        self.__wrapped__.add_event(
            library_text(name), library_attributes(attributes or {}), timestamp
        )

    @guarded
    def update_name(self, name: str) -> None:
        self.__wrapped__.update_name(library_text(name))

    @guarded
    def set_status(self, status: Any, description: str | None = None) -> None:
        given = status if isinstance(status, Status) else Status(status, description)
        why = given.description and library_text(given.description)
        self.__wrapped__.set_status(Status(given.status_code, why))

    @guarded
    def record_exception(self, exception: BaseException, *_: Any, **__: Any) -> None:
        self.add_event("exception", errors.describe(exception))
