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

_TEXT, _PLAIN = frozenset({str}), frozenset({str, int, float, bool})
MAX_ATTRIBUTES = 100  # Below the SDK's default limit.
_RANDOM = getattr(TraceFlags, "RANDOM_TRACE_ID", 0)
_FLAGS = {flags: TraceFlags(TraceFlags.SAMPLED | flags) for flags in (0, _RANDOM)}

Finish = Callable[[str, SpanContext, SpanContext | None, dict[str, Any], int, int], None]
"""Takes a plain span's name, ids, parent, attributes, start and end."""


class Ids(IdGenerator, ProcessState):
    """Random ids that leave the `random` module alone, as the server may have seeded it."""

    def __init__(self) -> None:
        self.bits = Random().getrandbits
        self.given = threading.local()

    def forked(self) -> None:
        self.bits = Random().getrandbits

    def generate_trace_id(self) -> int:
        return vars(self.given).pop("trace_id", 0) or self.bits(128) or 1

    def generate_span_id(self) -> int:
        return vars(self.given).pop("span_id", 0) or self.bits(64) or 1

    def is_trace_id_random(self) -> bool:
        return True


class PlainSpans:
    """Starts SERVER spans as a provider with the default sampler and limits would."""

    def __init__(self, tracer: Tracer, ids: Ids, finish: Finish) -> None:
        self.tracer, self.ids, self.finish = tracer, ids, finish
        self.changing = threading.RLock()

    def start(self, name: str, around: Context, attributes: dict[str, Any], start_ns: int) -> Span:
        """Start a span, which keeps `attributes` and changes them."""
        parent = trace.get_current_span(around).get_span_context() if around else None
        new = self.ids
        if not (parent and parent.is_valid):
            parent, flags = None, _FLAGS[_RANDOM]
            ids = SpanContext(new.generate_trace_id(), new.generate_span_id(), False, flags)
        elif parent.trace_flags.sampled:
            flags, span_id = _FLAGS[parent.trace_flags & _RANDOM], new.generate_span_id()
            ids = SpanContext(parent.trace_id, span_id, False, flags, parent.trace_state)
        else:
            return self.tracer.start_span(name, around, SpanKind.SERVER)
        return _PlainSpan(self, name, ids, parent, attributes, start_ns)


class _PlainSpan(Span):
    _full: Any = None
    _has_ended = False

    def __init__(
        self,
        source: PlainSpans,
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
            _PLAIN.issuperset(map(type, attributes.values()))
            and _TEXT.issuperset(map(type, attributes))
            and "" not in attributes
            and len(self._attributes) + len(attributes) <= MAX_ATTRIBUTES
        )
        with self._source.changing:
            if is_plain and not (self._full or self._has_ended):
                self._attributes.update(attributes)
                return
        self._in_full().set_attributes(attributes)

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def end(self, end_time: int | None = None) -> None:
        with self._source.changing:
            had_ended, self._has_ended = self._has_ended, True
        if self._full:
            self._full.end(end_time)
        elif not had_ended:
            times = self._start_ns, end_time or time_ns()
            self._source.finish(self._name, self._ids, self._parent, self._attributes, *times)

    def update_name(self, name: str) -> None:
        self._in_full().update_name(name)

    def add_event(self, *args: Any, **kwargs: Any) -> None:
        self._in_full().add_event(*args, **kwargs)

    def add_link(self, *args: Any, **kwargs: Any) -> None:
        self._in_full().add_link(*args, **kwargs)

    def set_status(self, *args: Any, **kwargs: Any) -> None:
        self._in_full().set_status(*args, **kwargs)

    def record_exception(self, *args: Any, **kwargs: Any) -> None:
        self._in_full().record_exception(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """What only the SDK's span has, such as `name` and `attributes`."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._in_full(), name)

    def _in_full(self) -> Any:
        source, parent = self._source, self._parent
        with source.changing:
            if not (self._full or self._has_ended):
                around = trace.NonRecordingSpan(parent) if parent else trace.INVALID_SPAN
                source.ids.given.span_id = self._ids.span_id
                source.ids.given.trace_id = 0 if parent else self._ids.trace_id
                self._full = source.tracer.start_span(
                    self._name,
                    trace.set_span_in_context(around, Context()),
                    SpanKind.SERVER,
                    self._attributes,
                    start_time=self._start_ns,
                )
            return self._full or trace.NonRecordingSpan(self._ids)
