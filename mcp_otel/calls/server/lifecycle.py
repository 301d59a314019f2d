"""The steps of a served request: `begin`, `take_result`, `end` and `leave`.

Each step that can fail is under the guard, so that a fault in one costs no request. A task whose
work is not seen goes through the same steps at once, when its end becomes known.
"""

import asyncio
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

from opentelemetry import context

from mcp_otel.calls import name_lists
from mcp_otel.calls.call import Call, being_served, current
from mcp_otel.calls.ending import OK, Ending
from mcp_otel.calls.record import keep_arguments, record
from mcp_otel.calls.server import callers, endings, opt_in, request_span, sessions, tasks
from mcp_otel.calls.server.outgoing import bridge, deprecations
from mcp_otel.calls.server.stalls import stacks, watchdog
from mcp_otel.calls.server.tools import argument_mistakes, catalog, error_like_results, loops
from mcp_otel.core import names, protocol
from mcp_otel.core.held_lines import HeldLines
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import Server
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.streams.stderr import stderr
from mcp_otel.telemetry import in_flight, metrics
from mcp_otel.telemetry.export.setup import Export
from mcp_otel.telemetry.logs.capture import stdlib_records
from mcp_otel.telemetry.sizes import json_bytes

_RESULT_WAIT_S = 2


@guarded
def begin(call: Call) -> None:
    """Name the request, start its span, and make both current."""
    message = call.message
    callers.identify(call)
    if call.kind:
        call.asked_for = message.params.get("name")
    if not message.is_served_method:
        call.asked_for, call.method = call.method, names.OTHER
    prepare_process()
    call.log_fields[names.METHOD] = call.method
    if message.id is not None:
        call.log_fields[names.REQUEST_ID] = clean_name(message.id)
    catalog.label(call)
    is_retry = message.is_retry
    if call.task:
        _continue_task(call, call.task)
    else:
        _measure_request(call)
    if call.tool:
        loops.note_call(call, is_new=not (is_retry or call.task))
    if call.server.settings.debug_on_failure:
        _hold_lines(call)
    call.listener = bridge.open_for(call)
    with_span = request_span.start(call)
    call.outer = current.get(), context.get_current()
    inner = call.outer[1] if with_span is None else with_span
    current.set(call)
    context.attach(inner)
    call.served_in = inner, call.span.get_span_context()
    in_flight.add(call, lambda: end(call, error=SystemExit()))
    watchdog.watch(call)
    if is_retry and not call.is_rejected_early:
        _input_requests().resume(call)


@guarded
def take_result(call: Call, result: Json) -> list[str]:
    """Learn what a result says, before it is sent. Return the ids of the tasks that are refused."""
    is_round = result.get("resultType") == "input_required" and not call.task
    is_round = is_round and not call.method.startswith("tasks/")
    if is_round:
        call.interim, call.round = "input_required", call.round or 1
        _input_requests().suspend(call, result)
    if not (call.task or tasks.MAY_ASK.isdisjoint(result)):
        rest = {**result, "inputRequests": None} if is_round else result
        refusal, refused_tasks = screen(call, rest)
        if refusal:
            call.refusal = call.refusal or refusal
            return refused_tasks
    if call.confirm_name and call.server.fails_unknown_names and not result.get("isError"):
        call.confirm_name()
    if kind := name_lists.LISTS.get(call.method):
        listed = catalog.of(call.server).learn(kind, result)
        if kind == "tools" and kind in result:
            catalog.of(call.server).definitions.take_page(call, listed, result.get("nextCursor"))
    elif call.method in name_lists.RESOURCE_LISTS:
        catalog.of(call.server).resources.learn(call.method, result)
    elif call.method == "initialize":
        sessions.open_with(call)
    elif call.method == "logging/setLevel":
        opt_in.note_set_level(call)
    elif call.method in tasks.POLLS:
        if ended := tasks.end_shown(call.server, call.params.get("taskId"), result, call.method):
            _record_task(*ended)
    elif not (call.task or is_round) and (task_id := tasks.id_in(result)):
        _hand_to_task(call, task_id, result)
    return []


@guarded
def end(call: Call, result: Json | None = None, error: BaseException | None = None) -> None:
    """Judge the request and record it, unless it has ended already."""
    if not in_flight.remove(call):
        return
    try:
        if call.listener:
            call.listener.close()
        if feature := deprecations.SENT_BY_CLIENT.get(call.method):
            deprecations.count(call, feature)
        call.stop_clock()
        if error is None:
            ending = endings.of_result(call, result or {})
        else:
            ending = endings.of_error(call, error)
        if ending.outcome == names.CANCELLED:
            call.stack = stacks.of_cancelled(call, error)
        if ending.outcome != names.OK:
            _keep_evidence(call, ending)
        loops.note_answer(call, ending, result)
        if call.held or ending.handled:
            _release_sdk_reports(call, ending)
        if ending.code == protocol.MISSING_CAPABILITY and error:
            _input_requests().note_missing_capability(call, error)
    finally:
        call.done = True
    may_be_served = call.confirm_name and isinstance(error, Exception | None)
    kind = call.kind if may_be_served and not call.is_rejected_early else None
    if kind and (listing := catalog.of(call.server).list_later(call.message, kind)):
        listing.add_done_callback(lambda _: _record_once_listed(call, ending, result))
    elif call.finish:
        call.finish(call, ending, lambda explained: _record(call, explained, result))
    else:
        _record(call, ending, result)


def take_cancellation(call: Call, reason: object) -> None:
    """Note where a request is as the client cancels it, since a tool in a thread will run on."""
    call.note_cancellation(reason)
    call.stack = call.stack or stacks.of_request(call)


def leave(call: Call) -> None:
    """Restore the context, and let go of all that a task which outlives the call does not need."""
    # Tokens are not used: Python 3.11 can crash if a finalizer reads a variable as it is unset.
    if call.outer:
        current.set(call.outer[0])
        context.attach(call.outer[1])
    cancel_task, call.message = call.message.cancel_task, call.message.without_payload()
    if call.handed_to:  # A task's notifications may be sent in this request's name.
        call.amend(cancel_task=cancel_task)
    call.caught = call.client_error = call.refusal = call.confirm_name = None
    call.held_lines = call.unwound_variables = call.served_in = call.outer = call.work = None
    call.variables, call.done = {}, True


def prepare_process() -> None:
    """Start the export, if this is the first thing that the process has to record."""
    if not runtime.is_serving:
        runtime.begin_serving()
        runtime.state(Export).warm_up()
        metrics.settle_soon()
    if not in_flight.requests():
        stderr.follow()


def _measure_request(call: Call) -> None:
    message = call.message
    call.facts[names.REQUEST_BYTES] = len(json_bytes(message.params))
    if call.tool and isinstance(sent := message.params.get("arguments") or {}, dict):
        call.sent_arguments = sent.copy()
    if message.client_version:
        call.facts[names.CLIENT_VERSION] = clean_name(message.client_version)


@guarded
def _hold_lines(call: Call) -> None:
    from mcp_otel.telemetry.logs.capture import stdlib_held

    stdlib_held.install()
    call.held_lines = HeldLines()


@guarded
def _keep_evidence(call: Call, ending: Ending) -> None:
    """Keep the details that the operator wants only of a request that did not succeed."""
    keep_arguments(call, ending)
    if held := call.held_lines:
        call.held_lines, lines = None, list(held.lines)
        call.late_facts[names.HELD_LINES] = len(lines)
        if held.dropped:
            call.late_facts[names.HELD_LINES_DROPPED] = held.dropped
        for _, write in lines:
            write()


@guarded
def _release_sdk_reports(call: Call, ending: Ending) -> None:
    """Write what the SDK logged about a failure, unless the closing record says the same."""
    if ending.handled:
        stdlib_records.reported.set(ending.handled)
    for write in call.held:
        write()
    call.held.clear()


@guarded
def _record_once_listed(call: Call, ending: Ending, result: Json | None) -> None:
    catalog.relabel(call)
    _record(call, ending, result)


def _record(call: Call, ending: Ending, result: Json | None) -> None:
    if task := call.task:
        call.interim = "task" if call.will_rerun else None
        call.late_facts |= task.facts | ({names.TASK_ID: clean_name(task.id)} if task.id else {})
        if not call.will_rerun:
            tasks.forget(task)
    elif ending is not OK:
        call.interim = None
    sent, call.sent_arguments = call.sent_arguments, None
    if sent is not None and call.interim != "input_required" and not call.is_rejected_early:
        argument_mistakes.note(call, sent, ending, result)
    if names.OTHER in (call.method, call.tool, call.prompt):
        call.late_facts[names.UNSERVED_NAME] = clean_name(call.asked_for)
    if ending is OK and result and call.tool and call.server.settings.capture_content != "false":
        error_like_results.note(call, result)
    record(call, ending, result)


def _input_requests() -> Any:
    """Import the module late, as most servers never ask their client for input."""
    from mcp_otel.calls.server.outgoing import input_requests

    return input_requests


def _hand_to_task(call: Call, task_id: str, handle: Json) -> None:
    task, call.interim = tasks.begin(call), "task"
    task.facts |= call.facts | call.late_facts
    call.late_facts[names.TASK_ID] = clean_name(task_id)
    tasks.remember(task, task_id)
    if not task.is_served:
        task.on_exit = partial(_record_task, task, SystemExit())
    if state := tasks.early_end(task) or (handle.keys() & {"result", "error"} and handle):
        take_task_notification(call.server, state)


def _continue_task(call: Call, task: tasks.Task) -> None:
    if call.kind and task.is_served:
        catalog.of(call.server).add(call.kind, str(call.asked_for))
        catalog.label(call)
    if task.paused_s:
        task.waited_s, task.paused_s = task.waited_s + call.started_s - task.paused_s, None
    call.earlier_s = max(0, call.started_s - task.started_s - task.waited_s)
    if not task.is_served:  # The work has ended by now, and its span is to show when it ran.
        call.started_ns -= int((call.started_s - task.started_s) * 1e9)


def screen(
    call: Call, shown: Json, *, is_recorded: bool = True
) -> tuple[Exception | None, list[str]]:
    """Apply `task_questions.screen`, and record each task that it refuses as failed."""
    from mcp_otel.calls.server.outgoing import task_questions

    refusal, refused_tasks = task_questions.screen(call, shown, is_recorded=is_recorded)
    for task in map(tasks.find, refused_tasks):
        if refusal and task and not (task.work and not task.work.done):
            _record_task(task, refusal, refusal)
    return refusal, refused_tasks


async def cancel_tasks(call: Call, task_ids: list[str]) -> None:
    """Have the server cancel tasks that would wait for ever, as their question was refused."""
    for task_id in task_ids:
        if cancel := call.message.cancel_task:
            with suppress(Exception):  # The client gets the refusal, whatever the server says.
                await cancel(task_id)


@guarded
def take_task_notification(server: Server, state: Json) -> None:
    """Record a task's end, if that is what a notification tells of."""
    if any(call.method == "tools/call" for call in being_served()):
        tasks.keep_early_end(state)
    if not (ended := tasks.end_shown(server, state.get("taskId"), state)):
        return
    task, seen_s = ended[0], perf_counter()

    def record_end() -> None:
        if not task.has_ended:
            task.waited_s += perf_counter() - seen_s
            _record_task(*ended)

    # On 2025-11-25 only `tasks/result` tells whether the result is an error, so give it time.
    if state["status"] == "completed" and "result" not in state:
        with suppress(RuntimeError):  # There is no asyncio loop.
            asyncio.get_running_loop().call_later(_RESULT_WAIT_S, record_end)
            task.on_exit = record_end
            return
    record_end()


@guarded
def _record_task(
    task: tasks.Task, outcome: Json | BaseException, refusal: Exception | None = None
) -> None:
    """Record a task whose work was not seen, from the result or error that it ended with."""
    tasks.forget(task)
    call = task.new_call()
    begin(call)
    call.refusal = refusal
    if isinstance(outcome, BaseException):
        end(call, error=outcome)
    else:
        take_result(call, result := dict(outcome))
        end(call, result)
    leave(call)
