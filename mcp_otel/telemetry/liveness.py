"""Count this process's start, its time alive and its stop, so that alerts can miss it.

They are counters, because those can be added up over processes. A process that is killed counts
no stop. A program that only imports a server and ends counts nothing, and so exports nothing.
"""

import sys
from time import monotonic

from mcp_otel.core import names
from mcp_otel.process import identity
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import Measurement, ProcessState, Stage
from mcp_otel.telemetry.export.variables import metric_interval_s

_EXPORTS_PER_BEAT = 6
_MAX_BEAT_S = 60


class _Life(ProcessState):
    stage = Stage.MEASUREMENTS

    def __init__(self) -> None:
        self.has_server = False
        self.transport: str | None = None
        self.forked()

    def forked(self) -> None:
        self.counted_until_s, self.due_s = monotonic(), 0.0
        self.has_measured = self.has_started = self.has_stopped = False
        self.stop_reason: str | None = None
        self.has_failed: bool | None = None

    def finish(self) -> None:
        if self.has_failed is None:
            self.has_failed = isinstance(getattr(sys, "last_value", None), Exception)
        if self.has_failed:
            self.stop_reason = names.CRASHED
        else:
            self.stop_reason = "signal" if runtime.was_signalled else "exited"

    def is_worth_counting(self, age_s: float) -> bool:
        if runtime.is_serving or runtime.is_worker:
            return runtime.is_serving
        if self.stop_reason:
            return self.has_measured or (self.has_server and self.stop_reason == names.CRASHED)
        # The wait lets a server begin its transport, which is a label.
        return (self.has_server or self.has_measured) and age_s > metric_interval_s() / 2


_life = runtime.state(_Life)


def note_server() -> None:
    """Take note that this process has a server, whether or not a request has come."""
    _life.has_server = True


def note_stdio() -> None:
    """Take note that this process serves on stdio, and so ends when its host is done."""
    _life.transport = "pipe"


def note_failure(*, has_failed: bool | None) -> None:
    """Say whether the server has failed, where an uncaught exception would not tell the truth.

    uvicorn exits in good order after a failed start, as does the proxy after its server's death.
    """
    _life.has_failed = has_failed


def measure(*, has_measured: bool) -> list[Measurement]:
    """Return what is due, which is mostly nothing. `has_measured` is about any other metric."""
    life, now_s = _life, monotonic()
    life.has_measured |= has_measured
    if life.has_stopped or (now_s < life.due_s and not life.stop_reason):
        return []
    alive_s = now_s - life.counted_until_s
    if not (life.has_started or life.is_worth_counting(alive_s)):
        return []
    labels = (identity.service_name() if life.has_server else None, life.transport)
    found: list[Measurement] = [(names.UPTIME, labels, alive_s, None)]
    if life.has_server and not life.has_started:
        found.append((names.STARTS, labels, 1, None))
    if life.has_server and life.stop_reason:
        found.append((names.STOPS, (*labels, life.stop_reason), 1, None))
    life.has_started, life.has_stopped = True, bool(life.stop_reason)
    life.counted_until_s = now_s
    life.due_s = now_s + min(_EXPORTS_PER_BEAT * metric_interval_s(), _MAX_BEAT_S)
    return found
