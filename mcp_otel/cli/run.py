"""`mcp-otel run -- CMD...`: become CMD, with every MCP server that it builds instrumented."""

import os
import sys

from mcp_otel.core.mistakes import CommandError
from mcp_otel.runtime.descriptors import identity

_USAGE = "usage: mcp-otel run -- CMD [ARG ...]\n\nRun CMD with each MCP server in it instrumented."
_BOOT = os.path.join(os.path.dirname(__file__), "boot")  # noqa: PTH118, PTH120  pathlib is slow to load.


def main(argv: list[str]) -> int:
    """Replace this process with the command, or on Windows wait for it."""
    if argv[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    command = argv[1:] if argv[:1] == ["--"] else argv
    if not command or not command[0]:
        raise CommandError("name the server's command, as in `mcp-otel run -- python server.py`.")
    if flag := _isolating_flag(command):
        print(
            f"mcp-otel: nothing is instrumented, because Python's {flag} keeps it from loading. "
            "Leave that flag out, or call mcp_otel.instrument(server) in the code.",
            file=sys.stderr,
            flush=True,
        )

    paths = [
        it for it in os.environ.get("PYTHONPATH", "").split(os.pathsep) if it not in ("", _BOOT)
    ]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([_BOOT, *paths]),
        "_MCP_OTEL_RUN_PID": str(os.getpid()),
        # A host often starts us by our full path, with a PATH that lacks our environment.
        "PATH": os.environ.get("PATH", os.defpath) + os.pathsep + os.path.dirname(sys.executable),  # noqa: PTH120
    }
    if "MCP_OTEL_STDOUT_GUARD" in environment:  # By this, the server is told from its children.
        environment["_MCP_OTEL_RUN_STDOUT"] = str(identity(1))
    try:
        if sys.platform == "win32":
            return _spawn(command, environment)
        os.execvpe(command[0], command, environment)
    except OSError as error:
        problem = f"cannot run {command[0]!r}: {error.strerror}."
        if command[0].endswith(".py"):
            problem += " Name the interpreter too, as in `mcp-otel run -- python server.py`."
        print(f"mcp-otel run: {problem}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _isolating_flag(command: list[str]) -> str | None:
    if os.path.basename(command[0]).lower().startswith("python"):  # noqa: PTH119
        for word in command[1:]:
            if not word.startswith("-") or word[1:2] in ("", "-", "c", "m", "W", "X"):
                break
            if set(word) & set("EIS"):
                return word
    return None


def _spawn(command: list[str], environment: dict[str, str]) -> int:
    import shutil
    import signal
    import subprocess

    program = shutil.which(command[0], path=environment["PATH"]) or command[0]
    child = subprocess.Popen([program, *command[1:]], env=environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The console sends Ctrl-C to the child as well.
    return child.wait()
