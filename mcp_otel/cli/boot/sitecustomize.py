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

_STARTS_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn")


def _complain(why: object) -> None:
    sys.stderr.write(
        f"mcp-otel: nothing is instrumented, because {sys.executable} cannot load mcp_otel "
        f"({why}). Install mcp-otel into the server's environment.\n"
    )


class _EarlyGuard:
    """Points stdout at stderr until an SDK is imported, for `MCP_OTEL_STDOUT_GUARD=always`.

    This Python may be a launcher, whose child is the server and needs the real stdout. So the guard
    restores stdout when a program is started, and redirects it again at the next import.
    """

    def __init__(self) -> None:
        self._stdout, self._is_on, self._is_over = os.dup(1), False, False
        self._switch(True)
        sys.addaudithook(self._hear)

    def end(self) -> None:
        self._switch(False)
        self._is_over = True
        os.close(self._stdout)

    def _hear(self, event: str, _: object) -> None:
        if not self._is_over and (event == "import" or event in _STARTS_A_PROGRAM):
            self._switch(event == "import")

    def _switch(self, is_on: bool) -> None:
        if is_on != self._is_on:
            self._is_on = is_on
            sys.stdout.flush()
            os.dup2(2 if is_on else self._stdout, 1)


class _WaitForSdk:
    """An import finder that finds no module, and installs mcp-otel when an SDK is imported."""

    def __init__(self, package: str, guard: "_EarlyGuard | None") -> None:
        adapters = os.listdir(os.path.join(package, "adapters", "sdks"))
        self._awaited = {name.partition(".")[0] for name in adapters}
        self._guard = guard

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._awaited:
            self._awaited = set()
            if self._guard:
                self._guard.end()
            try:
                import_module("mcp_otel.autostart").install()
            except Exception as error:
                _complain(error)


def _is_on(variable: str, *words: str) -> bool:
    return os.environ.get(variable, "").replace("\ufeff", "").strip().lower() in words


def _wants_early_guard() -> bool:
    if not (_is_on("MCP_OTEL_STDOUT_GUARD", "always") and sys.stdout and sys.stderr):
        return False
    # Only the host's stdout is guarded. A child of the server has a different one.
    hosts = os.environ.get("_MCP_OTEL_RUN_STDOUT", "")
    if sys.platform == "win32":
        try:
            return bool(import_module("mcp_otel.runtime.descriptors").is_at(1, hosts))
        except Exception:  # This Python may have another release of the package.
            return False
    status = os.fstat(1)
    return hosts == str((status.st_dev, status.st_ino))


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    is_installed = find_spec("mcp_otel") is not None
    if not is_installed and os.environ.get("_MCP_OTEL_RUN_PID") == str(os.getpid()):
        _complain("it is not installed there")
    elif not _is_on("MCP_OTEL_ENABLED", "0", "false", "no", "off"):
        guard = _EarlyGuard() if is_installed and _wants_early_guard() else None
        sys.meta_path.insert(0, _WaitForSdk(os.path.dirname(os.path.dirname(here)), guard))

    # This file shadows the environment's own sitecustomize, which must still run.
    ours = sys.modules.pop("sitecustomize")
    try:
        if find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_start()
