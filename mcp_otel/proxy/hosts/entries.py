"""Find the servers in a host's document. Hosts differ in where they list them, and in what form."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp_otel.proxy.hosts import launcher
from mcp_otel.proxy.hosts.handover import RECORD_VARIABLE, WrapRecord
from mcp_otel.proxy.hosts.syntax import Document, HostFileError, Key

_SECTIONS: tuple[Key, ...] = (
    ("mcpServers",),
    ("servers",),
    ("mcp_servers",),
    ("context_servers",),  # Zed
    ("mcp", "servers"),  # VS Code's settings.json, and opencode 2
    ("mcp.servers",),
)
_URL_FIELDS = ("url", "httpUrl", "serverUrl")


class Entry(NamedTuple):
    """One server in a host's list. `key` and `values` are those of the table with its command."""

    name: str
    key: Key
    values: dict[str, Any]
    command_field: str = "command"

    @property
    def has_one_list(self) -> bool:
        """Whether the program and its arguments are one list, as in opencode."""
        return isinstance(self.values.get(self.command_field), list)

    @property
    def args_field(self) -> str:
        return self.command_field if self.has_one_list else "args"

    @property
    def env_field(self) -> str:
        return "environment" if self.has_one_list else "env"

    @property
    def env(self) -> dict[str, Any]:
        env = self.values.get(self.env_field)
        return env if isinstance(env, dict) else {}

    @property
    def words(self) -> list[str]:
        """The program and its arguments, or nothing if the entry has no command."""
        command, args = self.values.get(self.command_field), self.values.get(self.args_field)
        program = [] if self.has_one_list else [command]
        words = [*program, *(args if isinstance(args, list) else ())] if command else []
        # JSON's integers were parsed as floats.
        return [str(word).removesuffix(".0" * isinstance(word, float)) for word in words]

    @property
    def url(self) -> str | None:
        """The address of an HTTP server, which may be empty, or None for any other entry."""
        kind = str(self.values.get("type") or "").strip().lower()
        url = next((str(self.values[name]) for name in _URL_FIELDS if name in self.values), None)
        if kind in ("http", "sse", "remote") or "streamable" in kind:
            return url or ""
        return None if self.words else url

    @property
    def record(self) -> WrapRecord | None:
        """What `wrap` noted, or None if it has not wrapped this entry."""
        is_marked = RECORD_VARIABLE in self.env or launcher.word_count(self.words)
        if not (is_marked and self.added_word_count):
            return None
        try:
            return WrapRecord.parse(str(self.env.get(RECORD_VARIABLE, "")))
        except ValueError:
            return WrapRecord([], {})

    @property
    def added_word_count(self) -> int:
        """How many words stand before the server's command, if the entry is wrapped."""
        words = self.words
        count = launcher.word_count(words)
        if not count and "--" in words and "proxy" in words[: words.index("--")]:  # Version 1
            count = words.index("--") + 1
        return count if count < len(words) else 0


def entries(document: Document) -> list[Entry]:
    """List the servers in a document, under any key that a known host uses."""
    found = []
    for key, section in _sections(document.data):
        if not isinstance(section, dict):
            raise HostFileError(f"{document.describe(key)} must hold servers by their names")
        for name, values in section.items():
            if isinstance(command := lookup(values, ("command",)), dict):  # Zed's earlier form
                found.append(Entry(name, (*key, name, "command"), command, "path"))
            else:
                found.append(Entry(name, (*key, name), values if isinstance(values, dict) else {}))
    return found


def lookup(data: Any, key: Key) -> Any:
    """Return the value at a key of nested tables, or None."""
    for name in key:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _sections(data: Any) -> Iterator[tuple[Key, Any]]:
    projects = lookup(data, ("projects",))  # Claude Code's ~/.claude.json
    folders = projects if isinstance(projects, dict) else ()
    has_section = False
    for key in (*_SECTIONS, *(("projects", folder, "mcpServers") for folder in folders)):
        if (section := lookup(data, key)) is not None and not _is_server(section):
            has_section = True
            yield key, section
    # opencode 1 has its servers directly under `mcp`, and a Claude Code plugin at the top.
    for key in [("mcp",)] if has_section else [("mcp",), ()]:
        if isinstance(section := lookup(data, key), dict):
            yield key, {name: values for name, values in section.items() if _is_server(values)}


def _is_server(values: Any) -> bool:
    if isinstance(lookup(values, ("command",)), str | list):
        return True
    kind = lookup(values, ("type",))
    return kind in (None, "http", "sse", "remote") and isinstance(lookup(values, ("url",)), str)
