"""The client of fastmcp 3 and 4. Its requests are taken at the official session underneath."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry.trace import INVALID_SPAN, NoOpTracer, Span

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches, wrapping
from mcp_otel.sdks.clients import sessions


def install() -> None:
    """Leave out fastmcp's client spans, which would repeat ours and quote a tool's error text."""
    patches.apply(patch_table.FASTMCP_CLIENT_SPANS, get_tracer=wrapping(_get_tracer))


def _get_tracer(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return _SpanlessTracer() if sessions.is_traced() else wrapped(*args, **kwargs)


class _SpanlessTracer(NoOpTracer):
    """A tracer that makes no span, and so leaves the open one current."""

    @contextmanager
    def start_as_current_span(self, *_: Any, **__: Any) -> Iterator[Span]:  # type: ignore[override]
        yield INVALID_SPAN
