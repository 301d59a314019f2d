"""Tell whether wrapped entries are being recorded, and where."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from mcp_otel.core.settings import resolve
from mcp_otel.core.text import one_line
from mcp_otel.history.files.layout import folder_of
from mcp_otel.proxy.hosts import handover, launcher, storage
from mcp_otel.proxy.hosts.starting import HostServer, host_servers
from mcp_otel.proxy.hosts.syntax import HostFileError

_REMEDY = "Run `mcp-otel wrap` on its file again"


def why_not_recorded(server: HostServer) -> str | None:
    """Return why a wrapped entry leaves no history, and what to do, or None if it leaves one."""
    if not server.is_wrapped or server.is_disabled:
        return None
    program, script = server.launcher[0], server.launcher[-1]
    if not launcher.word_count(server.launcher):
        if has_lost_its_proxy(server):
            return f"it cannot start, because {program} is gone. {_REMEDY}"
    elif (python := server.env.get(handover.PYTHON_VARIABLE)) is None:
        if not shutil.which(script, path=server.env.get("PATH")):
            return f"{script} is not on the PATH. Install it, as with `uv tool install`"
    elif not os.path.isfile(script):  # noqa: PTH113  Path's can raise.
        return f"its launcher, {script}, is gone. {_REMEDY}"
    elif not _runs_the_proxy(python):
        return f"{python} is gone or cannot run mcp-otel. {_REMEDY}"
    if history_folder(server) is None:
        return "its own MCP_OTEL_HISTORY or MCP_OTEL_ENABLED turns the history off"
    return None


def has_lost_its_proxy(server: HostServer) -> bool:
    """Whether an entry of version 1, which has no fallback, names a program that is gone."""
    is_version_1 = server.is_wrapped and not launcher.word_count(server.launcher)
    return is_version_1 and not shutil.which(server.launcher[0])


def history_folder(server: HostServer) -> Path | None:
    """Return the folder that a wrapped entry writes to, or None if its history is off."""
    env = dict(server.env)
    handover.receive(env)
    settings = resolve(environ=env).settings
    if not (settings.enabled and settings.history):
        return None
    without_xdg = Path.home() / ".local/state/mcp-otel/history"
    if settings.history is True and not folder_of(True).exists() and without_xdg.exists():
        return without_xdg  # The host has not passed XDG_STATE_HOME on to a shared entry.
    return folder_of(settings.history)


def default_folder() -> Path:
    """Return the user's history folder, or, if there is none, the one that wrapped entries use."""
    if (own := folder_of(True)).exists():
        return own
    folders = (history_folder(server) for _, server in _wrapped_servers())
    return next((folder for folder in folders if folder and folder.exists()), own)


def missing_from(folder: Path, only: str | None, *, is_default: bool) -> list[str]:
    """Return sentences on the wrapped entries whose calls a reader of `folder` would miss.

    `only` is a server's name in lower case. A folder that the user named concerns only its writers.
    """
    findings = []
    for path, server in _wrapped_servers():
        own_folder = history_folder(server)
        if only not in (None, server.name.casefold()) or not (is_default or own_folder == folder):
            continue
        finding = _not_recorded(server)
        if not finding and own_folder and own_folder.resolve() != folder.resolve():
            finding = f"recorded in {own_folder}. Read that with --dir."
        findings.append((server.name, path, finding))
    return _sentences(findings)


def unrecorded() -> list[str]:
    """Return sentences on the wrapped entries of this user's that leave no history."""
    return _sentences((one.name, path, _not_recorded(one)) for path, one in _wrapped_servers())


def _not_recorded(server: HostServer) -> str | None:
    reason = why_not_recorded(server)
    return reason and f"not being recorded: {reason}."


def _sentences(findings: Iterable[tuple[str, Path, str | None]]) -> list[str]:
    """The entries of one file that have the same finding share a sentence."""
    groups = defaultdict(list)
    for name, path, finding in findings:
        if finding:
            groups[path, finding].append(name)
    return [
        one_line(", ".join(names), 1000)
        + one_line(f" (in {path}) {'are' if names[1:] else 'is'} {finding}", 1000)
        for (path, finding), names in groups.items()
    ]


def _wrapped_servers() -> Iterator[tuple[Path, HostServer]]:
    trusted = [*storage.user_files(), *storage.wrapped_files()]
    for path in dict.fromkeys([*trusted, *storage.known_files()]):
        with suppress(HostFileError, OSError):
            is_wrapped = storage.mentions(path, handover.RECORD_VARIABLE)
            for server in host_servers(path) if is_wrapped else ():
                # A project's file may be anyone's, so an interpreter that it names is not tried.
                is_safe = path in trusted or handover.PYTHON_VARIABLE not in server.env
                if server.is_wrapped and not server.is_disabled and is_safe:
                    yield path, server


@cache
def _runs_the_proxy(python: str) -> bool:
    """Try an interpreter as the launcher does. Another one must load our dependencies too."""
    modules = "mcp_otel.proxy.hosts.handover" + ", mcp_otel.startup" * (python != sys.executable)
    trial = [python, "-E", "-P", "-c", f"import {modules}"]
    try:
        return subprocess.run(trial, input=b"", capture_output=True, timeout=30).returncode == 0
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return False
