"""Put the stdio servers of a host's file behind the proxy, and take them out again.

`wrap` records its additions in the entry itself, so undoing needs no backup and still works after a
host has rewritten its file.
"""

import os
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import pairwise
from typing import Any, NamedTuple

from mcp_otel.proxy.hosts.editing import Editor, Value, quoted
from mcp_otel.proxy.hosts.syntax import Document, HostFileError, Key

ADDITIONS_VARIABLE = "_MCP_OTEL_WRAP"
"""The variable that lists what was added: `args`, `env`, and each `NAME=value`."""
DEFAULTS = {"MCP_OTEL_HISTORY": "true", "MCP_OTEL_CAPTURE_CONTENT": "errors"}

_SECTIONS: tuple[Key, ...] = (
    ("mcpServers",),
    ("servers",),
    ("mcp_servers",),
    ("mcp", "servers"),  # VS Code's settings.json
    ("mcp.servers",),
)


class Entry(NamedTuple):
    """One server in a host's list."""

    key: Key
    values: Any

    @property
    def name(self) -> str:
        return str(self.key[-1])

    @property
    def added(self) -> dict[str, str] | None:
        """The additions that `wrap` recorded, or None if it has not wrapped this entry."""
        match self.values:
            case {"env": dict(env), "args": list(args)} if (
                ADDITIONS_VARIABLE in env and _proxy_argument_count(args)
            ):
                return dict(
                    word.partition("=")[::2] for word in str(env[ADDITIONS_VARIABLE]).split()
                )
        return None


class EntryChange(NamedTuple):
    """The result for one entry. `after` holds its new values, or None if it is unchanged."""

    entry: Entry
    after: dict[str, Any] | None
    remark: str = ""


def entries(document: Document) -> list[Entry]:
    """List the servers in a document, under any key that a known host uses."""
    found = []
    for key, section in _sections(document.data):
        if not isinstance(section, dict):
            raise HostFileError(f"{document.describe(key)} must hold servers by their names")
        found += [Entry((*key, name), values) for name, values in section.items()]
    return found


def wrap(
    document: Document, launcher: list[str], variables: Mapping[str, str]
) -> tuple[str, list[EntryChange]]:
    """Return the text with each stdio server started by `launcher`, and what was done to each."""
    editor = Editor(document)
    changes = [_wrap(document, editor, entry, launcher, variables) for entry in entries(document)]
    return _verified(document, editor, changes), changes


def unwrap(document: Document) -> tuple[str, list[EntryChange]]:
    """Return the text without what `wrap` added, and what was done to each server."""
    editor = Editor(document)
    changes = [_unwrap(document, editor, entry) for entry in entries(document)]
    return _verified(document, editor, changes), changes


def _sections(data: Any) -> Iterator[tuple[Key, Any]]:
    projects = _lookup(data, ("projects",))  # Claude Code's ~/.claude.json
    folders = projects if isinstance(projects, dict) else ()
    for key in (*_SECTIONS, *(("projects", folder, "mcpServers") for folder in folders)):
        if (section := _lookup(data, key)) is not None:
            yield key, section


def _lookup(data: Any, key: Key) -> Any:
    for name in key:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _proxy_argument_count(args: list[Any]) -> int:
    """Count the arguments before the server's command, or return 0 if they do not run `proxy`."""
    if "--" not in args[:-1] or "proxy" not in args[: args.index("--")]:
        return 0
    return args.index("--") + 1


def _reason_to_skip(document: Document, entry: Entry) -> str | None:
    """Return why an entry cannot be wrapped, or None if it can."""
    values = entry.values
    if not isinstance(values, dict):
        return "it is not a server's entry"
    kind = str(values.get("type") or "stdio").strip().lower()
    has_address = any(name in values for name in ("url", "httpUrl", "serverUrl"))
    if kind in ("http", "sse") or "streamable" in kind or (has_address and "command" not in values):
        return "it is an HTTP server"
    if not values.get("command"):
        return "it has no command"
    for name, shape, word in (("command", str, "text"), ("args", list, "a list")):
        if not isinstance(values.get(name, shape()), shape):
            raise HostFileError(f"{document.describe((*entry.key, name))} must be {word}")
    if not isinstance(values.get("env", {}), dict):
        raise HostFileError(f"{document.describe((*entry.key, 'env'))} must hold names and values")

    words = [values["command"], *values.get("args", ())]
    for word, following in pairwise(words):
        if following == "proxy" and re.search(r"mcp[-_]otel(\.exe)?$", str(word), re.IGNORECASE):
            return "it is behind the proxy already"
    program, *rest = words[0].split() or [""]
    if rest and (os.path.isfile(program) or not re.search(r"[/\\]", program)):  # noqa: PTH113
        return "its command is a whole command line; move the arguments to args"
    return None


def _wrap(
    document: Document,
    editor: Editor,
    entry: Entry,
    launcher: list[str],
    variables: Mapping[str, str],
) -> EntryChange:
    if entry.added is not None:
        return _update_wrapped(editor, entry, entry.added, launcher, variables)
    if reason := _reason_to_skip(document, entry):
        return EntryChange(entry, None, reason)
    key, values = entry
    env = values.get("env", {})
    new_variables = {name: value for name, value in variables.items() if name not in env}
    kept_names = ", ".join(name for name in variables if name in env)
    new_variables[ADDITIONS_VARIABLE] = _format_additions(
        {name: "" for name in ("args", "env") if name not in values} | new_variables
    )
    name_option = [f"--name={entry.name}"] if entry.name.startswith("-") else ["--name", entry.name]
    words = [*launcher[1:], "proxy", *name_option, "--"]

    sources = [*map(quoted, words), document.source((*key, "command"))]
    members: dict[str, Value] = {}
    editor.replace((*key, "command"), quoted(launcher[0]))
    if "args" in values:
        editor.prepend((*key, "args"), sources)
    else:
        members["args"] = sources
    if "env" in values:
        _set_variables(editor, entry, new_variables)
    else:
        members["env"] = {name: quoted(value) for name, value in new_variables.items()}
    if members:
        editor.add(key, members, sibling="command")
    args = [*words, values["command"], *values.get("args", ())]
    after = values | {"command": launcher[0], "args": args, "env": env | new_variables}
    return EntryChange(entry, after, kept_names and f"it keeps its own {kept_names}")


def _update_wrapped(
    editor: Editor,
    entry: Entry,
    added: dict[str, str],
    launcher: list[str],
    variables: Mapping[str, str],
) -> EntryChange:
    """Update an entry that is already wrapped, since our path or the endpoint may have changed."""
    key, values = entry
    env, after = values["env"], dict(values)
    new_variables = {
        name: value
        for name, value in variables.items()
        # A variable that the user set or edited is kept.
        if env.get(name) == added.get(name) != value
    }
    if new_variables:
        new_variables[ADDITIONS_VARIABLE] = _format_additions(added | new_variables)
        _set_variables(editor, entry, new_variables)
        after["env"] = env | new_variables
    is_same_form = values["args"][: len(launcher)] == [*launcher[1:], "proxy"]
    if is_same_form and values.get("command") not in (launcher[0], None):
        editor.replace((*key, "command"), quoted(launcher[0]))
        after["command"] = launcher[0]
    if after == values:
        return EntryChange(entry, None, "it is behind the proxy already")
    return EntryChange(entry, after, "brought up to date")


def _format_additions(added: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" if value else name for name, value in added.items())


def _set_variables(editor: Editor, entry: Entry, variables: Mapping[str, str]) -> None:
    key, env = (*entry.key, "env"), entry.values["env"]
    for name in variables.keys() & env.keys():
        editor.replace((*key, name), quoted(variables[name]))
    if new := {name: quoted(value) for name, value in variables.items() if name not in env}:
        editor.add(key, new, sibling=next(iter(env), None))


def _unwrap(document: Document, editor: Editor, entry: Entry) -> EntryChange:
    if (added := entry.added) is None or "command" not in entry.values:
        return EntryChange(entry, None, "wrap has not changed it")
    key, values = entry
    proxy_count = _proxy_argument_count(values["args"])
    env = {
        name: value
        for name, value in values["env"].items()
        if name != ADDITIONS_VARIABLE and (name not in added or added[name] != value)
    }
    after = values | {
        "command": values["args"][proxy_count],
        "args": values["args"][proxy_count + 1 :],
    }
    after["env"] = env
    parts: dict[str, list[str | int]] = {
        "args": list(range(proxy_count + 1)),
        "env": [name for name in values["env"] if name not in env],
    }
    to_remove: list[Key] = []
    for name, inner in parts.items():
        # A host that rewrote its TOML may have given `env` a table header, which is kept.
        if name in added and not after[name] and (*key, name) in document.items:
            to_remove.append((*key, name))
            del after[name]
        else:
            to_remove += [(*key, name, part) for part in inner]
    editor.replace((*key, "command"), document.source((*key, "args", proxy_count)))
    editor.remove(to_remove)
    edited = ", ".join(name for name in added if name in env)
    return EntryChange(entry, after, edited and f"it keeps {edited}, which was edited since")


def _verified(document: Document, editor: Editor, changes: list[EntryChange]) -> str:
    """Return the edited text after parsing it again, since a broken file loses every server."""
    text, expected = editor.result(), deepcopy(document.data)
    for entry, after, _ in changes:
        if after is not None:
            _lookup(expected, entry.key[:-1])[entry.name] = after
    try:
        is_valid = (
            text == document.text or Document(text, is_toml=document.is_toml).data == expected
        )
    except HostFileError:
        is_valid = False
    if not is_valid:
        names = ", ".join(document.describe(entry.key) for entry, after, _ in changes if after)
        raise HostFileError(f"{names}: laid out in a way that cannot be edited safely")
    return text
