"""Errors that mcp-otel raises on purpose in the server's code, and whose text is for the model.

An SDK hides the text of any exception but its own and calls it a crash. So a refusal is an
instance both of its documented type and of the loaded SDKs' errors for a deliberate failure.
"""

import logging
import sys
from functools import cache
from typing import Any

_SDK_MODULES = ("fastmcp.exceptions", "mcp.server.mcpserver.exceptions")
_SDK_ERRORS = ("ToolError", "ResourceError", "PromptError")


class Refusal(Exception):
    """The base class of every exception that `refusal` returns."""

    log_level = logging.WARNING
    """fastmcp reads this attribute from each of its errors."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Make a refusal picklable for process pools, although its class cannot be imported."""
        return refusal, (type(self).__bases__[1], str(self)), vars(self)


def refusal(kind: type[Exception], message: str) -> Exception:
    """Return an exception of this kind that every SDK passes on to the client."""
    found = (
        getattr(sys.modules.get(module), name, None)
        for module in _SDK_MODULES
        for name in _SDK_ERRORS
    )
    kinds: tuple[Any, ...] = (kind, *filter(None, found))
    return _combined_class(kinds)(message)


@cache
def _combined_class(kinds: tuple[type[Exception], ...]) -> type[Exception]:
    return type(kinds[0].__name__, (Refusal, *kinds), {"__module__": kinds[0].__module__})
