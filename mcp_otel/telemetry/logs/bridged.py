"""Write the records of `ctx.*` and `get_logger`, which may also go to the client."""

from collections.abc import Mapping
from typing import Any

from mcp_otel.core.levels import ERROR, LEVELS
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean, clean_fields, clean_name
from mcp_otel.core.request import CallView, Send
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs import pipeline, verbosity

CONTEXT_LOGGER = "ctx"
"""The logger name for a `ctx.*` call that gives none."""


@guarded
def log(
    level: str,
    event: object,
    logger: str | None,
    fields: Mapping[str, object] | None,
    call: CallView | None,
    *,
    to_client: bool = True,
    wrapped: bool = False,
    error: BaseException | None = None,
    send: Send | None = None,
    is_copy: bool = False,
) -> None:
    """Write a record to each output whose level it reaches.

    A record below every level costs no redaction. The client's `data` is the message, or `{"msg",
    "extra"}` if `wrapped` is set or there are fields.
    """
    number = LEVELS[level]
    listener = call.listener if call and to_client else None
    if number >= ERROR and not is_copy:
        pipeline.note_level(level, call)
    if listener and number < listener.level:
        listener.withhold()
        listener = None
    is_written = number >= runtime.threshold or verbosity.wants_debug()
    is_held = not is_written and pipeline.is_holding(call)
    if not (is_written or is_held or listener):
        return

    message = clean(event)
    name = None if logger is None else clean_name(logger)
    extra: dict[str, Any] | None = None if fields is None else clean_fields(fields)
    if is_written or is_held:
        own = (extra or {}) | errors.describe(error) if error else extra or {}
        shown = name or CONTEXT_LOGGER
        pipeline.write(level, message, shown, own, call, is_copy=is_copy, is_held=is_held)
    if listener:
        data = {"msg": message, "extra": extra} if wrapped or extra else message
        listener.offer(level, data, name, send)
