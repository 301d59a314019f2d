"""Loaded at start-up by each Python under `mcp-otel run`, through PYTHONPATH.

That Python may be of any age and may lack mcp-otel, so this file stands alone. It does nothing
more until `mcp` is imported, which leaves child processes that serve nothing as they were.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def _complain(why: object) -> None:
    sys.stderr.write(
        f"mcp-otel: nothing is instrumented, because {sys.executable} cannot load mcp_otel "
        f"({why}). Install mcp-otel into the server's environment.\n"
    )


class _WaitForSdk:
    """An import finder that finds nothing, and only notices the first import of an SDK."""

    waiting = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self.waiting and name in ("mcp", "fastmcp"):
            self.waiting = False
            try:
                import_module("mcp_otel.adapters.auto").install()
            except Exception as error:
                _complain(error)


def _start() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120  pathlib would add to every start-up.
    sys.path[:] = [entry for entry in sys.path if entry != here]
    is_the_command = os.environ.pop("_MCP_OTEL_RUN_PID", None) == str(os.getpid())
    if is_the_command and not find_spec("mcp_otel"):
        _complain("it is not installed there")
    else:
        sys.meta_path.insert(0, _WaitForSdk())

    # This file hides the environment's own sitecustomize, which must still run.
    ours = sys.modules.pop("sitecustomize")
    try:
        if find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_start()
