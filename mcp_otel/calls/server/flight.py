"""The telemetry of one request, from its arrival to its response."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import perf_counter, time_ns
from typing import Any, TypeVar

from opentelemetry import context

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.server import (
    bridge,
    callers,
    catalog,
    closing,
    deprecations,
    endings,
    opt_in,
    request_span,
    sessions,
    tasks,
)
from mcp_otel.calls.server.endings import Ending
from mcp_otel.core import names, protocol
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.streams.stderr import stderr
from mcp_otel.telemetry import in_flight, metrics
from mcp_otel.telemetry.export.setup import Export
from mcp_otel.telemetry.sizes import json_bytes, result_size

T = TypeVar("T")

_RESULT_WAIT_S = 2


class Flight:
    """Each step is under the guard, so that a fault in one costs no request."""

    def __init__(self, request: Call, *, is_turned_away: bool = False) -> None:
        self.request, self.catalog = request, catalog.of(request.server)
        self.facts: dict[str, Any] = {}
        """What the span and the closing record both say."""
        self.earlier_s = 0.0
        """The server's time on this call before this request, in rounds or in a queue."""
        self._is_turned_away = is_turned_away
        self._kind = catalog.KINDS.get(request.method)
        self._asked_for = request.message.params.get("name") if self._kind else None
        self._start_ns = time_ns() - int(self._elapsed_s() * 1e9)
        self._context: context.Context | None = None
        self._outer: tuple[Call | None, context.Context] | None = None
        self._bridge: bridge.Withholder | bridge.Sender | None = None
        self._result: Json | None = None
        self._round: Any = None
        self._interim: str | None = None
        """What the result is, if it is not the end of the call: `input_required` or `task`."""
        self.refused_tasks: list[str] = []

    @guarded
    def unknown_kind(self) -> str | None:
        """Return `tools` or `prompts`, if the request asks for one that is not known yet."""
        kind, name = self._kind, self._asked_for
        if kind and type(name) is str and not self.catalog.knows(self.request.server, kind, name):
            return kind
        return None

    @guarded
    def begin(self) -> None:
        """Name the request, start its span, and make both current."""
        request, arrival = self.request, self.request.message
        callers.identify(request)
        if not arrival.is_served_method:
            self._asked_for, request.method = request.method, names.OTHER
        _prepare_process()
        request.log_fields[names.METHOD] = request.method
        if arrival.id is not None:
            request.log_fields[names.REQUEST_ID] = clean_name(arrival.id)
        self._name_target()
        is_retry = "inputResponses" in arrival.params or "requestState" in arrival.params
        if request.task:
            self._take_over(request.task)
        else:
            self._measure_request(is_retry)
        request.listener = self._bridge = bridge.open_for(request)
        started = request_span.start(request, self._start_ns, self.facts)
        self._outer = current.get(), context.get_current()
        self._context = self._outer[1] if started is None else started
        current.set(request)
        context.attach(self._context)
        request.served_in = self._context, request.span.get_span_context()
        in_flight.add(request, lambda: self.end(SystemExit()))
        if is_retry and not self._is_turned_away:
            self._round = _rounds().resume(request)
            self.earlier_s = self._round.earlier_s

    @guarded
    def take_result(self, result: T, as_json: Callable[[T], Json]) -> None:
        """Learn what a result says, before it is sent."""
        request = self.request
        self._result = shown = as_json(result)
        is_round = shown.get("resultType") == "input_required" and not request.task
        is_round = is_round and not request.method.startswith("tasks/")
        if is_round:
            self._interim = "input_required"
            self._round = _rounds().suspend(request, shown, self._round, self._elapsed_s())
        if not (request.task or tasks.MAY_ASK.isdisjoint(shown)):
            rest = {**shown, "inputRequests": None} if is_round else shown
            refusal, self.refused_tasks = screen(request, rest)
            request.refusal = request.refusal or refusal
            if refusal:
                return
        if request.confirm_name and request.server.fails_unknown_names and not shown.get("isError"):
            request.confirm_name()
        if kind := catalog.LISTS.get(request.method):
            listed = self.catalog.learn(kind, shown)
            for name in listed if kind == "tools" else ():
                metrics.count(names.LISTED_TOOLS, (request.server.label, clean_name(name)))
        elif request.method == "initialize":
            sessions.open_with(request)
        elif request.method == "logging/setLevel":
            opt_in.note_set_level(request)
        elif request.method in tasks.POLLS:
            polled = request.message.params.get("taskId")
            if ended := tasks.end_shown(request.server, polled, shown, request.method):
                _record_task(*ended)
        elif not (request.task or is_round) and (task_id := tasks.id_in(shown)):
            self._hand_over(task_id, shown)

    async def finish_bridge(self) -> None:
        """Send the log messages that are still queued, as the response follows."""
        if self._bridge:
            await self._bridge.finish()

    @guarded
    def end(self, error: BaseException | None) -> None:
        """Judge the request and record it. Only the first call does anything."""
        request = self.request
        if not in_flight.remove(request):
            return
        try:
            if self._bridge:
                self._bridge.close()
            if feature := deprecations.SENT_BY_CLIENT.get(request.method):
                deprecations.count(request, feature)
            elapsed_s, ending = self._elapsed_s(), self._judge(error)
            if request.held or ending.handled:
                closing.release_sdk_reports(request, ending)
            if ending.code == protocol.MISSING_CAPABILITY and error:
                _rounds().note_missing_capability(request, error)
        finally:
            request.done = True
        may_be_served = request.confirm_name and isinstance(error, Exception | None)
        kind = self._kind if may_be_served and not self._is_turned_away else None
        if kind and (listing := self.catalog.list_later(request.message, kind)):
            listing.add_done_callback(lambda _: self._record_once_listed(ending, elapsed_s))
        else:
            self._record(ending, elapsed_s)

    def leave(self) -> None:
        """Restore the context, and let go of all that a task which outlives us does not need."""
        # Not by tokens: Python 3.11 can crash if a finalizer reads a variable as it is unset.
        if self._outer:
            current.set(self._outer[0])
            context.attach(self._outer[1])
        request, arrival = self.request, self.request.message
        arrival.params, arrival.send, arrival.list_page, arrival.ambient = {}, None, None, None
        if not request.handed_to:  # A task's notifications may be sent in this request's name.
            arrival.cancel_task = None
        request.caught = request.client_error = request.refusal = request.confirm_name = None
        request.variables = request.unwound_variables = request.served_in = None
        request.done = True

    def _elapsed_s(self) -> float:
        return perf_counter() - self.request.started_s

    def _name_target(self) -> None:
        request, kind, name = self.request, self._kind, self._asked_for
        if not kind:
            return
        is_served = type(name) is str and name in self.catalog.names[kind]
        label = clean_name(name) if is_served else names.OTHER
        is_sure = kind in self.catalog.listed or request.server.fails_unknown_names
        request.is_unserved = is_sure and not is_served
        request.confirm_name = None if is_served or type(name) is not str else self._confirm_name
        if kind == "tools":
            request.tool = request.log_fields[names.TOOL] = label
        else:
            request.prompt = label

    @guarded
    def _confirm_name(self) -> None:
        if self._kind:
            self.catalog.add(self._kind, str(self._asked_for))
            self._rename()

    def _rename(self) -> None:
        request = self.request
        self._name_target()
        request.span.update_name(request_span.name_of(request))
        key = names.TOOL if request.tool else names.PROMPT
        request.span.set_attribute(key, request.tool or request.prompt or "")

    def _measure_request(self, is_retry: bool) -> None:
        request, arrival = self.request, self.request.message
        self.facts[names.REQUEST_BYTES] = len(json_bytes(arrival.params))
        if arrival.client_version:
            self.facts[names.CLIENT_VERSION] = clean_name(arrival.client_version)
        if request.tool and not is_retry and (repeats := callers.calls_in_a_row(request)) > 1:
            self.facts[names.REPEATS] = repeats

    def _hand_over(self, task_id: str, handle: Json) -> None:
        task, self._interim = tasks.begin(self.request), "task"
        task.facts |= self.facts
        self.facts[names.TASK_ID] = clean_name(task_id)
        self.request.span.set_attribute(names.TASK_ID, self.facts[names.TASK_ID])
        tasks.remember(task, task_id)
        if not task.is_served:
            task.on_exit = partial(_record_task, task, SystemExit())
        if state := tasks.early_end(task) or (handle.keys() & {"result", "error"} and handle):
            take_task_notification(self.request.server, state)

    def _take_over(self, task: tasks.Task) -> None:
        request = self.request
        if self._kind and task.is_served:
            self.catalog.add(self._kind, str(self._asked_for))
            self._name_target()
        if task.paused_s:
            task.waited_s, task.paused_s = task.waited_s + request.started_s - task.paused_s, None
        self.earlier_s = max(0, request.started_s - task.started_s - task.waited_s)
        if not task.is_served:  # It has ended by now, and its span is to show when it ran.
            self._start_ns -= int((request.started_s - task.started_s) * 1e9)

    def _judge(self, error: BaseException | None) -> Ending:
        if error is None:
            return endings.of_result(self.request, self._result or {})
        self._result = None
        ending = endings.of_error(self.request, error)
        if self._is_turned_away:
            return ending._replace(outcome=names.REJECTED, error=None, level=None)
        return ending

    @guarded
    def _record_once_listed(self, ending: Ending, elapsed_s: float) -> None:
        self._rename()
        self._record(ending, elapsed_s)

    @guarded
    def _record(self, ending: Ending, elapsed_s: float) -> None:
        request, result = self.request, self._result
        interim = self._interim if ending is endings.OK else None
        last: dict[str, Any] = {names.OUTCOME: ending.outcome}
        if task := request.task:
            interim = "task" if request.will_rerun else None
            last |= task.facts | ({names.TASK_ID: clean_name(task.id)} if task.id else {})
            if not interim:
                tasks.forget(task)
        is_interim = interim is not None
        if result is not None and result is not protocol.UNREAD:
            last[names.RESULT_BYTES] = result_size(result)
        if names.OTHER in (request.method, request.tool, request.prompt):
            last[names.UNSERVED_NAME] = clean_name(self._asked_for)
        if self._round:
            last[names.ROUND] = self._round.number
        if self._round or task or interim:
            last[names.RESULT_TYPE] = interim or "complete"
        if ending.code is not None:
            last[names.STATUS_CODE] = last[names.RPC_STATUS] = str(ending.code)
        waited_s = request.waited_s
        if request.waiting_for_people:
            waited_s += request.started_s + elapsed_s - request.waiting_since_s
        duration_s = self.earlier_s + max(0, elapsed_s - waited_s)

        if ending is not endings.OK or request.server.settings.request_log == "all":
            closing.write(request, ending, self.facts | last, duration_s)
        is_polled = task and not task.is_served
        end_ns = self._start_ns + int((duration_s if is_polled else elapsed_s) * 1e9)
        request_span.end(request, ending, last, None if is_interim else result, end_ns)
        if not is_interim:  # A call of several rounds, or with a task, counts once it has finished.
            closing.count(request, ending, self.facts, last, duration_s, self._context)
        metrics.settle()


def screen(
    request: Call, shown: Json, *, is_recorded: bool = True
) -> tuple[Exception | None, list[str]]:
    """As `task_questions.screen`, and a task that is refused ends as failed."""
    from mcp_otel.calls.server import task_questions

    refusal, refused_tasks = task_questions.screen(request, shown, is_recorded=is_recorded)
    for task in map(tasks.find, refused_tasks):
        if refusal and task and not (task.work and not task.work.done):
            _record_task(task, refusal, is_refused=True)
    return refusal, refused_tasks


async def cancel_tasks(request: Call, task_ids: list[str]) -> None:
    """Have the server cancel tasks that would wait for ever, as their question was refused."""
    for task_id in task_ids:
        if cancel := request.message.cancel_task:
            with suppress(Exception):  # The client gets the refusal, whatever the server says.
                await cancel(task_id)


@guarded
def take_task_notification(server: Server, state: Json) -> None:
    """Record a task's end, if that is what a notification tells of."""
    if any(request.method == "tools/call" for request in list(in_flight.requests())):
        tasks.keep_early_end(state)
    if not (ended := tasks.end_shown(server, state.get("taskId"), state)):
        return
    task, seen_s = ended[0], perf_counter()

    def record() -> None:
        if not task.has_ended:
            task.waited_s += perf_counter() - seen_s
            _record_task(*ended)

    # On 2025-11-25 only `tasks/result` tells whether the result is an error, so give it time.
    if state["status"] == "completed" and "result" not in state:
        with suppress(RuntimeError):  # There is no asyncio loop.
            asyncio.get_running_loop().call_later(_RESULT_WAIT_S, record)
            task.on_exit = record
            return
    record()


@guarded
def _record_task(task: tasks.Task, end: Json | BaseException, *, is_refused: bool = False) -> None:
    """Record a task whose work was not seen, from the result or error that it ended with."""
    tasks.forget(task)
    flight = Flight(task.request())
    flight.begin()
    if is_refused and isinstance(end, Exception):
        flight.request.refusal = end
    if isinstance(end, BaseException):
        flight.end(end)
    else:
        flight.take_result(end, dict)
        flight.end(None)
    flight.leave()


def _prepare_process() -> None:
    if not runtime.is_serving:
        runtime.begin_serving()
        runtime.state(Export).warm_up()
        metrics.settle_soon()
    if not in_flight.requests():
        stderr.follow()


def _rounds() -> Any:
    from mcp_otel.calls.server import rounds

    return rounds
