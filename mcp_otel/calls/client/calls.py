"""The telemetry of one request that this process sends, from sending it to its response."""

from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter
from typing import Any, TypeVar

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, NonRecordingSpan, Span, SpanKind

from mcp_otel.calls.call import current
from mcp_otel.calls.client import endings
from mcp_otel.calls.client.contexts import has_span, under, within
from mcp_otel.calls.client.peers import Peer, code_label, method_label
from mcp_otel.calls.client.rounds import Waiting
from mcp_otel.calls.server.catalog import KINDS
from mcp_otel.calls.server.endings import OK, Ending
from mcp_otel.calls.server.tasks import id_in
from mcp_otel.core import names
from mcp_otel.core.protocol import LISTEN, Json
from mcp_otel.core.redact.errors import without_uri
from mcp_otel.core.redact.values import clean_name, content
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry import metrics, spans
from mcp_otel.telemetry.export.setup import Export

T = TypeVar("T")

_CALL = context.create_key("mcp_otel.call")


class _Open(ProcessState):
    """The requests that have no response yet."""

    stage = Stage.OUTGOING_CALLS

    def __init__(self) -> None:
        self.calls: dict[Call, bool] = {}

    def finish(self) -> None:
        for call in list(self.calls):
            call.end(SystemExit())

    def forked(self) -> None:
        self.calls.clear()


class Call:
    """Each step is under the guard, so that a fault in one costs no request."""

    def __init__(self, peer: Peer, method: str, params: Json) -> None:
        self.peer, self.method = peer, method
        self.span: Span = INVALID_SPAN
        self.has_sdk_span = False
        """For an adapter to set once this call's span has stood in for the SDK's."""
        self.id: str | None = None
        self._params, self._kind = params, KINDS.get(method)
        self._name = clean_name(params.get("name")) if self._kind else None
        self._result: Json = {}
        self._earlier: Waiting | None = None
        self._is_retry = "inputResponses" in params or "requestState" in params
        request = current.get()
        self._settings = request.server.settings if request else runtime.settings
        self._started_s = perf_counter()

    async def send(self, send: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]) -> T:
        """Run `send` once, with this call's span current. Its result or error passes through."""
        with within(self._begin()):
            try:
                result = await send()
            except BaseException as error:
                self.end(error)
                raise
            self._take(result, as_json)
            self.end(None)
            return result

    @guarded
    def note_id(self, request_id: object) -> None:
        """Take the JSON-RPC id, which the SDK chooses."""
        self.id = str(request_id)
        self.span.set_attribute(names.REQUEST_ID, clean_name(request_id))

    @guarded
    def end(self, error: BaseException | None) -> None:
        """Judge the request and record it. Only the first call does anything."""
        if not runtime.state(_Open).calls.pop(self, False):
            return
        spent_s = perf_counter() - self._started_s + (self._earlier.spent_s if self._earlier else 0)
        ending, last = self._judge(error), self.peer.describe()
        last[names.OUTCOME] = ending.outcome
        interim = self._interim(spent_s, last) if ending is OK else None
        if interim or self._is_retry:
            last[names.RESULT_TYPE] = interim or "complete"
        if self._is_retry or interim == "input_required":
            last[names.ROUND] = self._round()
        if ending.code is not None:
            last[names.STATUS_CODE] = last[names.RPC_STATUS] = str(ending.code)
        label = self._settle_name(ending, last)
        if ending.error_type:
            spans.fail(self.span, ending.error_type, None, ending.reason)
        elif self._kind == "tools" and self._settings.captures_content and not interim:
            answer = self._result.get("structuredContent") or self._result.get("content")
            last[names.TOOL_RESULT] = content(answer)
        self.span.set_attributes(last)
        self.span.end()
        if not interim:  # It says nothing of how the call will end.
            self._count(ending, label, spent_s)
        self._params = self._result = {}  # A task that was started in its context outlives it.

    @guarded
    def _begin(self) -> Context:
        runtime.state(Export).warm_up()
        self._earlier = self.peer.rounds.resume(self._params) if self._is_retry else None
        parent, method = self._parent(), method_label(self.method)
        if self.method in self._settings.untraced:
            self.span = NonRecordingSpan(trace.get_current_span(parent).get_span_context())
        else:
            name = f"{method} {self._name}" if self._name else method
            attributes = {names.METHOD: method, **self.peer.describe(), **self._describe_target()}
            self.span = spans.tracer().start_span(name, parent, SpanKind.CLIENT, attributes)
        runtime.state(_Open).calls[self] = True
        return context.set_value(_CALL, self, trace.set_span_in_context(self.span, parent))

    def _parent(self) -> Context:
        """The open span; else the call's first round; else a context that the caller passes on."""
        ambient, meta = context.get_current(), self._params.get("_meta")
        if has_span(ambient):
            return ambient
        if self._earlier:
            return under(self._earlier.first_span, ambient)
        return spans.propagated(meta, ambient)[0] if isinstance(meta, Mapping) else ambient

    def _describe_target(self) -> dict[str, Any]:
        if self._kind == "tools":
            target = {names.TOOL: self._name, names.OPERATION: "execute_tool"}
            if self._settings.captures_content:
                target[names.TOOL_ARGUMENTS] = content(self._params.get("arguments") or {})
            return target
        if self.method.startswith("resources/") and "uri" in self._params:
            return {names.RESOURCE_URI: self._shown_uri()}
        return {names.PROMPT: self._name} if self._name else {}

    def _shown_uri(self) -> str:
        return self.peer.resources.shown(self._params["uri"], self._settings.captures_content)

    @guarded
    def _take(self, result: T, as_json: Callable[[T], Json]) -> None:
        self._result = as_json(result)
        self.peer.learn(self.method, self._params, self._result)

    def _judge(self, error: BaseException | None) -> Ending:
        if error is not None:
            ending = endings.of_error(self.method, error)
            if ending.outcome == names.CRASHED and endings.is_broken_connection(error):
                self.peer.error_type = ending.error_type
            if ending.reason and "uri" in self._params:
                reason = without_uri(ending.reason, self._params["uri"], self._shown_uri())
                return ending._replace(reason=reason)
            return ending
        if self._kind != "tools":
            return OK
        shows_text = self._settings.capture_content != "false"
        return endings.of_result(
            self._result, is_unlisted=self._is_unlisted(), shows_text=shows_text
        )

    def _is_unlisted(self) -> bool:
        return not self.peer.has_listed(self._kind or "", self._name or "")

    def _round(self) -> int:
        return self._earlier.number + 1 if self._earlier else 1 + self._is_retry

    def _interim(self, spent_s: float, last: dict[str, Any]) -> str | None:
        """Return what the result is, if it is not the end of the call."""
        if self._result.get("resultType") == "input_required":
            first = self._earlier.first_span if self._earlier else self.span.get_span_context()
            self.peer.rounds.suspend(self._params, self._result, first, self._round(), spent_s)
            return "input_required"
        if self._kind and (task_id := id_in(self._result)):
            last[names.TASK_ID] = clean_name(task_id)
            return "task"
        return None

    def _settle_name(self, ending: Ending, last: dict[str, Any]) -> str | None:
        """Return the tool's or prompt's label. A name that was asked for in vain names nothing."""
        if not (self._kind and self._name):
            return None
        is_lacking = self.peer.lacks(self._kind, str(self._params.get("name")))
        is_refused = ending.outcome == names.REJECTED and self._is_unlisted()
        if ending is OK or not (is_lacking or is_refused):
            return self.peer.label_of(self._kind, self._name)
        self.span.update_name(self.method)
        last[names.TOOL if self._kind == "tools" else names.PROMPT] = names.OTHER
        last[names.UNSERVED_NAME] = self._name
        return names.OTHER

    def _count(self, ending: Ending, label: str | None, spent_s: float) -> None:
        tool, prompt = (label, None) if self._kind == "tools" else (None, label)
        code = None if ending.code is None else code_label(ending.code)
        labels = (
            *(self.peer.label, method_label(self.method), tool, prompt, tool and "execute_tool"),
            *(self.peer.protocol, self.peer.transport, code or ending.error_type, code, code),
            ending.outcome,
        )
        exemplar = trace.set_span_in_context(self.span, Context())
        metrics.observe(names.CLIENT_DURATION, labels, spent_s, exemplar)
        metrics.settle()


@guarded
def end_subscription(peer: Peer, request_id: object) -> None:
    """Take note that the server has sent `notifications/cancelled` for this id."""
    for call in list(runtime.state(_Open).calls):
        if (call.peer, call.method, call.id) == (peer, LISTEN, str(request_id)):
            call.end(None)


def being_sent() -> Call | None:
    """Return the call whose `send` is running."""
    call = context.get_value(_CALL)
    return call if isinstance(call, Call) else None
