"""`mcp-otel wrap FILE`: put the stdio servers of a host's configuration behind the proxy."""

import argparse
import difflib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from mcp_otel.cli import terminal
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.settings import clean, resolve
from mcp_otel.core.text import counted, one_line, printable
from mcp_otel.history.files.layout import folder_of
from mcp_otel.proxy.hosts import launcher, obstacles, servers, storage
from mcp_otel.proxy.hosts.editing import quoted
from mcp_otel.proxy.hosts.entries import Entry, entries
from mcp_otel.proxy.hosts.handover import HISTORY_VARIABLE, PYTHON_VARIABLE, RECORD_VARIABLE
from mcp_otel.proxy.hosts.recording import why_not_recorded
from mcp_otel.proxy.hosts.servers import ENDPOINT_VARIABLE, EntryChange
from mcp_otel.proxy.hosts.starting import host_servers
from mcp_otel.proxy.hosts.syntax import Document, HostFileError

_PRIVACY_NOTICE = """
Unless its own settings differ, each wrapped server now keeps a history on this machine: its calls,
its log lines, and the text of its errors, which may quote what a tool was given
(MCP_OTEL_CAPTURE_CONTENT=errors).
Restart the host, use it, then run `mcp-otel report`. `mcp-otel wrap --undo FILE` takes it back."""
_SHARED_NOTICE = """
On Linux and macOS these entries start for everyone, and are observed for those who have mcp-otel
on the host's PATH. They cannot start on Windows, which has no /bin/sh."""
_CACHE_NOTICE = """
This mcp-otel lives in a cache, as uvx's does. Once that is pruned, the servers start unobserved.
To keep it, install it with `uv tool install` and run wrap again."""


def main(argv: list[str]) -> int:
    """Edit one file, or list the files that could be edited."""
    options = _options(argv)
    if options.file is None:
        return _print(list(_list_files()), changed=None)
    path = options.file.expanduser()
    try:
        changes = _edit(path, options)
    except (HostFileError, OSError) as error:
        raise CommandError(
            printable(f"{path}: {_reason(error, path)}. Nothing was changed.")
        ) from None
    is_changed = not options.diff and any(change.after for change in changes)
    return _print(list(_describe(path, changes, options)), changed=path if is_changed else None)


def _options(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mcp-otel wrap",
        description="Put each stdio server in a host's configuration behind `mcp-otel proxy`, with "
        "history on and the text of errors captured. Without FILE, list the configurations found.",
        epilog="example: mcp-otel wrap ~/.cursor/mcp.json",
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="JSON or TOML")
    parser.add_argument("--diff", action="store_true", help="show the changes, and write nothing")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--undo", action="store_true", help="take out what wrap added")
    either.add_argument("--endpoint", type=_url, metavar="URL", help="also send OTLP there")
    either.add_argument(
        "--shared",
        action="store_true",
        help="for a file under version control: write nothing that is particular to this machine",
    )
    options = parser.parse_args(argv)
    if options.file is None and (
        options.diff or options.undo or options.endpoint or options.shared
    ):
        raise CommandError("name the FILE. `mcp-otel wrap` alone lists those that it finds.")
    return options


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", clean(text), re.IGNORECASE):
        raise argparse.ArgumentTypeError("give an address such as http://127.0.0.1:4318")
    return clean(text)


def _edit(path: Path, options: argparse.Namespace) -> list[EntryChange]:
    document = storage.read(path)
    if not (listed := entries(document)):
        raise HostFileError("it lists no server under a key that a known host uses")
    if options.undo:
        edited, changes = servers.unwrap(document)
    elif reason := obstacles.of_file(path, is_shared=options.shared):
        return [EntryChange(entry, None, reason) for entry in listed]
    else:
        edited, changes = _wrap(path, document, options)
    if edited.text != document.text and not options.diff:
        storage.replace(path, document.text, edited.text)
    return changes


def _wrap(
    path: Path, document: Document, options: argparse.Namespace
) -> tuple[Document, list[EntryChange]]:
    # The folder is named in full, because the host may not pass on what decides it in this shell.
    folder = "true" if options.shared else str(folder_of(resolve().settings.history))
    settings = {
        HISTORY_VARIABLE: folder,
        "MCP_OTEL_CAPTURE_CONTENT": "errors",
        "MCP_OTEL_BRIDGE": "session",
        **({ENDPOINT_VARIABLE: options.endpoint} if options.endpoint else {}),
    }
    chosen = launcher.SHARED if options.shared else launcher.local()
    edited, changes = servers.wrap(document, chosen, settings)
    if not options.diff and any(entry.record for entry in entries(edited)):
        launcher.install()
        storage.remember(path)
    return edited, changes


def _describe(path: Path, changes: list[EntryChange], options: argparse.Namespace) -> Iterator[str]:
    for entry, after, remark in changes:
        done = "left alone"
        if after:
            verb = "wrap" if entry._replace(values=after).record else "unwrap"
            done = f"would {verb}" if options.diff else f"{verb}ped"
        yield printable(f"{done:<13}{one_line(entry.name)}{remark and f': {remark}'}")
    is_changed = any(change.after for change in changes)
    if options.diff and is_changed:
        yield from _differences(path, changes)
        return
    wrapped = [] if options.undo else [s for s in host_servers(path) if s.is_wrapped]
    for server in wrapped:
        if reason := why_not_recorded(server):
            yield printable(f"{one_line(server.name)} is not being recorded: {reason}.")
    if not is_changed:
        yield "\nNothing was changed in the file."
    elif not wrapped:
        yield "\nRestart the host."
    else:
        yield _PRIVACY_NOTICE
        if options.shared:
            yield _SHARED_NOTICE
        elif any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents):
            yield _CACHE_NOTICE


def _differences(path: Path, changes: list[EntryChange]) -> Iterator[str]:
    """Show the changed values. A diff of lines could show a secret that is beside a change."""
    yield from (printable(f"--- {path}"), printable(f"+++ {path}"))
    for entry, after, _ in changes:
        if after:
            yield printable(f"@@ {'.'.join(map(str, entry.key))} @@")
            old, new = _settings(entry), _settings(entry._replace(values=after))
            matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
            for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
                if kind != "equal":
                    yield from (_shown("-", *setting) for setting in old[old_start:old_end])
                    yield from (_shown("+", *setting) for setting in new[new_start:new_end])


def _settings(entry: Entry) -> list[tuple[str, str]]:
    program, *args = entry.words
    return [
        (entry.args_field if entry.has_one_list else "command", program),
        *((entry.args_field, word) for word in args),
        *((f"env.{name}", str(value)) for name, value in entry.env.items()),
    ]


def _shown(sign: str, name: str, value: str) -> str:
    # The record is hidden too, because it may hold an endpoint's password.
    if name == f"env.{RECORD_VARIABLE}":
        return f"{sign} {name}: (wrap's default settings, and what it added, for --undo)"
    is_hidden = name.startswith("env.") and name != f"env.{PYTHON_VARIABLE}"
    return printable(f"{sign} {name}: {MASK if is_hidden else quoted(value)}")


def _list_files() -> Iterator[str]:
    found = storage.known_files()
    for path, host in found.items():
        try:
            listed = entries(storage.read(path))
            wrapped = sum(entry.record is not None for entry in listed)
            summary = f"{counted(len(listed), 'server')}, {wrapped} wrapped"
        except (HostFileError, OSError) as error:
            summary = _reason(error, path)
        yield printable(f"{host:<16}{path}  ({summary})")
    if found:
        yield "\nNothing was changed. To wrap one: mcp-otel wrap FILE"
    else:
        yield "No host's configuration is in its usual place. Name it: mcp-otel wrap FILE"


def _print(lines: list[str], changed: Path | None) -> int:
    """Print the lines. If stdout does not take them, a change is still told, on stderr."""
    if sys.stdout is not None:
        with terminal.output():
            try:
                print(*lines, sep="\n")
                return 0
            except OSError:
                # Python flushes stdout once more at exit, which would fail again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if changed:
        print(printable(f"mcp-otel wrap: {changed} was rewritten."), file=sys.stderr)
    return 0 if changed else 1


def _reason(error: HostFileError | OSError, path: Path) -> str:
    if isinstance(error, HostFileError):
        return str(error)
    is_elsewhere = error.filename and Path(error.filename) != path
    return f"{error.filename}: {error.strerror}" if is_elsewhere else str(error.strerror)
