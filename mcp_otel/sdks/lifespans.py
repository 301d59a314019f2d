"""Record the start of a server in this process, and a failure that ends the process."""

import os
import sys
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.protocol import PROXY_VARIABLE
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import Server, current
from mcp_otel.process import identity
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import wrapping
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry import liveness, starts
from mcp_otel.telemetry.starts import Start

# A host that quits in mid-call leaves these to the SDK.
_HANG_UPS = ("BrokenPipeError", "BrokenResourceError", "ClosedResourceError")


def watching(server: Server) -> Any:
    """Return the replacement for a function that makes the server's lifespan."""
    start = _new_start(server)
    process = runtime.state(_Process)
    process.start = process.start or start
    return wrapping(partial(_watched, start))


def record_uncaught(error: BaseException) -> None:
    """Record the exception that is ending the process, even if no server was built."""
    process = runtime.state(_Process)
    start = process.start or _new_start(None)
    is_hang_up = start.step == names.SERVING and type(errors.real(error)).__name__ in _HANG_UPS
    if is_hang_up:
        liveness.note_failure(has_failed=False)
    # The proxy sees the traceback and the exit, and records them itself.
    if not (process.is_told or is_hang_up or PROXY_VARIABLE in os.environ):
        _record_exception(start, names.EXITED_EVENT, error)


class _Process(ProcessState):
    is_per_test = True
    start: Start | None = None
    """That of the server which last entered its lifespan, or else of the first one."""
    is_told = False

    def finish(self) -> None:
        # Python keeps an uncaught exception here. So do pytest and the prompt, which live on.
        error, trace = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
        is_fatal = trace and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")
        if self.start and is_fatal and isinstance(error, Exception):
            record_uncaught(error)
        elif self.start and runtime.exit_status and not runtime.was_signalled:
            liveness.note_failure(has_failed=True)
            if not (self.is_told or runtime.is_worker or PROXY_VARIABLE in os.environ):
                self.start.fail(names.EXITED_EVENT, {names.EXIT_CODE: runtime.exit_status})

    def forked(self) -> None:
        self.start = None


class _WatchedLifespan:
    def __init__(self, start: Start, lifespan: AbstractAsyncContextManager[Any]) -> None:
        self._start, self._lifespan = start, lifespan

    async def __aenter__(self) -> Any:
        is_watched = self._begin()
        try:
            entered = await self._lifespan.__aenter__()
        except BaseException as error:
            if is_watched:
                self._fail(error)
            raise
        if is_watched:
            self._succeed()
        return entered

    async def __aexit__(self, *details: Any) -> bool | None:
        return await self._lifespan.__aexit__(*details)

    @guarded
    def _begin(self) -> bool:
        """A mounted server's lifespan is part of its parent's, or of a request."""
        if not runtime.settings.enabled or current.get() or starts.under_way():
            return False
        if self._start.step == names.SERVING:  # mcp 1.x enters it again for each session.
            return False
        self._start.step, runtime.state(_Process).start = names.LIFESPAN, self._start
        self._start.set_waiting(True)
        return True

    @guarded
    def _succeed(self) -> None:
        runtime.state(_Process).is_told = False
        liveness.note_failure(has_failed=None)
        self._start.succeed()

    @guarded
    def _fail(self, error: BaseException) -> None:
        if isinstance(errors.real(error), Exception | SystemExit):
            _record_exception(self._start, names.NOT_STARTED_EVENT, error)
        else:
            reason = "The server was stopped before it was ready."
            fields = {names.ENDING_REASON: reason, names.ENDED_BY: names.BY_HOST}
            self._start.fail(names.NOT_STARTED_EVENT, fields)
        runtime.flush_soon()  # Over stdio, the SDK may now wait for input until it is killed.


def _watched(start: Start, wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return _WatchedLifespan(start, wrapped(*args, **kwargs))


def _new_start(server: Server | None) -> Start:
    def name() -> str:
        given = server and (server.label or server.given_name)
        return clean_name(given) if given else identity.program_name()

    start = Start(name, names.SET_UP)
    start.is_name_a_guess = server is None
    return start


def _record_exception(start: Start, event: str, error: BaseException) -> None:
    runtime.state(_Process).is_told = True
    liveness.note_failure(has_failed=True)
    fields = errors.describe(errors.real(error))
    parts = fields["exception.type"], fields["exception.message"]
    said = errors.reason_text(": ".join(filter(None, parts)))
    start.fail(event, {names.ENDING_REASON: said, names.LAST_SAID: said, **fields})
