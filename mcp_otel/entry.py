"""What `instrument`, `setup` and `run` do first. None of it may fail the caller.

The rest of the package, and with it OpenTelemetry, is imported only once it is known to be on.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from mcp_otel.core.settings import PROCESS_WIDE, resolve
from mcp_otel.process.diagnostics import guarded, report, warn_once
from mcp_otel.process.loading import off_loop
from mcp_otel.process.runtime import runtime


def instrument(server: object, keywords: Mapping[str, object], *, by_run: bool = False) -> None:
    """Instrument one server. If that fails, say what became of its sampling policy too."""
    if not _is_on({name: keywords[name] for name in PROCESS_WIDE if name in keywords}):
        return
    is_attached = False
    with _loading():
        _import_opentelemetry()
        from mcp_otel.sdks import registry

        is_attached = registry.instrument(server, keywords, by_run=by_run)
    settings = resolve(runtime.keywords | dict(keywords)).settings
    if not is_attached and (settings.sampling != "allow" or settings.sampling_limit):
        warn_once(
            "MCP_OTEL_SAMPLING and MCP_OTEL_SAMPLING_LIMIT are NOT enforced, as the server could "
            "not be instrumented. It can ask its client for sampling without limit.",
            "error",
        )


def setup(keywords: Mapping[str, object]) -> None:
    """Switch on all that needs no server."""
    if _is_on(keywords):
        with _loading():
            _import_opentelemetry()
            from mcp_otel import startup
            from mcp_otel.sdks import clients

            startup.start()
            clients.watch()


def start_export() -> bool:
    """Switch on export alone, and return whether that worked."""
    if _is_on({}):
        with _loading():
            _import_opentelemetry()
            from mcp_otel import startup

            startup.start_export()
            return True
    return False


@guarded
def _is_on(keywords: Mapping[str, object]) -> bool:
    runtime.configure(keywords)
    if runtime.settings.enabled:
        runtime.report_problems()
    return runtime.settings.enabled


def _import_opentelemetry() -> None:
    if "mcp_otel.startup" not in sys.modules:
        off_loop(lambda: import_module("mcp_otel.startup"))


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        warn_once(
            f"a package that it needs cannot be loaded ({error}), so the server runs untouched. "
            "Check the installation, or use a newer mcp-otel."
        )
    except Exception as error:
        report("start-up", error)
