"""Record the start and the end of the server behind the proxy."""

import asyncio
import os
import shutil
import signal
from collections.abc import Callable
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.redact.values import clean_name, clean_text
from mcp_otel.core.request import Server
from mcp_otel.process import identity
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry.starts import Start

_QUIET_S = 0.3
"""Asking for the last words ends a stack trace that is being read, so it waits for a pause."""
_REQUESTS_TO_END = (-signal.SIGTERM, -signal.SIGINT)


class ServerStart:
    """The server has started once it answers a request with a result."""

    def __init__(
        self, server: Server, is_named: bool, launched_s: float, last_said: Callable[[bool], str]
    ) -> None:
        def name() -> str:
            return server.label or clean_name(server.given_name)

        self._start, self._last_said = Start(name, names.HANDSHAKE), last_said
        self._start.is_name_a_guess, self._start.began_s = not is_named, launched_s
        self._is_awaited = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_over(self) -> bool:
        """Whether the server has given a result."""
        return self._start.step == names.SERVING

    def take_request(self) -> None:
        """Note that the host is waiting for the server."""
        if not self.is_over:
            self._set_awaited(True)

    def take_response(self, *, is_result: bool, is_instrumented: bool) -> None:
        """Note an answer. An instrumented server has recorded its own start."""
        if not self.is_over:
            self._set_awaited(False)
            if is_result and is_instrumented:
                self._start.step = names.SERVING
            elif is_result:
                self._start.is_name_a_guess = False
                self._start.succeed()

    def take_line(self) -> None:
        """Note a line of output, which may say what the server is waiting for."""
        if not self.is_over:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(_QUIET_S, self._listen)

    def end(
        self, status: int, *, was_asked: bool, has_host_left: bool, had_work: bool
    ) -> dict[str, Any] | None:
        """Record the end, or return the fields for its record if the server exited unasked."""
        start, is_awaited = self._start, self._is_awaited
        self._set_awaited(False)
        start.last_said = self._last_said(not self.is_over)
        fields: dict[str, Any] = {names.EXIT_CODE: status}
        if was_asked and is_awaited:
            reason = "The host stopped the server, which had not answered."
            fields |= {names.ENDING_REASON: reason, names.ENDED_BY: names.BY_HOST}
            start.fail(names.NOT_STARTED_EVENT, fields)
        elif was_asked or (self.is_over and not (status or had_work)):
            start.note(names.STOPPED_EVENT, fields)
        else:
            fields = start.fields()
            is_idle = self.is_over and not had_work
            if is_idle and (has_host_left or status in _REQUESTS_TO_END):
                fields[names.ENDED_BY] = names.BY_HOST
            return fields
        return None

    def _set_awaited(self, is_awaited: bool) -> None:
        self._is_awaited = is_awaited
        self._start.set_waiting(is_awaited)

    @guarded
    def _listen(self) -> None:
        self._start.last_said = self._last_said(not self.is_over)


@guarded
def record_failed_launch(program: str, name: str, error: OSError, *, is_guess: bool) -> None:
    """Record a command that could not be run."""
    identity.note_instrumented(Server(Exception, given_name=name))
    start = Start(lambda: clean_name(name), names.LAUNCH)
    start.is_name_a_guess = is_guess
    reason = why_not_run(program, error, os.get_exec_path(), "the host's PATH")
    start.fail(names.NOT_STARTED_EVENT, {names.ENDING_REASON: clean_text(reason)})


def why_not_run(program: str, error: OSError, folders: list[str], path_name: str) -> str:
    """Say why a program could not be run. It was looked for in `folders`, called `path_name`."""
    path = os.pathsep.join(folders)
    if not isinstance(error, FileNotFoundError):
        return f"{program!r}: {error.strerror}"
    if found := shutil.which(program, path=path):
        return f"{found!r} exists, but the interpreter that it names does not"
    if " " in program and shutil.which(first := program.split(" ")[0], path=path):
        return f"the command is a whole command line. Give {first!r} alone, and the rest as args"
    if " " in program or "/" in program or "\\" in program:
        return f"{program!r}: {error.strerror}"
    return f"{program!r} is not on {path_name}, so give its full path. PATH={path}"
