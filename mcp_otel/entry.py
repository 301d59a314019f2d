"""The entry points behind `instrument`, `setup` and `run`. None of them raises.

OpenTelemetry and the rest of the package are imported only if the settings enable mcp-otel.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from mcp_otel.core import garbage
from mcp_otel.core.settings import PROCESS_WIDE, resolve
from mcp_otel.process.diagnostics import guarded, report, warn_once
from mcp_otel.process.loading import off_loop
from mcp_otel.process.runtime import runtime


def instrument(server: object, keywords: Mapping[str, object], *, by_run: bool = False) -> None:
    """Instrument one server. If that fails, warn that its sampling policy is not enforced."""
    if not _configure({name: keywords[name] for name in PROCESS_WIDE if name in keywords}):
        return
    is_attached = False
    with _starting():
        _load("startup")
        from mcp_otel import startup
        from mcp_otel.sdks import clients, registry

        if served := registry.instrument(server, keywords, by_run=by_run):
            if served.settings.captures_content:
                startup.collect_llm_content()
            startup.start()
            clients.watch()
            is_attached = True
    settings = resolve(runtime.keywords | dict(keywords)).settings
    if not is_attached and (settings.sampling != "allow" or settings.sampling_limit):
        warn_once(
            "MCP_OTEL_SAMPLING and MCP_OTEL_SAMPLING_LIMIT are NOT enforced, as the server could "
            "not be instrumented. It can ask its client for sampling without limit.",
            "error",
        )


def setup(keywords: Mapping[str, object]) -> None:
    """Start logging, export and client tracing, none of which needs a server."""
    if _configure(keywords):
        with _starting():
            _load("startup")
            from mcp_otel import startup
            from mcp_otel.sdks import clients

            startup.start()
            clients.watch()


def start_export(*, is_proxy: bool = False) -> bool:
    """Start only the export, and return whether that worked."""
    if _configure({}):
        with _starting():
            _load("outputs")
            from mcp_otel import outputs

            outputs.start(is_proxy=is_proxy)
            return True
    return False


@guarded
def _configure(keywords: Mapping[str, object]) -> bool:
    """Apply the settings, and return whether they enable mcp-otel."""
    runtime.configure(keywords)
    if runtime.settings.enabled:
        runtime.report_problems()
    return runtime.settings.enabled


def _load(module: str) -> None:
    """Import one of our modules that import OpenTelemetry."""
    if f"mcp_otel.{module}" not in sys.modules:
        off_loop(lambda: import_module(f"mcp_otel.{module}"))


@contextmanager
def _starting() -> Iterator[None]:
    """Turn a failure into a warning, and pause the garbage collector.

    What our imports make is no garbage, but there is enough of it to set off a full collection,
    which takes a third as long as all the rest of our start.
    """
    try:
        with garbage.not_collected():
            yield
    except ImportError as error:
        warn_once(
            f"a package that it needs cannot be loaded ({error}), so the server runs untouched. "
            "Check the installation, or use a newer mcp-otel."
        )
    except Exception as error:
        report("start-up", error)
