"""`mcp-otel run -- CMD...`: execute CMD, with every MCP server that it builds instrumented."""

import os
import sys
from contextlib import suppress

from mcp_otel.core.command_error import CommandError
from mcp_otel.core.protocol import PROXY_VARIABLE
from mcp_otel.process.streams.descriptors import address

_USAGE = """\
usage: mcp-otel run -- CMD [ARG ...]

Run CMD with each Python MCP server in it instrumented. For other languages, see `mcp-otel proxy`.

example: mcp-otel run -- python server.py"""
_NOT_PYTHON = frozenset(
    {"node", "nodejs", "npx", "npm", "pnpm", "pnpx", "yarn", "tsx", "ts-node", "bun", "bunx"}
    | {"deno", "go", "java", "jbang", "dotnet", "dnx", "cargo", "ruby", "php", "perl", "swift"}
    | {"docker", "podman"}
)
_BOOT_DIRECTORY = os.path.join(os.path.dirname(__file__), "boot")  # noqa: PTH118, PTH120  pathlib is slow to load.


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
    elif other := _non_python_runtime(command):
        print(
            f"mcp-otel: {other} is not Python, so `run` records nothing of a server in it. "
            "Use `mcp-otel proxy -- CMD`, which works with any language.",
            file=sys.stderr,
            flush=True,
        )

    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    paths = [path for path in given if path not in ("", _BOOT_DIRECTORY)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([_BOOT_DIRECTORY, *paths]),
        "_MCP_OTEL_RUN_PID": str(os.getpid()),
        # A host often starts us by our full path, with a PATH that lacks our environment.
        "PATH": os.environ.get("PATH", os.defpath) + os.pathsep + os.path.dirname(sys.executable),  # noqa: PTH120
    }
    # The start-up hook compares its stdout with this, to tell the server from its children.
    if "MCP_OTEL_STDOUT_GUARD" in environment:
        environment["_MCP_OTEL_RUN_STDOUT"] = address(1)
    try:
        if sys.platform == "win32":
            return _spawn(command, environment)
        os.execvpe(command[0], command, environment)
    except OSError as error:
        problem = f"cannot run {command[0]!r}: {error.strerror}."
        if command[0].endswith(".py"):
            problem += " Name the interpreter too, as in `mcp-otel run -- python server.py`."
        print(f"mcp-otel run: {problem}", file=sys.stderr)
        if PROXY_VARIABLE not in os.environ:  # The proxy quotes that line itself.
            from mcp_otel.cli.proxy import note_failed_launch

            note_failed_launch(command, None, error)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _isolating_flag(command: list[str]) -> str | None:
    """Return the Python flag, if any, that keeps our `sitecustomize` from loading."""
    if os.path.basename(command[0]).lower().startswith("python"):  # noqa: PTH119
        for word in command[1:]:
            if not word.startswith("-") or word[1:2] in ("", "-", "c", "m", "W", "X"):
                break
            if set(word) & set("EIS"):
                return word
    return None


def _non_python_runtime(command: list[str]) -> str | None:
    """Return the name of the command's runtime, if it is known not to be Python."""
    for words in (command, _shebang_words(command[0])):
        for word in words:
            name = word.replace("\\", "/").rpartition("/")[2].lower()
            name = name.removesuffix(".exe").removesuffix(".cmd")
            if name in _NOT_PYTHON:
                return name
            if not (name in ("env", "cmd") or word.lower() in ("-s", "/c") or "=" in word):
                break
    return None


def _shebang_words(program: str) -> list[str]:
    """Return the words of a script's `#!` line. The commands that npm installs have one."""
    for folder in [""] if os.sep in program else os.get_exec_path():
        path = os.path.join(folder, program)  # noqa: PTH118
        if os.path.isfile(path):  # noqa: PTH113
            with suppress(OSError), open(path, "rb") as script:  # noqa: PTH123
                line = script.readline(256)
                return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    return []


def _spawn(command: list[str], environment: dict[str, str]) -> int:
    """Run the command as a child and wait for it, since Windows cannot replace a process."""
    import shutil
    import signal
    import subprocess

    from mcp_otel.proxy.relay import windows

    program = shutil.which(command[0], path=environment["PATH"]) or command[0]
    child = subprocess.Popen(windows.command_line([program, *command[1:]]), env=environment)
    windows.end_with_us(child.pid)  # A host ends a server by killing this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The console sends Ctrl-C to the child as well.
    return child.wait()
