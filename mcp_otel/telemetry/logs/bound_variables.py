"""Remember what a request's code binds with structlog, for the record of its failure.

That record is written after a sync tool's thread has ended and each `with bound_contextvars` has
unwound, and by then the variables themselves are gone.
"""

import sys
from contextvars import ContextVar, Token
from typing import Any

from mcp_otel.core.redact import errors
from mcp_otel.core.request import CallView, current
from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

MAX_VARIABLES = 100


def install() -> None:
    """Begin to watch structlog's context variables. Call this once structlog is imported."""
    patches.apply(patch_table.BOUND_VARIABLES, _CONTEXT_VARS=_WatchedVariables)


def at_the_end(call: CallView, error: BaseException | None) -> dict[str, Any]:
    """Return the variables as they were when `error` was raised, or else their latest values."""
    variables = dict(call.variables)
    if unwound := call.unwound_variables:
        raised, earlier = unwound
        if raised in map(id, errors.chain(error)):
            variables |= earlier
    return variables


class _WatchedVariable:
    """A wrapper around one of structlog's context variables, which notes each change."""

    def __init__(self, real: ContextVar[Any]) -> None:
        self._real, self.name, self.get = real, real.name, real.get
        prefix = sys.modules["structlog.contextvars"].STRUCTLOG_KEY_PREFIX
        self._key = real.name.removeprefix(prefix)

    def set(self, value: Any) -> Token[Any]:
        self._note(value)
        return self._real.set(value)

    def reset(self, token: Token[Any]) -> None:
        self._real.reset(token)
        self._note(self._real.get())

    def _note(self, value: Any) -> None:
        if not (call := current.get()) or call.done:
            return
        variables = call.variables
        unwound, error = call.unwound_variables, sys.exception()
        if error and not (unwound and unwound[0] in map(id, errors.chain(error))):
            call.note_unwinding(error)
        if value is Ellipsis:  # structlog unbinds a variable by setting it to Ellipsis.
            variables.pop(self._key, None)
        elif len(variables) < MAX_VARIABLES or self._key in variables:
            variables[self._key] = value


class _WatchedVariables(dict[str, _WatchedVariable]):
    def __init__(self, stock: dict[str, ContextVar[Any]]) -> None:
        super().__init__((name, _WatchedVariable(real)) for name, real in stock.items())

    def __missing__(self, name: str) -> _WatchedVariable:
        return self.setdefault(name, _WatchedVariable(ContextVar(name, default=Ellipsis)))
