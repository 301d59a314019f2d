"""Send one request under its span, and record how it ended.

Each step is under the guard, so that a fault in one costs no request.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from opentelemetry import context
from opentelemetry.context import Context
from opentelemetry.trace import SpanContext

from mcp_otel.calls import conversation, record
from mcp_otel.calls.call import Call, current
from mcp_otel.calls.client import endings
from mcp_otel.calls.client.contexts import has_span, under, within
from mcp_otel.calls.client.peers import FirstRound, Peer, method_label
from mcp_otel.calls.ending import OK, Ending
from mcp_otel.calls.message import Message
from mcp_otel.calls.server.tasks import id_in
from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.core.protocol import LISTEN, Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry import spans
from mcp_otel.telemetry.export.setup import Export

T = TypeVar("T")

_BEING_SENT = context.create_key("mcp_otel.call")


class _Unanswered(ProcessState):
    """The requests that have no response yet."""

    stage = Stage.OUTGOING_CALLS

    def __init__(self) -> None:
        self.calls: dict[OutgoingCall, bool] = {}

    def finish(self) -> None:
        for call in list(self.calls):
            call.end(error=SystemExit())

    def forked(self) -> None:
        self.calls.clear()


class OutgoingCall(Call):
    """A call that this process makes. It has the settings of the request that is being served."""

    side = "client"
    _first_span: SpanContext | None = None
    _has_sdk_span = False

    def __init__(self, called: Peer, method: str, params: Json) -> None:
        outer, server = current.get(), Server(settings=runtime.current_settings)
        super().__init__(Message(server, method, params=params))
        self.called = called
        self._served_conversation = outer.log_fields.get(names.CONVERSATION) if outer else None

    async def send(self, send: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]) -> T:
        """Run `send` once, with this call's span current. Its result or error passes through."""
        with within(self._begin()):
            try:
                result = await send()
            except BaseException as error:
                self.end(error=error)
                raise
            self.end(self._take_result(result, as_json))
            return result

    @guarded
    def note_id(self, request_id: object) -> None:
        """Take the JSON-RPC id, which the SDK chooses."""
        self.amend(id=str(request_id))
        self.span.set_attribute(names.REQUEST_ID, clean_name(request_id))

    def replaces_sdk_span(self, method: str) -> bool:
        """Whether the span that the SDK is about to start is its first for this request."""
        is_first = method == self.message.method and not self._has_sdk_span
        self._has_sdk_span |= is_first
        return is_first

    @guarded
    def end(self, result: Json | None = None, error: BaseException | None = None) -> None:
        """Judge the request and record it, unless it has ended already."""
        if not runtime.state(_Unanswered).calls.pop(self, False):
            return
        self.stop_clock()
        called, name = self.called, self.tool or self.prompt
        is_listed = bool(self.kind and name and called.has_listed(self.kind, name))
        if error is None:
            ending = endings.of_result(self, result or {}, is_listed=is_listed)
        else:
            ending = endings.of_error(self, error, called.sdk_cause_of(error))
        if ending.cause is Cause.CONNECTION_LOST and ending.outcome == names.CRASHED:
            called.error_type = ending.error_type
        if result and ending is OK:
            self._note_interim(result)
        if self.kind and name:
            self._label_name(self.kind, name, ending, is_listed=is_listed)
        self.late_facts |= called.describe()
        self.server.label = called.label
        record.keep_arguments(self, ending)
        # The parameters are let go, as a task that was started in this context may outlive it.
        self.amend(protocol=called.protocol, transport=called.transport, params={})
        record.record(self, ending, result)

    @guarded
    def _begin(self) -> Context:
        runtime.state(Export).warm_up()
        params, called = self.params, self.called
        self.method = method_label(self.method)
        if self.kind == "tools":
            self.tool = clean_name(params.get("name"))
        elif self.kind:
            self.prompt = clean_name(params.get("name"))
        elif "uri" in params:
            captures = self.server.settings.captures_content
            self.resource = called.resources.shown(params["uri"], captures)
        if self.message.is_retry and (first := called.rounds.resume(self)):
            self._first_span = first.span
        attributes = {names.METHOD: self.method, **called.describe()}
        claimed, parent = conversation.pass_on(
            self.message.meta, self._parent(), self._served_conversation
        )
        if claimed:
            attributes[names.CONVERSATION] = claimed
        with_span = record.start_span(self, parent, attributes, [])
        runtime.state(_Unanswered).calls[self] = True
        return context.set_value(_BEING_SENT, self, with_span)

    def _parent(self) -> Context:
        """Choose the open span, else the call's first round, else a context in the `_meta`."""
        ambient, meta = context.get_current(), self.params.get("_meta")
        if has_span(ambient):
            return ambient
        if self._first_span:
            return under(self._first_span, ambient)
        return spans.propagated(meta, ambient)[0] if isinstance(meta, Mapping) else ambient

    @guarded
    def _take_result(self, result: T, as_json: Callable[[T], Json]) -> Json:
        shown = as_json(result)
        self.called.learn(self.message.method, self.params, shown)
        return shown

    def _note_interim(self, result: Json) -> None:
        if result.get("resultType") == "input_required":
            self.interim, self.round = "input_required", self.round or 1
            asked = result.get("inputRequests")
            keys = set(asked) if isinstance(asked, dict) else set()
            first = FirstRound(self._first_span or self.span.get_span_context(), keys)
            self.called.rounds.suspend(self, result, first)
        elif self.kind and (task_id := id_in(result)):
            self.interim, self.late_facts[names.TASK_ID] = "task", clean_name(task_id)

    def _label_name(self, kind: str, name: str, ending: Ending, *, is_listed: bool) -> None:
        """Make the tool's or prompt's name safe as a label. An unserved name becomes `_OTHER`."""
        is_lacking = self.called.lacks(kind, str(self.params.get("name")))
        is_refused = ending.outcome == names.REJECTED and not is_listed
        if ending is OK or not (is_lacking or is_refused):
            label = self.called.label_of(kind, name)
        else:
            label = self.late_facts[names.TOOL if self.tool else names.PROMPT] = names.OTHER
            self.late_facts[names.UNSERVED_NAME] = name
            self.span.update_name(self.method)
        self.tool, self.prompt = (label, None) if self.tool else (None, label)


@guarded
def end_subscription(called: Peer, request_id: object) -> None:
    """Take note that the server has sent `notifications/cancelled` for this id."""
    for call in list(runtime.state(_Unanswered).calls):
        if (call.called, call.method, call.message.id) == (called, LISTEN, str(request_id)):
            call.end()


def being_sent() -> OutgoingCall | None:
    """Return the call whose `send` is running."""
    call = context.get_value(_BEING_SENT)
    return call if isinstance(call, OutgoingCall) else None
