"""Count and log the HTTP requests that authentication refuses before they reach the server."""

from collections import defaultdict
from functools import partial

from mcp_otel.calls.call import Call
from mcp_otel.calls.message import Http, Message
from mcp_otel.calls.server import lifecycle, serving
from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS
from mcp_otel.core.limits import TokenBucket
from mcp_otel.core.request import Server
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics
from mcp_otel.telemetry.logs import pipeline

MAX_RECORDS_A_MINUTE = 10


class _RecordRates(ProcessState):
    """Each reason has its own limit, so that requests with no token cannot hide the others."""

    is_per_test = True

    def __init__(self) -> None:
        new_limit = partial(TokenBucket, MAX_RECORDS_A_MINUTE, MAX_RECORDS_A_MINUTE / 60)
        self.by_reason: defaultdict[str, TokenBucket] = defaultdict(new_limit)


def record(server: Server, http: Http, status: int) -> None:
    """Account for a 401 or a 403. Of the `Authorization` header, only the scheme is used."""
    scheme = http.headers.get("authorization", "").partition(" ")[0]
    if status == 403:
        level, reason = "warning", names.INSUFFICIENT_SCOPE
    elif scheme.lower() == "bearer":
        level, reason = "warning", names.INVALID_TOKEN
    else:
        level, reason = "info", names.NO_TOKEN
    # The headers are left out, so that a stranger's baggage is not recorded.
    call = Call(Message(server, "", http=http._replace(headers={})))
    serving.prepare_idle(call)
    lifecycle.prepare_process()  # This may be all that the process ever has to export.
    metrics.count(names.AUTH_REFUSALS, (server.label, str(status), reason))
    if LEVELS[level] >= runtime.threshold and runtime.state(_RecordRates).by_reason[reason].take():
        fields = {names.HTTP_STATUS: status, names.AUTH_REASON: reason}
        fields |= {names.CLIENT_ADDRESS: http.address} if http.address else {}
        pipeline.log(level, "authentication refused", names.SCOPE, fields, call)
    metrics.settle_soon()
