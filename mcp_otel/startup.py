"""Start the process-wide features once, however many servers the process has.

Each step has its own guard, so a step that fails costs only its own feature.
"""

import os
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from wrapt import register_post_import_hook

from mcp_otel import outputs
from mcp_otel.llm.tracing import import_hooks
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.streams import descriptors
from mcp_otel.process.streams.stdout_guard import streams
from mcp_otel.telemetry.logs import bound_variables
from mcp_otel.telemetry.logs.capture import stdlib

collect_llm_content = import_hooks.collect_content


def start() -> None:
    """Start export, log capture and tracing. A later call applies any new settings."""
    outputs.start()
    _take_over_logging()
    guard_stdout_early()
    if runtime.settings.captures_content:
        collect_llm_content()
    trace_libraries()
    _watch_llm_clients()  # Last, since an instrumentor may log as it starts.


@guarded
def guard_stdout_early() -> None:
    """Under `MCP_OTEL_STDOUT_GUARD=always`, guard stdout before there is a transport."""
    is_wanted = runtime.settings.enabled and runtime.settings.stdout_guard == "always"
    if is_wanted and not (runtime.is_worker or _is_child_of_server()):
        streams.guard_stdout()


@guarded
def trace_libraries() -> None:
    """Switch on the instrumentors that `MCP_OTEL_LIBRARIES` names."""
    if runtime.settings.enabled and runtime.settings.libraries:
        from mcp_otel.telemetry.libraries import instrumentors

        for name in runtime.settings.libraries:
            instrumentors.switch_on(name)


@cache
@guarded
def _take_over_logging() -> None:
    streams.take_stderr()
    stdlib.install()
    register_post_import_hook(_capture_structlog, "structlog")
    register_post_import_hook(_capture_loguru, "loguru")


@cache
@guarded
def _watch_llm_clients() -> None:
    import_hooks.watch()


@guarded
def _capture_structlog(_: ModuleType) -> None:
    from mcp_otel.telemetry.logs.capture import structlog_lines

    bound_variables.install()
    structlog_lines.install()


@guarded
def _capture_loguru(_: ModuleType) -> None:
    from mcp_otel.telemetry.logs.capture import loguru_lines

    loguru_lines.install()


def _is_child_of_server() -> bool:
    """Whether a server started this process. The server reads its stdout, so it needs no guard."""
    if host_stdout := os.environ.get("_MCP_OTEL_RUN_STDOUT"):
        return not descriptors.is_at(1, host_stdout)
    with suppress(OSError):  # Without `run`, only Linux shows that the parent has the guard on.
        parent = Path("/proc", str(os.getppid()))
        output, errors = (parent / "fd/1").stat(), (parent / "fd/2").stat()
        is_guarded = os.path.samestat(output, errors) and not stat.S_ISCHR(output.st_mode)
        return is_guarded and b"MCP_OTEL_STDOUT_GUARD=" in (parent / "environ").read_bytes()
    return False
