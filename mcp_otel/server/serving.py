"""Serve one request under its span, with its log context, its bridge and its metrics.

Every adapter funnels into `serve`. The handler runs exactly once and outside the guard, and its
result or exception passes through untouched unless the operator's policy refuses it.
"""

from collections.abc import Awaitable, Callable
from contextvars import Token
from functools import cache
from time import perf_counter, time_ns
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from opentelemetry import context

from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS
from mcp_otel.core.limits import Labels
from mcp_otel.core.request import Json, Request, Server, current
from mcp_otel.export import setup, shutdown
from mcp_otel.logs import config, pipeline, stdlib
from mcp_otel.redact.values import clean_name, content
from mcp_otel.runtime import identity
from mcp_otel.runtime.diagnostics import guarded
from mcp_otel.runtime.pump import after_fork
from mcp_otel.server import bridge, deprecations
from mcp_otel.server.catalog import KINDS, LISTS, Catalog
from mcp_otel.telemetry import metrics, outcome, spans
from mcp_otel.telemetry.outcome import Outcome

T = TypeVar("T")

_HANDSHAKE = ("initialize", "server/discover")

_catalogs: WeakKeyDictionary[Server, Catalog] = WeakKeyDictionary()
_clients = Labels(8)
_in_flight: set["_Flight"] = set()


async def serve(
    request: Request, handler: Callable[[], Awaitable[T]], as_json: Callable[[T], Json]
) -> T:
    """Run `handler` for `request`. `as_json` shows its result as it will be on the wire."""
    flight = _Flight(request)
    try:
        try:
            if unknown := flight.unknown_name():
                flight.listing = await flight.catalog.look_up(request, *unknown)
        finally:
            flight.begin()
        try:
            result = await handler()
            flight.take_result(result, as_json)
        except Exception:
            await flight.finish_bridge()
            if request.refusal:
                raise request.refusal from None
            raise
        await flight.finish_bridge()
        if request.refusal:
            raise request.refusal
    except BaseException as error:
        flight.end(error)
        raise
    else:
        flight.end(None)
        return result
    finally:
        flight.leave()


def record_rejection(request: Request, error: Exception) -> None:
    """Account for a request that the SDK turned away before any handler could run."""
    flight = _Flight(request)
    flight.begin()
    flight.end(error)
    flight.leave()


@guarded
def prepare_idle(request: Request) -> None:
    """Make `request` stand for a connection between requests, where nothing goes to the client."""
    _identify(request)
    request.log_fields = {names.SERVER: request.server.label}
    request.listener, request.done = bridge.Closed(request, "after_response"), True


def _identify(request: Request) -> None:
    if not request.server.label:
        identity.label(request.server)
    client = names.UNKNOWN
    if request.client_name:
        request.client_name = clean_name(request.client_name)
        client = _clients.admit(request.client_name)
    request.peer = request.server.label, client, request.protocol


class _Flight:
    """The telemetry of one request, from its arrival to its response."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.catalog = _catalogs.get(request.server) or _catalogs.setdefault(
            request.server, Catalog()
        )
        self.listing: Any = None
        self._kind = KINDS.get(request.method)
        self._asked_for = request.params.get("name") if self._kind else None
        self._start_ns, self._started_s = time_ns(), perf_counter()
        self._context: context.Context | None = None
        self._tokens: tuple[Token[Request | None], Any] | None = None
        self._bridge: bridge.Closed | None = None
        self._result: Json = {}
        self._round: Any = None

    @guarded
    def unknown_name(self) -> tuple[str, str] | None:
        kind, name = self._kind, self._asked_for
        if kind and type(name) is str and not self.catalog.knows(self.request.server, kind, name):
            return kind, name
        return None

    @guarded
    def begin(self) -> None:
        request = self.request
        _identify(request)
        if not request.is_served_method:
            self._asked_for, request.method = request.method, names.OTHER
        if request.method not in _HANDSHAKE:
            _warm_up()
        request.log_fields = {names.SERVER: request.server.label, names.METHOD: request.method}
        if request.id is not None:
            request.log_fields[names.REQUEST_ID] = clean_name(request.id)
        self._name_target()
        request.listener = self._bridge = bridge.open_for(request)
        self._context = spans.start(request, self._start_ns) or context.get_current()
        self._tokens = current.set(request), context.attach(self._context)
        _in_flight.add(self)
        if "inputResponses" in request.params or "requestState" in request.params:
            self._round = _rounds().resume(request)

    def _name_target(self) -> None:
        request, name = self.request, self._asked_for
        if self._kind:
            served = type(name) is str and name in self.catalog.names[self._kind]
            label = clean_name(name) if served else names.OTHER
            if self._kind == "tools":
                request.tool = request.log_fields[names.TOOL] = label
            else:
                request.prompt = label

    @guarded
    def take_result(self, result: T, as_json: Callable[[T], Json]) -> None:
        request = self.request
        self._result = shown = as_json(result)
        if kind := LISTS.get(request.method):
            self.catalog.learn(kind, shown)
        elif request.method == "logging/setLevel":
            bridge.note_set_level(request)
        elif shown.get("resultType") == "input_required":
            self._round = _rounds().suspend(request, shown, self._round, self._elapsed_s())

    async def finish_bridge(self) -> None:
        if self._bridge:
            await self._bridge.finish()

    @guarded
    def end(self, error: BaseException | None) -> None:
        request = self.request
        if self not in _in_flight:
            return
        _in_flight.discard(self)
        try:
            if self._bridge:
                self._bridge.close()
            ended = (
                outcome.of_error(request, error)
                if error
                else outcome.of_result(request, self._result)
            )
            self._log(ended)
            if feature := deprecations.SENT_BY_CLIENT.get(request.method):
                deprecations.count(request, feature)
            if ended.code == outcome.MISSING_CAPABILITY and error:
                _rounds().note_missing_capability(request, error)
        finally:
            request.done = True
        elapsed_s = self._elapsed_s()
        if self.listing and not self.listing.done():
            self.listing.add_done_callback(lambda _: self._record(ended, elapsed_s))
        else:
            self._record(ended, elapsed_s)

    def leave(self) -> None:
        """Restore the context, and let go of all that a task which outlives us does not need."""
        if self._tokens:
            context.detach(self._tokens[1])
            current.reset(self._tokens[0])
        request = self.request
        request.done, request.params = True, {}
        request.send = request.list_page = request.caught = request.refusal = None

    def _elapsed_s(self) -> float:
        return perf_counter() - self._started_s

    def _log(self, ended: Outcome) -> None:
        request, threshold = self.request, config.threshold
        if failure := ended.error or ended.rejection:
            stdlib.reported.set(failure)
        for write in request.held:
            write()
        request.held.clear()
        if ended.error and threshold <= LEVELS["error"]:
            pipeline.log("error", "request failed", names.SCOPE, {}, request, ended.error)
        elif ended.rejection:
            # Hosts probe for methods as a matter of course.
            level = "debug" if ended.code == outcome.METHOD_NOT_FOUND else "info"
            if threshold <= LEVELS[level]:
                why = {"reason": clean_name(ended.rejection)}
                pipeline.log(level, "request rejected", names.SCOPE, why, request)

    @guarded
    def _record(self, ended: Outcome, elapsed_s: float) -> None:
        request, span, result = self.request, self.request.span, self._result
        if self.listing:  # The name was not known yet when the span began.
            self._name_target()
            span.update_name(spans.name_of(request))
            span.set_attribute(
                names.TOOL if request.tool else names.PROMPT, request.tool or request.prompt or ""
            )
        if names.OTHER in (request.method, request.tool, request.prompt):
            span.set_attribute(names.UNSERVED_NAME, clean_name(self._asked_for))
        code = None if ended.code is None else str(ended.code)
        if code:
            span.set_attribute(names.STATUS_CODE, code)
        is_interim = ended is outcome.SUCCESS and result.get("resultType") == "input_required"
        if ended.error_type:
            spans.fail(span, ended.error_type, ended.error)
        elif request.tool and request.server.settings.captures_content and not (code or is_interim):
            answer = result.get("structuredContent") or result.get("content")
            span.set_attribute(names.TOOL_RESULT, content(answer))
        if self._round:
            span.set_attribute(names.ROUND, self._round.number)
            span.set_attribute(names.RESULT_TYPE, "input_required" if is_interim else "complete")
        span.end(self._start_ns + int(elapsed_s * 1e9))

        if not is_interim:  # A call of several rounds counts once, when it has finished.
            source = (request.server.label, request.method, request.tool)
            labels = (
                *source,
                request.prompt,
                request.tool and "execute_tool",
                request.protocol,
                request.transport,
                ended.error_type,
                code,
                None,
                None,
                None,
            )
            earlier_s = self._round.earlier_s if self._round else 0
            metrics.observe(names.OPERATION_DURATION, labels, earlier_s + elapsed_s, self._context)
            if request.logged_error and ended is outcome.SUCCESS:
                metrics.count(names.HANDLED_FAILURES, source)
        metrics.settle()


@cache
def _warm_up() -> None:
    setup.start_measuring()
    shutdown.watch_signals()


def _rounds() -> Any:
    from mcp_otel.server import rounds

    return rounds


def _cancel_all() -> None:
    """A tool that hangs until the host kills the server is the one whose span matters most."""
    for flight in list(_in_flight):
        flight.listing = None
        flight.end(SystemExit())


def _forget_parent() -> None:
    for flight in _in_flight:
        flight.request.listener, flight.request.done = None, True
    _in_flight.clear()


shutdown.last_words.append(_cancel_all)
after_fork(_forget_parent)
