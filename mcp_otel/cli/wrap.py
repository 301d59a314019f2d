"""`mcp-otel wrap FILE`: put the stdio servers of a host's configuration behind the proxy."""

import argparse
import difflib
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from mcp_otel.cli import terminal
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.settings import clean
from mcp_otel.core.text import counted, one_line, printable
from mcp_otel.proxy.hosts import servers, storage
from mcp_otel.proxy.hosts.editing import quoted
from mcp_otel.proxy.hosts.servers import ADDITIONS_VARIABLE, DEFAULTS, EntryChange
from mcp_otel.proxy.hosts.syntax import HostFileError

_PRIVACY_NOTICE = """
Each wrapped server now keeps a history on this machine: its calls, its log lines, and the text
of its errors, which may quote what a tool was given (MCP_OTEL_CAPTURE_CONTENT=errors).
Restart the host, use it, then run `mcp-otel report`. `mcp-otel wrap --undo FILE` takes it back."""


def main(argv: list[str]) -> int:
    """Edit one file, or list the files that could be edited."""
    options = _options(argv)
    with terminal.output():
        if options.file is None:
            _list_files()
            return 0
        path = options.file.expanduser()
        try:
            _edit(path, options)
        except (HostFileError, OSError) as error:
            raise CommandError(
                printable(f"{path}: {_reason(error)}. Nothing was changed.")
            ) from None
    return 0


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
    options = parser.parse_args(argv)
    if options.file is None and (options.diff or options.undo or options.endpoint):
        raise CommandError("name the FILE. `mcp-otel wrap` alone lists those that it finds.")
    return options


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", clean(text), re.IGNORECASE):
        raise argparse.ArgumentTypeError("give an address such as http://127.0.0.1:4318")
    return clean(text)


def _edit(path: Path, options: argparse.Namespace) -> None:
    document = storage.read(path)
    if options.undo:
        text, changes = servers.unwrap(document)
    else:
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": options.endpoint} if options.endpoint else {}
        text, changes = servers.wrap(document, _launcher(), DEFAULTS | endpoint)
    if not changes:
        raise HostFileError("it lists no server under mcpServers, servers or mcp_servers")
    if text != document.text and not options.diff:
        storage.replace(path, document.text, text)

    verb = "unwrap" if options.undo else "wrap"
    for change in changes:
        done = f"would {verb}" if options.diff else f"{verb}ped"
        remark = f": {change.remark}" if change.remark else ""
        print(f"{done if change.after else 'left alone':<13}{one_line(change.entry.name)}{remark}")
    if text == document.text:
        print("\nNothing was changed.")
    elif options.diff:
        _show_differences(path, changes)
    else:
        print("\nRestart the host." if options.undo else _PRIVACY_NOTICE)


def _launcher() -> list[str]:
    """Return the command that starts mcp-otel, by its full path, since a host's PATH may differ."""
    started = Path(sys.argv[0])
    folder = started.parent.resolve() if started.stem == "mcp-otel" else None
    script = shutil.which(Path(folder or sysconfig.get_path("scripts"), "mcp-otel").as_posix())
    return [str(Path(script))] if script else [sys.executable, "-P", "-m", "mcp_otel"]


def _show_differences(path: Path, changes: list[EntryChange]) -> None:
    """Print the changed values. A diff of lines could show a secret that is beside a change."""
    print(printable(f"--- {path}"), printable(f"+++ {path}"), sep="\n")
    for entry, after, _ in changes:
        if after:
            print(printable(f"@@ {'.'.join(map(str, entry.key))} @@"))
            old, new = _settings(entry.values), _settings(after)
            matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
            for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
                if kind != "equal":
                    _show_settings("-", old[old_start:old_end])
                    _show_settings("+", new[new_start:new_end])


def _settings(values: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        ("command", str(values["command"])),
        *(("args", str(word)) for word in values.get("args", ())),
        *((f"env.{name}", str(value)) for name, value in values.get("env", {}).items()),
    ]


def _show_settings(sign: str, settings: list[tuple[str, str]]) -> None:
    for name, value in settings:
        is_hidden = name.startswith("env.") and DEFAULTS.get(name[4:]) != value
        # The record of additions is hidden too, because it may repeat an endpoint's password.
        hidden = "(what wrap added, for --undo)" if name == f"env.{ADDITIONS_VARIABLE}" else MASK
        print(printable(f"{sign} {name}: {hidden if is_hidden else quoted(value)}"))


def _list_files() -> None:
    found = storage.known_files()
    for path, host in found.items():
        try:
            entries = servers.entries(storage.read(path))
            wrapped = sum(entry.added is not None for entry in entries)
            summary = f"{counted(len(entries), 'server')}, {wrapped} wrapped"
        except (HostFileError, OSError) as error:
            summary = _reason(error)
        print(printable(f"{host:<16}{path}  ({summary})"))
    if found:
        print("\nNothing was changed. To wrap one: mcp-otel wrap FILE")
    else:
        print("No host's configuration is in its usual place. Name it: mcp-otel wrap FILE")


def _reason(error: HostFileError | OSError) -> str:
    return str(error.strerror if isinstance(error, OSError) else error)
