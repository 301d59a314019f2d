"""`mcp-otel check FILE`: try the entries of a host's file side by side, and tell their health."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mcp_otel.cli.check.child import ENDING_SIGNALS
from mcp_otel.cli.check.trial import Outcome, Trial
from mcp_otel.cli.check.verdict import judge
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.redact.redactor import Redactor
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.report import health
from mcp_otel.history.report.health import NEVER_STARTED, WORKING, Health, Note, health_of
from mcp_otel.proxy.hosts import recording
from mcp_otel.proxy.hosts.starting import HostServer, host_servers
from mcp_otel.proxy.hosts.syntax import HostFileError

MAX_AT_ONCE = 8
_SHORT_LIST = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER")
"""Claude Desktop and Codex pass on no more of their environment than about this."""
_PLAIN_VARIABLE = re.compile(r"\$\{?(?!CLAUDE_)[A-Z_][A-Z0-9_]*\}?")


def check_file(file: str, timeout_s: float) -> int:
    """Print each entry's health. Return 1 if any entry fails, and otherwise 0."""
    path = Path(os.path.expanduser(file))  # noqa: PTH111  Path's can raise.
    servers = _read(path)
    inherited, origin = dict(os.environ), "environment"
    if sys.platform != "win32" and re.search(r"claude_desktop_config|\.toml", path.name.lower()):
        inherited = {name: inherited[name] for name in _SHORT_LIST if name in inherited}
        origin = "PATH"
    _say(f"{counted(len(servers), 'server')} in {path}, each given {timeout_s:g} s to answer")
    print()

    found: list[Health] = []
    untried: list[tuple[str, str]] = []
    trials = []
    for server in servers:
        if reason := _why_not_tried(server):
            untried.append((server.name, f"not tried: {reason}"))
        elif reason := _why_it_cannot_start(server):
            found.append(health_of(server.name, NEVER_STARTED, Note(server.name, reason)))
        else:
            trials.append(Trial(server, inherited, timeout_s))
    for trial, outcome in zip(trials, _run(trials), strict=True):
        server = trial.server
        if outcome.denied_with and not any(map(Redactor().is_secret, server.headers)):
            reason = f"it answers HTTP {outcome.denied_with}, and only the host can sign in"
            untried.append((server.name, f"reached, but not tried further: {reason}"))
        else:
            found.append(judge(trial, outcome, _notes(server)))
    _show(found, untried)
    if any(trial.server.command for trial in trials):
        _say(f"The servers had this shell's {origin}. A host's may differ.")
    return int(any(each.state != WORKING for each in found))


def _read(path: Path) -> list[HostServer]:
    try:
        if servers := host_servers(path):
            return servers
        problem = "it lists no server under a key that a known host uses"
    except HostFileError as error:
        problem = str(error)
    except OSError as error:
        problem = str(error.strerror)
    raise CommandError(one_line(f"{path}: {problem}.", 1000))


def _why_not_tried(server: HostServer) -> str | None:
    if server.is_disabled:
        return "it is disabled"
    if server.is_remote and server.url is None:
        return "the host starts it on another machine"
    if server.url and (server.is_sse or not re.match(r"https?://|\$", server.url, re.IGNORECASE)):
        return "its address is not one of Streamable HTTP, the only kind that this check tries"
    if server.url and server.unresolved:
        return f"nothing was sent, since {server.unresolved[0]} has no value here"
    for variable in server.unresolved:
        if variable.startswith("$") and not _PLAIN_VARIABLE.fullmatch(variable):
            return f"only the host can fill in {variable}"
    return None


def _why_it_cannot_start(server: HostServer) -> str | None:
    if not (server.command or server.url):
        return "it has no command and no address"
    if recording.has_lost_its_proxy(server):
        return recording.why_not_recorded(server)
    files = (each for each in server.unresolved if not each.startswith("$"))
    return next((f"its {file} cannot be read" for file in files), None)


def _notes(server: HostServer) -> list[Note]:
    notes = []
    if unset := ", ".join(dict.fromkeys(server.unresolved)):
        notes.append(Note(server.name, f"this shell has no value for {unset}"))
    if reason := recording.why_not_recorded(server):
        notes.append(Note(server.name, f"it is not being recorded: {reason}"))
    return notes


def _run(trials: list[Trial]) -> list[Outcome]:
    """Run the trials. Even after Ctrl-C, every server has ended when this returns or raises."""
    pool = ThreadPoolExecutor(MAX_AT_ONCE)
    try:
        return list(pool.map(Trial.run, trials))
    except BaseException:
        for number in ENDING_SIGNALS:  # A second Ctrl-C must not cut the ending short.
            signal.signal(number, signal.SIG_IGN)
        pool.shutdown(wait=False, cancel_futures=True)
        for trial in trials:
            trial.interrupt()
        raise
    finally:
        pool.shutdown()


def _show(found: list[Health], untried: list[tuple[str, str]]) -> None:
    found = sorted(found, key=health.worst_first)
    notable = [each for each in found if each.cause or each.notes]
    # Nothing follows these lines, so each server is told whole rather than fitted to a screen.
    for group in (*([each] for each in notable), found[len(notable) :]):
        for line in health.lines(group):
            print(line)
    for name, reason in untried:
        _say(f"{name}: {reason}")
    working = sum(each.state == WORKING for each in found)
    print(f"\n{working} working, {len(found) - working} failed, {len(untried)} not tried.")


def _say(text: str) -> None:
    print(one_line(text, 1000))
