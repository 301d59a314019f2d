"""Logs, traces and metrics for Python MCP servers. Importing this package changes nothing."""

from mcp_otel.api import (
    bind,
    flush,
    generate,
    get_logger,
    instrument,
    llm_call,
    resolve_path,
    setup,
)
from mcp_otel.core.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mcp_otel.llm.tracing.llm_call import LLMCall
    from mcp_otel.telemetry.logs.logger import Logger

__version__ = VERSION
__all__ = [
    "LLMCall",
    "Logger",
    "bind",
    "flush",
    "generate",
    "get_logger",
    "instrument",
    "llm_call",
    "resolve_path",
    "setup",
]

_TYPES = {"Logger": "mcp_otel.telemetry.logs.logger", "LLMCall": "mcp_otel.llm.tracing.llm_call"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        """Import a public type when it is first named, so that importing the package is free."""
        if name not in _TYPES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_TYPES[name]), name)
