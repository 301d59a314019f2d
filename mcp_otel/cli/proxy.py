"""`mcp-otel proxy -- CMD...`: relay between a host and a stdio server in any language.

The server is started before any large import, so that the server and the proxy load in parallel.
"""

import os
import re
import sys
import time
from contextlib import suppress

from mcp_otel.core.command_error import CommandError
from mcp_otel.proxy.hosts import handover
from mcp_otel.proxy.relay.launch import RelayedProcess, exit_as

_USAGE = """\
usage: mcp-otel proxy [--name NAME] -- CMD [ARG ...]

Run the stdio server CMD, in any language, and record its requests, logs and stderr.

options:
  --name NAME  the server's name in the telemetry (default: the name that it gives itself)

example: mcp-otel proxy --name memory -- npx -y @modelcontextprotocol/server-memory"""
_LAUNCHERS = r"npx|npm|pnpm|yarn|bunx?|node|deno|uvx?|pipx|python[\d.]*|java|go|dotnet|run|dlx|exec"


def main(argv: list[str]) -> int:
    """Relay until the server exits, and then exit with the same status or signal."""
    if argv[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    if argv == ["--launcher"]:  # Wrapped entries of every release run this, to see that we work.
        from mcp_otel.proxy.hosts import launcher

        sys.stdout.buffer.write(os.fsencode(launcher.script_for_this_interpreter()))
        return 0
    name, command = _options(argv)
    name = handover.receive(os.environ) or name
    try:
        child = RelayedProcess(command, name)
    except OSError as error:
        advice = "After --, give the program and its arguments as separate words."
        if isinstance(error, FileNotFoundError) and not re.search(r"[\s/\\]", command[0]):
            advice = "A host often has a short PATH, so give the program's full path."
        problem = f"cannot start {command[0]!r}: {error.strerror}. {advice}"
        print(f"mcp-otel proxy: {problem}", file=sys.stderr)
        note_failed_launch(command, name, error)
        return 127 if isinstance(error, FileNotFoundError) else 126

    try:
        _import_asyncio()
        import asyncio

        import mcp_otel.entry
        import mcp_otel.proxy.relay.relay  # noqa: F401
    except Exception as error:
        from mcp_otel.proxy.relay.copying import copy_until_exit

        problem = f"this server is not being observed, because mcp-otel cannot be loaded: {error}"
        print(f"mcp-otel: {problem}", file=sys.stderr, flush=True)
        exit_as(copy_until_exit(child))

    # `asyncio.run` would handle SIGINT and cancel the requests that are still in flight.
    asyncio.new_event_loop().run_until_complete(_relay(child, name, _guess_server_name(command)))
    return 0


def _import_asyncio() -> None:
    """Import asyncio without OpenSSL, which costs 6 MB, unless the proxy may call a model.

    asyncio is made to do without `ssl`, and the exporters can still import it.
    """
    is_hidden = "ssl" not in sys.modules and not os.environ.get("MCP_OTEL_MODELS")
    if is_hidden:
        sys.modules["ssl"] = None  # type: ignore[assignment]
    try:
        import asyncio  # noqa: F401
    finally:
        if is_hidden:
            del sys.modules["ssl"]


def _options(argv: list[str]) -> tuple[str | None, list[str]]:
    name, words = None, list(argv)
    while words and words[0].startswith("-"):
        option, has_value, value = words.pop(0).partition("=")
        if option == "--":
            break
        if option != "--name":
            raise CommandError(f"{option} is not an option. The server's command goes after --.")
        name = value if has_value else words.pop(0) if words[:1] not in ([], ["--"]) else ""
        if not (name := name.strip()):
            raise CommandError("--name needs a name, as in `--name notes`.")
    if not words or not words[0]:
        raise CommandError("name the server's command, as in `mcp-otel proxy -- node server.js`.")
    return name, words


def _guess_server_name(command: list[str]) -> str:
    """Guess a server's name from its command. Option values may be secrets, so none is used."""
    name = ""
    for word in command:
        if word.startswith("-") and word not in ("-y", "--yes", "-m", "-u", "-jar"):
            break
        if not word.startswith("-"):
            name = os.path.splitext(os.path.basename(word))[0].partition("@")[0] or name  # noqa: PTH119, PTH122
            if not re.fullmatch(_LAUNCHERS, name):
                break
    return name


def note_failed_launch(command: list[str], name: str | None, error: OSError) -> None:
    """Record a server's command that could not be run."""
    with suppress(ImportError):  # The message on stderr and the exit status matter more.
        from mcp_otel import entry

        if entry.start_export(is_proxy=True):
            from mcp_otel.proxy.observing.server_start import record_failed_launch

            known_as = name or _guess_server_name(command)
            record_failed_launch(command[0], known_as, error, is_guess=name is None)


async def _relay(child: RelayedProcess, name: str | None, program: str) -> None:
    from mcp_otel import entry
    from mcp_otel.process.runtime import runtime
    from mcp_otel.proxy.relay.relay import Relay, report_fault

    relay, observer, launched_s = Relay(child), None, time.perf_counter()
    try:
        if entry.start_export(is_proxy=True):
            from mcp_otel.proxy.observing.observer import Observer

            observer = Observer(relay, name, program, launched_s)
    except Exception as error:
        report_fault(error)
    status = await relay.run(observer)
    runtime.flush_soon()
    await relay.drain()
    runtime.end()
    exit_as(status)
