"""A request's span, at a fraction of the SDK's cost for as long as it has only plain attributes.

Most request spans never get more than that. One that gets an event, a link, a status or any other
value becomes the SDK's own span at that moment, with the same ids, so the SDK's rules apply to it.
"""

import threading
from collections.abc import Callable, Mapping
from random import Random
from time import time_ns
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import Span, SpanContext, SpanKind, TraceFlags, Tracer

from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry.records import context_of

_KEY_TYPES, _VALUE_TYPES = frozenset({str}), frozenset({str, int, float, bool})
MAX_ATTRIBUTES = 100  # This is below the SDK's default limit.
_RANDOM_ID_FLAG = getattr(TraceFlags, "RANDOM_TRACE_ID", 0)
_SAMPLED_FLAGS = {flags: TraceFlags(TraceFlags.SAMPLED | flags) for flags in (0, _RANDOM_ID_FLAG)}

OnEnd = Callable[[str, SpanContext, SpanContext | None, dict[str, Any], int, int], None]
"""A function that takes a plain span's name, ids, parent, attributes, start and end."""


class RandomIds(IdGenerator, ProcessState):
    """Random ids that leave the `random` module alone, as the server may have seeded it."""

    def __init__(self) -> None:
        self._random_bits = Random().getrandbits
        self._preset = threading.local()

    def forked(self) -> None:
        self._random_bits = Random().getrandbits

    def preset(self, trace_id: int, span_id: int) -> None:
        """Give this thread's next span these ids. The trace id is 0 if that span has a parent."""
        self._preset.trace_id, self._preset.span_id = trace_id, span_id

    def generate_trace_id(self) -> int:
        return vars(self._preset).pop("trace_id", 0) or self._random_bits(128) or 1

    def generate_span_id(self) -> int:
        return vars(self._preset).pop("span_id", 0) or self._random_bits(64) or 1

    def is_trace_id_random(self) -> bool:
        return True


class PlainTracer:
    """Starts SERVER spans as a provider with the default sampler and limits would."""

    def __init__(self, tracer: Tracer, id_generator: RandomIds, on_end: OnEnd) -> None:
        self.sdk_tracer, self.id_generator, self.on_end = tracer, id_generator, on_end
        self.lock = threading.RLock()

    def start(self, name: str, context: Context, attributes: dict[str, Any], start_ns: int) -> Span:
        """Start a span. It does not copy `attributes`, and changes them later."""
        parent = trace.get_current_span(context).get_span_context() if context else None
        generator = self.id_generator
        if not (parent and parent.is_valid):
            parent, flags = None, _SAMPLED_FLAGS[_RANDOM_ID_FLAG]
            trace_id, span_id = generator.generate_trace_id(), generator.generate_span_id()
            ids = SpanContext(trace_id, span_id, False, flags)
        elif parent.trace_flags.sampled:
            flags = _SAMPLED_FLAGS[parent.trace_flags & _RANDOM_ID_FLAG]
            span_id = generator.generate_span_id()
            ids = SpanContext(parent.trace_id, span_id, False, flags, parent.trace_state)
        else:
            return self.sdk_tracer.start_span(name, context, SpanKind.SERVER)
        return _PlainSpan(self, name, ids, parent, attributes, start_ns)


class _PlainSpan(Span):
    _sdk_span: Any = None
    _has_ended = False

    def __init__(
        self,
        source: PlainTracer,
        name: str,
        ids: SpanContext,
        parent: SpanContext | None,
        attributes: dict[str, Any],
        start_ns: int,
    ) -> None:
        self._source, self._name, self._ids, self._parent = source, name, ids, parent
        self._attributes, self._start_ns = attributes, start_ns

    def get_span_context(self) -> SpanContext:
        return self._ids

    def is_recording(self) -> bool:
        return not self._has_ended

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        is_plain = (
            _VALUE_TYPES.issuperset(map(type, attributes.values()))
            and _KEY_TYPES.issuperset(map(type, attributes))
            and "" not in attributes
            and len(self._attributes) + len(attributes) <= MAX_ATTRIBUTES
        )
        with self._source.lock:
            if is_plain and not (self._sdk_span or self._has_ended):
                self._attributes.update(attributes)
                return
        self._to_sdk_span().set_attributes(attributes)

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def end(self, end_time: int | None = None) -> None:
        with self._source.lock:
            had_ended, self._has_ended = self._has_ended, True
        if self._sdk_span:
            self._sdk_span.end(end_time)
        elif not had_ended:
            times = self._start_ns, end_time or time_ns()
            self._source.on_end(self._name, self._ids, self._parent, self._attributes, *times)

    def update_name(self, name: str) -> None:
        self._to_sdk_span().update_name(name)

    def add_event(self, *args: Any, **kwargs: Any) -> None:
        self._to_sdk_span().add_event(*args, **kwargs)

    def add_link(self, *args: Any, **kwargs: Any) -> None:
        self._to_sdk_span().add_link(*args, **kwargs)

    def set_status(self, *args: Any, **kwargs: Any) -> None:
        self._to_sdk_span().set_status(*args, **kwargs)

    def record_exception(self, *args: Any, **kwargs: Any) -> None:
        self._to_sdk_span().record_exception(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """Read what only the SDK's span has, such as `name` and `attributes`."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._to_sdk_span(), name)

    def _to_sdk_span(self) -> Any:
        """Return the SDK's span, which is started now if need be, unless this one has ended."""
        source, parent = self._source, self._parent
        with source.lock:
            if not (self._sdk_span or self._has_ended):
                source.id_generator.preset(0 if parent else self._ids.trace_id, self._ids.span_id)
                self._sdk_span = source.sdk_tracer.start_span(
                    self._name,
                    context_of(parent),
                    SpanKind.SERVER,
                    self._attributes,
                    start_time=self._start_ns,
                )
            return self._sdk_span or trace.NonRecordingSpan(self._ids)
