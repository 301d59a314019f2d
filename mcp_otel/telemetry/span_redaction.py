"""Redact a span: the rules, and a tracer that applies them to an instrumentor's spans.

Our own tracer provider applies the rules to each span that ends (`export/traces.py`). An
application's provider does not, so an instrumentor that we switch on is given `RedactingTracer`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, Status, StatusCode, Tracer, TracerProvider

from mcp_otel.core.redact import errors, library_spans
from mcp_otel.core.redact.values import clean_attributes
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.providers import per_provider


class SpanRules(NamedTuple):
    """The functions that redact each part of a span. `name` also redacts an event's name."""

    name: Callable[[str], str]
    description: Callable[[str], str]
    attributes: Callable[[Mapping[str, Any]], dict[str, Any]]

    def status(self, status: Status) -> Status:
        """Return the status with its description redacted."""
        if not status.description:
            return status
        return Status(status.status_code, self.description(status.description) or None)

    def event(self, name: str, attributes: Any) -> tuple[str, dict[str, Any]]:
        """Return an event's name and attributes, redacted."""
        return self.name(name), self.attributes(attributes or {})


DEFAULT_RULES = SpanRules(library_spans.span_text, library_spans.span_text, clean_attributes)
LIBRARY_RULES = SpanRules(
    library_spans.library_text, library_spans.library_text, library_spans.library_attributes
)


def rules_for(scope: str) -> SpanRules:
    """Return the rules for the spans of an instrumentation scope."""
    return LIBRARY_RULES if library_spans.may_hold_arguments(scope) else DEFAULT_RULES


class RedactingSpan:
    """A mixin that redacts by `rules` what is written to a span, and passes it to `__wrapped__`."""

    __wrapped__: Any
    rules: SpanRules
    is_recording: Callable[..., bool]

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    @guarded
    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if self.is_recording():
            self._write_attributes(attributes)

    @guarded
    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        if self.is_recording():
            self.__wrapped__.add_event(*self.rules.event(name, attributes), timestamp)

    @guarded
    def update_name(self, name: str) -> None:
        self.__wrapped__.update_name(self.rules.name(name))

    @guarded
    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        if self.is_recording():
            given = status if isinstance(status, Status) else Status(status, description)
            self.__wrapped__.set_status(self.rules.status(given))

    @guarded
    def record_exception(self, exception: BaseException, *_: Any, **__: Any) -> None:
        self.add_event("exception", errors.describe(exception))

    def _write_attributes(self, attributes: Mapping[str, Any]) -> None:
        """Redact the attributes and set them on the wrapped span."""
        raise NotImplementedError


class SpanRequest(NamedTuple):
    """The span that an instrumentor asks for. `start` takes the redacted name and attributes."""

    scope: str
    name: str
    kind: SpanKind
    attributes: Mapping[str, Any]
    parent: Span
    start: Callable[[str, Mapping[str, Any]], Span]


class RedactingTracer(Tracer):
    """Lets `make_span` decide whether each span of the tracer `source()` starts, and wrap it."""

    def __init__(
        self, source: Callable[[], Tracer], make_span: Callable[[SpanRequest], Any], scope: str = ""
    ) -> None:
        self._source, self._make_span, self._scope = source, make_span, scope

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
        def start(name: str, attributes: Any) -> Span:
            return self._source().start_span(name, context, kind, attributes, *args, **kwargs)

        parent = trace.get_current_span(context)
        request = SpanRequest(self._scope, name, kind, attributes or {}, parent, start)
        return self._make_span(request)


class RedactingTracerProvider(TracerProvider):
    """Gives out tracers that use whichever provider is in force when each span starts."""

    def __init__(self, make_span: Callable[[SpanRequest], Any]) -> None:
        self._make_span = make_span

    def get_tracer(self, *args: Any, **kwargs: Any) -> Tracer:
        scope = args[0] if args else kwargs["instrumenting_module_name"]
        tracer_of = per_provider(lambda provider: provider.get_tracer(*args, **kwargs))
        return RedactingTracer(lambda: tracer_of(spans.provider()), self._make_span, scope)
