"""The start-up hook that each Python under `mcp-otel run` loads through PYTHONPATH.

That Python may be old and may lack mcp-otel, so this file depends on nothing else. It only waits
for an SDK to be imported, so a child process that is no MCP server runs unchanged.
"""

# This file uses os.path, because importing pathlib would slow every start-up.
# ruff: noqa: PTH118, PTH120, PTH208
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import TracebackType

_PROCESS_START_EVENTS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn")


def _warn_not_loaded(reason: object) -> None:
    sys.stderr.write(
        f"mcp-otel: nothing is instrumented, because {sys.executable} cannot load mcp_otel "
        f"({reason}). Install mcp-otel into the server's environment.\n"
    )


class _EarlyStdoutGuard:
    """Points stdout at stderr until an SDK is imported, for `MCP_OTEL_STDOUT_GUARD=always`.

    This Python may be a launcher, whose child is the server and needs the real stdout. So the guard
    restores stdout when a program is started, and redirects it again at the next import.
    """

    def __init__(self) -> None:
        self._stdout, self._is_redirected, self._has_ended = os.dup(1), False, False
        self._redirect(True)
        sys.addaudithook(self._on_audit_event)

    def end(self) -> None:
        self._redirect(False)
        self._has_ended = True
        os.close(self._stdout)

    def _on_audit_event(self, event: str, _: object) -> None:
        if not self._has_ended and (event == "import" or event in _PROCESS_START_EVENTS):
            self._redirect(event == "import")

    def _redirect(self, is_redirected: bool) -> None:
        if is_redirected != self._is_redirected:
            self._is_redirected = is_redirected
            sys.stdout.flush()
            os.dup2(2 if is_redirected else self._stdout, 1)


class _SdkImportHook:
    """An import finder that finds no module, and installs mcp-otel when an SDK is imported."""

    def __init__(self, package: str, guard: "_EarlyStdoutGuard | None") -> None:
        adapters = os.listdir(os.path.join(package, "sdks", "servers"))
        self._sdk_packages = {name.partition(".")[0] for name in adapters}
        self._guard = guard

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._sdk_packages:
            self._sdk_packages = set()
            if self._guard:
                self._guard.end()
            try:
                import_module("mcp_otel.autostart").install()
            except Exception as error:
                _warn_not_loaded(error)


def _record_crashes() -> None:
    """Have the history tell of a server that dies in its imports, before it is instrumented."""
    stock = sys.excepthook

    def hook(
        kind: "type[BaseException]", error: BaseException, trace: "TracebackType | None"
    ) -> None:
        stock(kind, error, trace)
        is_command = os.environ.get("_MCP_OTEL_RUN_PID") == str(os.getpid())
        if isinstance(error, Exception) and (is_command or "mcp.server" in sys.modules):
            try:
                import_module("mcp_otel.autostart").record_crash(error)
            except Exception as fault:
                _warn_not_loaded(fault)

    sys.excepthook = hook


def _is_set_to(variable: str, *words: str) -> bool:
    return os.environ.get(variable, "").replace("\ufeff", "").strip().lower() in words


def _wants_early_guard() -> bool:
    if not (_is_set_to("MCP_OTEL_STDOUT_GUARD", "always") and sys.stdout and sys.stderr):
        return False
    # Only the host's stdout is guarded. A child of the server has a different one.
    host_stdout = os.environ.get("_MCP_OTEL_RUN_STDOUT", "")
    if sys.platform == "win32":
        try:
            return bool(import_module("mcp_otel.process.streams.descriptors").is_at(1, host_stdout))
        except Exception:  # This Python may have another release of the package.
            return False
    status = os.fstat(1)
    return host_stdout == str((status.st_dev, status.st_ino))


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    is_installed = find_spec("mcp_otel") is not None
    if not is_installed and os.environ.get("_MCP_OTEL_RUN_PID") == str(os.getpid()):
        _warn_not_loaded("it is not installed there")
    elif not _is_set_to("MCP_OTEL_ENABLED", "0", "false", "no", "off"):
        guard = _EarlyStdoutGuard() if is_installed and _wants_early_guard() else None
        sys.meta_path.insert(0, _SdkImportHook(os.path.dirname(os.path.dirname(here)), guard))
        if is_installed and not _is_set_to("MCP_OTEL_HISTORY", "", "0", "false", "no", "off"):
            _record_crashes()

    # This file shadows the environment's own sitecustomize, which must still run.
    ours = sys.modules.pop("sitecustomize")
    try:
        if find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_start()
