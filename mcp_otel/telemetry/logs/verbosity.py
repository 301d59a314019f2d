"""Decide which debug lines are written, and which of those may leave the machine."""

import logging
import re
import sys
import traceback

from mcp_otel.core.redact import errors
from mcp_otel.core.settings import Settings
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.logs.capture import handlers
from mcp_otel.telemetry.logs.capture.handlers import Role

# `fastmcp.utilities.logging.get_logger` puts the application's own loggers under these too.
_FASTMCP = ("fastmcp", "FastMCP")
QUOTING_LOGGERS = frozenset(
    {"mcp", *_FASTMCP, "sse_starlette", "docket", "opentelemetry", "asyncio"}
    | {"openai", "anthropic", "google_genai", "google", "googleapiclient", "azure", "botocore"}
    | {"httpx", "httpx2", "httpcore", "httpcore2", "urllib3", "requests", "aiohttp", "niquests"}
    | {"hpack", "h2", "websockets", "requests_oauthlib", "oauthlib", "aiobotocore", "httplib2"}
)
"""The libraries whose debug lines quote arguments, results, prompts, URLs or headers."""
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]([^/\\]+)")

_loggers = logging.root.manager.loggerDict
_application_packages: set[str | None] = {None, "structlog"}
"""None stands for code that is not installed. A stdlib record may name structlog as its caller."""


def note_application() -> None:
    """Count the packages on the call stack as the application, which may itself be installed."""
    paths = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())}
    _application_packages.update(map(_installed_package, paths))


def floor() -> int:
    """Return the lowest level that the application's logging may show. The operator sets it."""
    return runtime.threshold if runtime.is_level_named else logging.NOTSET


def wants_debug() -> bool:
    """Whether the root logger or fastmcp's shows debug lines, and the operator set no level."""
    if runtime.is_level_named:
        return False
    if logging.root.level <= logging.DEBUG and _console_takes_debug(logging.root):
        return True
    fastmcp = _loggers.get("fastmcp")
    if not isinstance(fastmcp, logging.Logger):
        return False
    return logging.NOTSET < fastmcp.level <= logging.DEBUG and _console_takes_debug(fastmcp)


def follows_root(logger: logging.Logger) -> bool:
    """Whether the logger has the root's level, and so is one that the operator may lower."""
    if logger.name.partition(".")[0] in QUOTING_LOGGERS:
        return False
    while logger.parent and not logger.level:
        logger = logger.parent
    return logger is logging.root


def lowest_kept(settings: Settings) -> int:
    """Return the lowest level at which a request's lines are written, or held in case it fails."""
    return logging.DEBUG if settings.debug_on_failure else runtime.threshold


def is_library(record: logging.LogRecord) -> bool:
    """Whether the record comes from an SDK, or an installed package other than the application."""
    top = record.name.partition(".")[0]
    if errors.is_sdk_file(record.pathname) or (top in QUOTING_LOGGERS and top not in _FASTMCP):
        return True
    return _installed_package(record.pathname) not in _application_packages


def may_quote_arguments(record: logging.LogRecord) -> bool:
    """Whether this is a library's debug line, which must stay on the machine."""
    return record.levelno < logging.INFO and is_library(record)


def _console_takes_debug(logger: logging.Logger) -> bool:
    return logger.manager.disable < logging.DEBUG and any(
        handler.level <= logging.DEBUG
        and handlers.role_of(handler) in (Role.CONSOLE, Role.OWN_CONSOLE)
        for handler in logger.handlers
    )


def _installed_package(path: str) -> str | None:
    found = _INSTALLED.search(path)
    return found[1] if found else None
