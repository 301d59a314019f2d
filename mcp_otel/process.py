"""What instrumenting does to the whole process, once, however many servers it has."""

from collections.abc import Mapping
from functools import cache
from types import ModuleType

from wrapt import register_post_import_hook

from mcp_otel.export import setup, shutdown
from mcp_otel.logs import config, stdlib
from mcp_otel.providers import clients
from mcp_otel.runtime import stderr, streams
from mcp_otel.runtime.diagnostics import guarded, say_once


def configure(keywords: Mapping[str, object]) -> bool:
    """Apply the process-wide settings, and return whether the package is enabled."""
    config.configure(keywords)
    stdlib.level_changed()
    for problem in config.problems if config.settings.enabled else ():
        say_once(problem)
    clients.note_settings(keywords)
    return config.settings.enabled


@cache
def start_export() -> None:
    """Export telemetry and flush it at exit. A host that only guards sampling needs no more."""
    stderr.pump.start()
    stdlib.install_diversion()
    setup.start()
    shutdown.install()


@cache
def take_over_logging() -> None:
    """Send stdlib logging, an unconfigured structlog and `sys.stderr` through the pipeline."""
    streams.queue_stderr()
    stdlib.install()
    register_post_import_hook(_join_structlog, "structlog")


@cache
def watch_llm_clients() -> None:
    """Trace each provider's client from when it is imported."""
    clients.watch()


@guarded
def _join_structlog(structlog: ModuleType) -> None:
    if not structlog.is_configured():
        # In place: `configure` would make structlog look configured to the application.
        structlog.get_config()["processors"].insert(0, _forward)


def _forward(logger: object, method: str, event_dict: dict[str, object]) -> object:
    from mcp_otel.logs.logger import join_if_unconfigured

    return join_if_unconfigured(logger, method, event_dict)
