"""The command of a wrapped entry, which starts the server even when mcp-otel is gone.

The system's shell runs a script that is kept outside our installation. Only the script's first
step, a trial run of our interpreter, can fail because of us.
"""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from mcp_otel.proxy.hosts.handover import PYTHON_VARIABLE

_NOTICE = "mcp-otel: this server is not being observed"  # An entry is recognised by these words.
# These scripts stand in the host's file. They have no `${`, which hosts would expand.
_ALONE = f'echo "{_NOTICE}, because {{}}." >&2; exec "$@"'
_LOCAL = '[ -r "$0" ] && . "$0"; ' + _ALONE.format("$0 is gone")
_SHARED = (
    'eval "$(PYTHONHOME= PYTHONPATH= "$0" proxy --launcher </dev/null 2>/dev/null)"; '
    + _ALONE.format("no working $0 is on the PATH")
)
_CMD = ["cmd.exe", "/d", "/c", "call"]
_SCRIPT = Path(__file__).with_suffix(".cmd" if sys.platform == "win32" else ".sh")


class Launcher(NamedTuple):
    """The words that go before a server's command, and the variables that they need."""

    words: list[str]
    env: dict[str, str]


SHARED = Launcher(["/bin/sh", "-c", _SHARED, "mcp-otel"], {})
"""For a file that other people use too. It asks their own mcp-otel for the script."""


def local() -> Launcher:
    """Return the launcher of this installation. It works once `install` has been called."""
    shell = _CMD if sys.platform == "win32" else ["/bin/sh", "-c", _LOCAL]
    return Launcher([*shell, str(state_folder() / _SCRIPT.name)], {PYTHON_VARIABLE: sys.executable})


def word_count(words: list[str]) -> int:
    """Count a launcher's words at the start of a command, of any system. 0 if there is none."""
    if words[1:4] == _CMD[1:] and "mcp-otel" in "".join(words[4:5]):
        return len(_CMD) + 1
    return len(SHARED.words) if words[1:2] == ["-c"] and _NOTICE in "".join(words[2:3]) else 0


def state_folder() -> Path:
    """Return the folder of the script, and of the list of wrapped files."""
    from platformdirs import user_state_path

    return user_state_path("mcp-otel").absolute()


def install() -> None:
    """Copy the script out of the package, unless it is there already."""
    from mcp_otel.core.atomic_write import replace_file

    path = state_folder() / _SCRIPT.name
    line_end = "\r\n" if sys.platform == "win32" else "\n"
    script = _SCRIPT.read_text("utf-8").replace("\n", line_end).encode()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    if (installed := path.read_bytes()) != script:
        replace_file(path, installed, script)


def script_for_this_interpreter() -> str:
    """Return what `proxy --launcher` prints, and a shared entry runs."""
    return f"{PYTHON_VARIABLE}={shlex.quote(sys.executable)}\n{_SCRIPT.read_text('utf-8')}"
