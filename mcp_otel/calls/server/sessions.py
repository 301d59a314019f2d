"""Record how long each session lasts, on the revisions that have sessions."""

from time import perf_counter

from mcp_otel.calls.call import Call
from mcp_otel.core import names
from mcp_otel.core.protocol import DECLARED_KEY
from mcp_otel.core.request import Session
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import metrics

MAX_OPEN = 100_000


class _OpenSessions(ProcessState):
    def __init__(self) -> None:
        self.since: dict[Session, tuple[float, tuple[str | None, ...]]] = {}

    def finish(self) -> None:
        for session in list(self.since):
            close(session)

    def forked(self) -> None:
        self.since.clear()


def open_with(call: Call) -> None:
    """Take note of an `initialize` that succeeded. A stateless HTTP server has no session."""
    message, since = call.message, runtime.state(_OpenSessions).since
    if message.session:
        declared = message.meta.get(DECLARED_KEY, message.params.get("capabilities"))
        message.session.capabilities = declared if isinstance(declared, dict) else {}
    is_stateless = message.http and not message.session_id
    if message.session and not is_stateless and len(since) < MAX_OPEN:
        labels = call.server.label, message.protocol, message.transport
        since.setdefault(message.session, (call.started_s, labels))


@guarded
def close(session: Session, error: BaseException | None = None) -> None:
    """Record a session's duration, once."""
    if opened := runtime.state(_OpenSessions).since.pop(session, None):
        error_type = type(error).__qualname__ if isinstance(error, Exception) else None
        metrics.observe(
            names.SESSION_DURATION, (*opened[1], error_type), perf_counter() - opened[0]
        )
        metrics.settle()
