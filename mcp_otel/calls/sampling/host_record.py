"""The span, the counts and the audit record of a sampling request that a host's guard received.

The server records the same exchange, so the span and the metrics here use no `gen_ai.*` or
`mcp_otel.llm.*` name: a sum over those must count each exchange once.
"""

from contextlib import AbstractContextManager
from typing import Any

from opentelemetry import context, trace

from mcp_otel.calls.sampling.prompts import Summary, summarize_result
from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.process import identity
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics, spans
from mcp_otel.telemetry.logs import audit


class HostRecord:
    """The telemetry of one sampling request. Its span starts when the request arrives."""

    def __init__(self, server: str, asked: Summary, meta: Json) -> None:
        self._server, self._asked = clean_name(server), asked
        parent, links = spans.propagated(meta, context.get_current())
        self._span = spans.tracer().start_span(names.HOST_SPAN, parent, links=links)

    def current(self) -> AbstractContextManager[object]:
        """Make the span current."""
        return trace.use_span(self._span, record_exception=False, set_status_on_exception=False)

    def finish(
        self, outcome: str, answer: Json | None, edited: list[str], error: Exception | None
    ) -> None:
        """End the span, count the request and write its audit record."""
        answered = Summary({}, {})
        if answer is not None:
            answered = summarize_result(answer, [], runtime.settings.captures_content)
        model, flags = (
            answered.span.get(names.RESPONSE_MODEL),
            self._asked.audit.get(names.LLM_FLAGS),
        )
        shared: dict[str, Any] = {names.HOST_SERVER: self._server}
        if edited:
            shared[names.HOST_EDITED] = edited
        own = {names.HOST_OUTCOME: outcome, names.HOST_MODEL: model, names.HOST_FLAGS: flags}
        self._span.set_attributes(shared | {key: value for key, value in own.items() if value})
        if outcome != "answered":
            spans.fail(self._span, outcome, error)
        self._span.end()

        metrics.count(names.HOST_REQUESTS, (self._server, outcome))
        if flags:
            metrics.count(names.HOST_FLAGGED_PROMPTS, (self._server,))
        details = shared | self._asked.audit | answered.audit
        audit.write(outcome, model, identity.program_name(), details, None)
        metrics.settle()
