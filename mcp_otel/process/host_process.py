"""Find the host that started this stdio server, so that its servers' requests can be grouped."""

import os
import re
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mcp_otel.core.redact.values import clean_name
from mcp_otel.process.state import ProcessState

_MAX_ANCESTORS = 16
_INTERPRETER = re.compile(r"python[\d.]*t?|pypy[\d.]*|node|bun")
_LAUNCHERS = frozenset(
    {"sh", "bash", "dash", "zsh", "ash", "ksh", "fish", "env", "sudo", "timeout", "time"}
    | {"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "pipenv", "pixi", "mise"}
    | {"conda", "mamba", "micromamba", "npm", "npx", "npx-cli", "pnpm", "yarn", "bunx"}
    | {"dotenv", "op", "doppler", "mcp", "fastmcp", "mcp-otel", "mcp_otel"}
    | {"disclaimer"}  # Claude Desktop starts each server through this on macOS.
    | {"init", "systemd", "launchd", "tini", "docker-init"}  # These adopt a server with no host.
)
_HOSTING_COMMANDS = frozenset({"demo", "check"})
"""With these commands, `mcp-otel` is itself the host."""


class HostProcess(ProcessState):
    """The nearest ancestor that is no launcher or shell."""

    is_per_test = True
    is_client = False
    """Whether a request has come on stdio. Otherwise no ancestor is a client."""

    @cached_property
    def name(self) -> str | None:
        """The program and its process id, such as `code-4242`. Do not read it on an event loop."""
        pid = os.getppid()
        for _ in range(_MAX_ANCESTORS):
            if not pid:
                break
            if not (found := _parent_and_command(pid)):
                return f"process-{pid}"
            program, arguments = _program_of(found[1])
            is_ours = program in ("mcp-otel", "mcp_otel")
            if program not in _LAUNCHERS or (is_ours and _HOSTING_COMMANDS & set(arguments[:1])):
                return f"{clean_name(program)[:32]}-{pid}"
            pid = found[0]
        return None


def _program_of(command: list[str]) -> tuple[str, list[str]]:
    """Return the name of a command's program, or of the script that it runs, and its arguments."""
    # npm writes its whole command over its first word, and a login shell starts with a dash.
    first = "npm" if command[0].startswith("npm ") else command[0].partition(" -")[0]
    program, arguments = Path(first).name.lstrip("-").lower(), command[1:]
    if _INTERPRETER.fullmatch(program):
        while arguments and re.fullmatch(r"-[BEIOPSbmsu]+", arguments[0]):
            arguments = arguments[1:]
        if arguments and not arguments[0].startswith("-"):
            program, arguments = Path(arguments[0]).stem.lower(), arguments[1:]
    return re.sub(r"[^\w.]+", "-", program).strip("-") or "process", arguments


def _parent_and_command(pid: int) -> tuple[int, list[str]] | None:
    with suppress(OSError, ValueError):
        if sys.platform == "linux":
            folder = Path("/proc", str(pid))
            parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[1]
            return int(parent), os.fsdecode((folder / "cmdline").read_bytes()).split("\0")
        if sys.platform != "win32":
            return _ask_ps(pid)
    return None


def _ask_ps(pid: int) -> tuple[int, list[str]]:
    import subprocess

    def column(name: str) -> str:
        command = ["/bin/ps", "-ww", "-o", f"{name}=", "-p", str(pid)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return os.fsdecode(done.stdout).strip()

    return int(column("ppid")), [column("comm"), *column("args").split()[1:]]
