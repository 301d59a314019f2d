"""What a server sends through `ServerSession`: log messages, requests and task notifications.

The class is patched for the whole process, but only a session that an adapter has tagged is
affected, so a server that was not instrumented stays stock.
"""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from importlib import import_module
from typing import Any

from pydantic import RootModel

from mcp_otel.calls.call import Call, current
from mcp_otel.calls.server import lifecycle, tasks
from mcp_otel.calls.server.outgoing import to_client
from mcp_otel.core.protocol import PROGRESS, SAMPLING, Json
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches
from mcp_otel.process.runtime import runtime
from mcp_otel.sdks.servers.mcp.translation import TAG, as_json

Notify = Callable[[Any, Any, str, Any, str | None], Awaitable[None]]
"""Sends `notifications/message`, given the session, request id, level, data and logger."""


def call_of(session: Any, related_id: Any = None) -> Call | None:
    """Return the call that a session is being used for, if its server is instrumented."""
    find = getattr(session, TAG, None)
    return find(related_id) if find and runtime.settings.enabled else None


def install(notify: Notify, with_context: Callable[[Any], Any] | None = None) -> bool:
    """Patch the session class. `with_context` puts the trace context into an outgoing request."""
    if hasattr(import_module("mcp.server.session").ServerSession, "notify"):
        patches.apply(patch_table.MCP2_CUSTOM_NOTIFICATIONS, notify=_notifying_by_method)
    patches.apply(patch_table.MCP_NOTIFICATIONS, send_notification=_notifying)
    if hasattr(import_module("mcp.server.session").ServerSession, "report_progress"):
        patches.apply(patch_table.MCP2_PROGRESS, report_progress=noting_progress)
    return patches.apply(
        patch_table.MCP_SESSION,
        send_log_message=partial(_logging, notify),
        send_request=partial(_sending_requests, with_context),
    )


def noting_progress(stock: Any) -> Any:
    """Wrap a `report_progress`, which sends nothing unless the client has asked for progress."""

    @wraps(stock)
    async def report_progress(self: Any, *args: Any, **kwargs: Any) -> Any:
        if call := current.get():
            call.note_progress()
        return await stock(self, *args, **kwargs)

    return report_progress


def _logging(notify: Notify, stock: Any) -> Any:
    @wraps(stock)
    async def send_log_message(
        self: Any, level: Any, data: Any, logger: str | None = None, related_request_id: Any = None
    ) -> None:
        call = call_of(self, related_request_id)
        if call is None:
            await stock(self, level, data, logger, related_request_id)
        elif logger != "mcp.server.exception_handler":  # 1.x has logged that message itself.
            send = partial(notify, self, call.message.id)
            await to_client.log(call, level, data, logger, send=send)

    return send_log_message


def _notifying(stock: Any) -> Any:
    @wraps(stock)
    async def send_notification(self: Any, notification: Any, *args: Any, **kwargs: Any) -> Any:
        # Asking a pydantic model for an attribute that it lacks is slow, and only 1.x has `root`.
        inner = getattr(notification, "__dict__", {}).get("root", notification)
        method = getattr(inner, "method", None)
        if method == PROGRESS and (
            call := call_of(self, args[0] if args else kwargs.get("related_request_id"))
        ):
            call.note_progress()
        if method in tasks.NOTIFICATIONS and (
            failed := await _take_task_notification(self, as_json(notification).get("params"))
        ):
            notification = RootModel[Any]({"method": method, "params": failed})
        return await stock(self, notification, *args, **kwargs)

    return send_notification


def _notifying_by_method(stock: Any) -> Any:
    @wraps(stock)
    async def notify(self: Any, method: Any, params: Any) -> Any:
        if method.name in tasks.NOTIFICATIONS and (
            failed := await _take_task_notification(self, params)
        ):
            params = RootModel[Any](failed)
        return await stock(self, method, params)

    return notify


async def _take_task_notification(session: Any, params: Any) -> Json | None:
    """Return the params to send instead, if the policy refuses what the task asks for."""
    if not ((call := call_of(session)) and (state := guarded(as_json)(params))):
        return None
    refusal, refused_tasks = guarded(lifecycle.screen)(call, state) or (None, [])
    if not refusal:
        lifecycle.take_task_notification(call.server, state)
        return None
    from mcp_otel.calls.server.outgoing import task_questions

    await lifecycle.cancel_tasks(call, refused_tasks)
    return task_questions.as_failed(state, refusal)


def _sending_requests(with_context: Callable[[Any], Any] | None, stock: Any) -> Any:
    @wraps(stock)
    async def send_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        related_id = getattr(kwargs.get("metadata"), "related_request_id", None)
        call = call_of(self, related_id)
        if call is None:
            return await stock(self, request, *args, **kwargs)

        def send() -> Any:
            return stock(self, (with_context and with_context(request)) or request, *args, **kwargs)

        def from_json(result: Json) -> Any:
            return (args[0] if args else kwargs["result_type"]).model_validate(result)

        asked = getattr(request, "root", request)
        params = as_json(asked.params) if asked.method in (SAMPLING, "tasks/result") else {}
        has_channel = related_id is None or call.message.can_ask
        return await to_client.ask(
            call,
            asked.method,
            params,
            send,
            as_json,
            from_json=from_json,
            has_channel=has_channel,
        )

    return send_request
