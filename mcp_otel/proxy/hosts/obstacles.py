"""Say why a file or an entry cannot be wrapped safely."""

import os
import platform
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from mcp_otel.proxy.hosts.entries import Entry, lookup
from mcp_otel.proxy.hosts.syntax import Document, HostFileError

_WINDOWS_COMMAND = re.compile(r"[a-z]:[\\/].*|.*\.(cmd|bat)|(cmd|wsl|powershell)(\.exe)?", re.I)
_OUR_PROGRAM = re.compile(r"mcp[-_]otel(\.exe|\[[\w,]*\])?((@|==)[\w.]+)?$", re.IGNORECASE)
_OUR_COMMANDS = {
    "proxy": "it is behind the proxy already",
    "serve": "it runs `mcp-otel serve`, whose calls would fill the history that it reads",
}
# Any other address may hold a key, so it is not printed.
_PLAIN_URL = re.compile(r"https?://[\w.:-]+(/(mcp|sse|api|v\d+))*/?", re.ASCII)


def of_file(path: Path, *, is_shared: bool) -> str | None:
    """Return why no entry of a file may be wrapped, or None."""
    if _is_of_another_system(path.resolve()):
        system = "WSL" if sys.platform == "win32" else "Windows"
        return f"a host on {system} reads this file, and cannot start our launcher; run wrap there"
    if is_shared and sys.platform == "win32":
        return "on Windows, wrap cannot write an entry that starts for someone without mcp-otel"
    if not is_shared and any(map(_is_under_version_control, {path.absolute(), path.resolve()})):
        return "the file is under version control; --shared writes no path of this machine"
    return None


def of_entry(document: Document, entry: Entry) -> str | None:
    """Return why an entry cannot be wrapped, or None. Raise if no host could read it either."""
    if entry.url is not None:
        url = entry.url if _PLAIN_URL.fullmatch(entry.url) else "URL"
        return f"it is an HTTP server; to observe it, use `mcp-otel proxy -- mcp-remote {url}`"
    if not entry.values.get(entry.command_field):
        return "it has no command"
    for name, shape, wanted in (
        (entry.command_field, str | list, "be text"),
        (entry.args_field, list, "be a list"),
        (entry.env_field, dict, "hold names and values"),
    ):
        if name in entry.values and entry.values[name] is None:
            return f"its {name} is null; remove that key"
        if name in entry.values and not isinstance(entry.values[name], shape):
            raise HostFileError(f"{document.describe((*entry.key, name))} must {wanted}")
    return where_it_runs(entry) or _of_host(entry) or _of_command(entry)


def where_it_runs(entry: Entry) -> str | None:
    """Say that the host starts an entry on another machine, if it does."""
    for name in ("environment_id", "experimental_environment", "remote"):  # Codex's, and Zed's
        if (place := entry.values.get(name)) and str(place).strip().lower() != "local":
            return f"it runs on another machine ({name})"
    return None


def _of_host(entry: Entry) -> str | None:
    if lookup(entry.values, ("dev", "debug")):
        return "the host's debugger (dev.debug) must start node or python itself"
    if entry.values.get("sandboxEnabled"):
        return "its sandbox (sandboxEnabled) would not let the proxy write a history"
    if sys.platform == "darwin" and any(name.startswith("DYLD_") for name in entry.env):
        return "macOS would remove its DYLD_ variables on the way through the launcher"
    return None


def _of_command(entry: Entry) -> str | None:
    words = entry.words
    for word, following in pairwise(words):
        if following in _OUR_COMMANDS and _OUR_PROGRAM.search(word):
            return _OUR_COMMANDS[following]
    if sys.platform != "win32" and _WINDOWS_COMMAND.fullmatch(words[0]):
        return "its command is for a host on Windows; run wrap there"
    # Hosts quote only the arguments that have a space.
    if sys.platform == "win32" and any(re.search(r'[%^"\n]|^\S*[&|<>]\S*$', w) for w in words):
        return 'cmd.exe, which runs the launcher, would change an argument with one of &|<>^%"'
    program, *rest = words[0].split() or [""]
    if rest and (os.path.isfile(program) or not re.search(r"[/\\]", program)):  # noqa: PTH113
        return "its command is a whole command line; move the arguments to args"
    return None


def _is_of_another_system(path: Path) -> bool:
    if sys.platform == "win32":
        return path.drive.lower().startswith(("\\\\wsl$", "\\\\wsl.localhost"))
    is_wsl = "WSL_DISTRO_NAME" in os.environ or "microsoft" in platform.release().lower()
    drive = r"/mnt/[a-z]/|^/[a-z]/Users/" if is_wsl else r"/mnt/[a-z]/Users/"
    return bool(re.search(rf"{drive}|/AppData/(Roaming|Local)/", str(path), re.IGNORECASE))


def _is_under_version_control(path: Path) -> bool:
    """Ask git whether it tracks a file. In a checkout that git cannot read, assume that it does."""
    markers = (".git", ".hg", ".svn", ".jj")
    if not any(os.path.lexists(folder / marker) for folder in path.parents for marker in markers):
        return False
    git = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "-C", str(path.parent)]
    try:
        listed = subprocess.run(
            [*git, "ls-files", "--", path.name], capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return True
    return bool(listed.returncode or listed.stdout)
