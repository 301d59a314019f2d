"""Put the stdio servers of a host's file behind the proxy, and take them out again.

`wrap` records its additions in the entry itself, so undoing needs no backup and still works after a
host has rewritten its file.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from mcp_otel.proxy.hosts import obstacles
from mcp_otel.proxy.hosts.editing import Editor, Value, quoted
from mcp_otel.proxy.hosts.entries import Entry, entries, lookup
from mcp_otel.proxy.hosts.handover import PYTHON_VARIABLE, RECORD_VARIABLE, WrapRecord
from mcp_otel.proxy.hosts.launcher import SHARED, Launcher
from mcp_otel.proxy.hosts.syntax import Document, HostFileError, Key

ENDPOINT_VARIABLE = "OTEL_EXPORTER_OTLP_ENDPOINT"


class EntryChange(NamedTuple):
    """The result for one entry. `after` holds its new values, or None if it is unchanged."""

    entry: Entry
    after: dict[str, Any] | None
    remark: str = ""


def wrap(
    document: Document, launcher: Launcher, settings: Mapping[str, str]
) -> tuple[Document, list[EntryChange]]:
    """Return the document with each stdio server started by `launcher`, and what was done to each.

    An entry that is wrapped already is unwrapped first, which upgrades it from any earlier form.
    """
    plain, _ = unwrap(document)
    editor, steps, changes = Editor(plain), [], []
    for before, entry in zip(entries(document), entries(plain), strict=True):
        earlier = before.record.settings if before.record and launcher != SHARED else {}
        endpoint = {name: value for name, value in earlier.items() if name == ENDPOINT_VARIABLE}
        step = _wrap(plain, editor, entry, launcher, endpoint | dict(settings))
        steps.append(step)
        after = step.after or entry.values
        if after == before.values:
            remark = "it is behind the proxy already" if step.after else step.remark
            changes.append(EntryChange(before, None, remark))
        else:
            remark = "brought up to date" if before.record and step.after else step.remark
            changes.append(EntryChange(before, after, remark))
    is_changed = any(change.after for change in changes)
    return _verified(plain, editor, steps) if is_changed else document, changes


def unwrap(document: Document) -> tuple[Document, list[EntryChange]]:
    """Return the document without what `wrap` added, and what was done to each server."""
    editor = Editor(document)
    changes = [_unwrap(document, editor, entry) for entry in entries(document)]
    return _verified(document, editor, changes), changes


def _wrap(
    document: Document, editor: Editor, entry: Entry, launcher: Launcher, settings: dict[str, str]
) -> EntryChange:
    if reason := obstacles.of_entry(document, entry):
        return EntryChange(entry, None, reason)
    key, values, args_field, env_field = entry.key, entry.values, entry.args_field, entry.env_field
    if ours := sorted(entry.env.keys() & {RECORD_VARIABLE, PYTHON_VARIABLE}):
        return EntryChange(entry, None, f"its command was edited since wrap; remove {ours[0]}")
    created = [name for name in (args_field, env_field) if name not in values]
    variables = launcher.env | {RECORD_VARIABLE: str(WrapRecord(created, settings, entry.name))}
    after = values | {env_field: entry.env | variables}

    words, sources = launcher.words, [*map(quoted, launcher.words)]
    if not entry.has_one_list:
        command = (*key, entry.command_field)
        editor.replace(command, sources[0])
        after[entry.command_field] = words[0]
        words = [*words[1:], values[entry.command_field]]
        sources = [*sources[1:], document.source(command)]
    after[args_field] = [*words, *values.get(args_field, ())]

    members: dict[str, Value] = {}
    if args_field in created:
        members[args_field] = sources
    else:
        editor.prepend((*key, args_field), sources)
    written = {name: quoted(value) for name, value in variables.items()}
    if env_field in created:
        members[env_field] = written
    else:
        editor.add((*key, env_field), written, sibling=next(iter(entry.env), None))
    if members:
        editor.add(key, members, sibling=entry.command_field)
    kept_names = ", ".join(name for name in settings if name in entry.env)
    return EntryChange(entry, after, kept_names and f"it keeps its own {kept_names}")


def _unwrap(document: Document, editor: Editor, entry: Entry) -> EntryChange:
    if (record := entry.record) is None:
        return EntryChange(entry, None, "wrap has not changed it")
    key, values, count = entry.key, entry.values, entry.added_word_count
    written = record.settings if record.version == 1 else {}
    env = {
        name: value
        for name, value in entry.env.items()
        if name not in (RECORD_VARIABLE, PYTHON_VARIABLE) and (name, value) not in written.items()
    }
    args = values[entry.args_field]
    after = values | {entry.args_field: args[count:]}
    if entry.env:
        after[entry.env_field] = env
    if not entry.has_one_list:
        after[entry.command_field] = args[count - 1]
        editor.replace((*key, entry.command_field), document.source((*key, "args", count - 1)))

    parts: dict[str, list[str | int]] = {
        entry.args_field: list(range(count)),
        entry.env_field: [name for name in entry.env if name not in env],
    }
    to_remove: list[Key] = []
    for name, inner in parts.items():
        # A host that rewrote its TOML may have given `env` a table header, which is kept.
        if name in record.created and not after[name] and (*key, name) in document.items:
            to_remove.append((*key, name))
            del after[name]
        else:
            to_remove += [(*key, name, part) for part in inner]
    editor.remove(to_remove)
    edited = ", ".join(name for name in written if name in env)
    return EntryChange(entry, after, edited and f"it keeps {edited}, which was edited since")


def _verified(document: Document, editor: Editor, changes: list[EntryChange]) -> Document:
    """Parse the edited text and compare its values, since a broken file loses every server."""
    if (text := editor.result()) == document.text:
        return document
    expected = deepcopy(document.data)
    for entry, after, _ in changes:
        if after is not None:
            lookup(expected, entry.key[:-1])[entry.key[-1]] = after
    try:
        if (edited := Document(text, is_toml=document.is_toml)).data == expected:
            return edited
    except HostFileError:
        pass
    names = ", ".join(document.describe(entry.key) for entry, after, _ in changes if after)
    raise HostFileError(f"{names}: laid out in a way that cannot be edited safely")
