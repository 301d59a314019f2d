"""What only state files tell, as the log records that their processes never got to write."""

from collections.abc import Iterator

from mcp_otel.core import names
from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.items import ItemOrigin, Json, Log

STILL_STARTING_EVENT, NEVER_FINISHED_EVENT = "server still starting", "request never finished"
_USUAL_START_MS = 1000
"""A start that is still under way is not worth telling before this."""


def starts(history: History) -> Iterator[Log]:
    """Yield a record for each start that is still waiting, or whose process was killed."""
    for state, is_alive, last_seen_s in history.unclosed:
        with history.skipping_a_torn_line():
            for fields in state.get("starting", ()):
                if float(fields[names.DURATION_MS]) >= _USUAL_START_MS or not is_alive:
                    event = STILL_STARTING_EVENT if is_alive else names.NOT_STARTED_EVENT
                    ended_by = names.BY_NOBODY if is_alive else names.BY_KILL
                    time_s = min(last_seen_s, history.time_range.until_s - 0.001)
                    yield _log(event, time_s, fields | {names.ENDED_BY: ended_by})


def killed_requests(history: History) -> Iterator[Log]:
    """Yield a record for each request that was in flight when its process was killed."""
    for state, is_alive, last_seen_s in history.unclosed:
        with history.skipping_a_torn_line():
            for call in () if is_alive else state["in_flight"]:
                if (start_s := float(call["start_s"])) < history.time_range.until_s:
                    fields = {
                        **call.get("fields", {}),
                        names.SERVER: call["server"],
                        names.METHOD: call["method"],
                        **({names.TOOL: call["tool"]} if call["tool"] else {}),
                        names.ENDED_BY: names.BY_KILL,
                        names.ENDING_REASON: "Its process was killed.",
                    }
                    time_s = min(max(start_s, last_seen_s), history.time_range.until_s - 0.001)
                    log = _log(NEVER_FINISHED_EVENT, time_s, fields, state.get("host"))
                    log.trace_id = bytes.fromhex(call["trace_id"] or "").hex()
                    log.parent_id = bytes.fromhex(call["span_id"] or "").hex()
                    yield log


def _log(event: str, time_s: float, fields: Json, host: str | None = None) -> Log:
    server = str(fields[names.SERVER])
    fields = {"logger": names.SCOPE, **fields, names.SERVER: server}
    pairs = [{"key": names.CLIENT_PROCESS, "value": {"stringValue": host}}] if host else []
    origin = ItemOrigin(server, {"attributes": pairs}, {})
    return Log(origin, {}, "", "", int(time_s * 1e9), "error", event, fields)
