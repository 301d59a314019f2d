"""Read a host's file as the host would, to learn how it starts each server."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mcp_otel.proxy.hosts import obstacles, storage
from mcp_otel.proxy.hosts.entries import Entry, entries, lookup
from mcp_otel.proxy.hosts.syntax import Document

# `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${input:id}`, and opencode's `{env:NAME}`.
_VARIABLE = r"(?:\$\{(?:env:)?|\{env:)(?P<name>[^{}]+?)(?::-(?P<default>[^{}]*))?\}"
_BARE_VARIABLE = r"\$(?P<bare>[A-Za-z_]\w*)"
_ENV_LINE = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^#\n]*))""", re.M
)
_PROJECT_FOLDERS = (
    ".vscode",
    ".cursor",
    ".gemini",
    ".codex",
    ".zed",
    ".opencode",
    ".claude-plugin",
)


class HostServer(NamedTuple):
    """One entry of a host's file, with its variables expanded."""

    name: str
    command: list[str]
    """The server's own program and arguments. Empty for an HTTP server or an unusable entry."""
    env: dict[str, str]
    """What the entry adds to the host's environment: its pass-through list, `envFile` and `env`."""
    cwd: Path
    url: str | None
    headers: dict[str, str]
    is_sse: bool
    """Whether it uses the HTTP transport that came before Streamable HTTP."""
    is_remote: bool
    """Whether it is an HTTP server, or is started on another machine."""
    is_disabled: bool
    launcher: list[str]
    """The words that `wrap` put before the command."""
    unresolved: list[str]
    """What only the host could fill in, such as `${input:key}`, or an `envFile` that is missing."""

    @property
    def is_wrapped(self) -> bool:
        return bool(self.launcher)


def host_servers(path: Path, environ: Mapping[str, str] = os.environ) -> list[HostServer]:
    """Return a file's entries as the host would start them. Raise `HostFileError` or `OSError`."""
    document = storage.read(path)
    return [_server(path.absolute(), document, entry, environ) for entry in entries(document)]


def _server(path: Path, document: Document, entry: Entry, environ: Mapping[str, str]) -> HostServer:
    values = entry.values
    project = path.parent.parent if path.parent.name in _PROJECT_FOLDERS else path.parent
    if entry.key[0] == "projects" and len(entry.key) > 2:
        project = Path(str(entry.key[1]))
    variables = {
        **dict.fromkeys(
            ("workspaceFolder", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"), str(project)
        ),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
        "workspaceFolderBasename": project.name,
        "userHome": str(Path.home()),
        **environ,
    }
    pattern = f"{_VARIABLE}|{_BARE_VARIABLE}" if path.parent.name == ".gemini" else _VARIABLE
    unresolved = []

    def value_of(found: re.Match[str]) -> str:
        name = found["name"] or found["bare"]
        value = variables.get(name)
        if not value and found["default"] is not None:
            return found["default"]
        if value is None and "{env:" not in found[0]:
            # A program such as mcp-remote fills in the entry's own variables by itself.
            if found[0] in str(entry.env.get(name, found[0])):
                unresolved.append(found[0])
            return found[0]
        return value or ""

    def expand(value: Any) -> str:
        return str(value) if document.is_toml else re.sub(pattern, value_of, _text(value))

    def place(value: Any) -> Path:
        return project / os.path.expanduser(expand(value))  # noqa: PTH111  Path's can raise.

    passed = values.get("env_vars")
    env = {name: environ[name] for name in environ if isinstance(passed, list) and name in passed}
    if values.get("envFile"):
        try:
            env |= _read_env_file(place(values["envFile"]))
        except (OSError, ValueError):
            unresolved.append(f"envFile {values['envFile']}")
    env |= {name: expand(value) for name, value in entry.env.items() if value is not None}

    headers = {name: expand(value) for name, value in _table(values, "headers", "http_headers")}
    for header, name in _table(values, "env_http_headers"):  # This key and the next are Codex's.
        headers |= {header: environ[str(name)]} if str(name) in environ else {}
    if name := values.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer {environ.get(str(name), '')}"
        unresolved += [] if str(name) in environ else [f"${name}"]

    count = entry.added_word_count if entry.record else 0
    switches = values if entry.command_field == "command" else lookup(document.data, entry.key[:-1])
    return HostServer(
        name=entry.name,
        command=[expand(word) for word in entry.words[count:] if entry.url is None],
        env=env,
        cwd=place(values.get("cwd") or "."),
        url=entry.url and expand(entry.url),
        headers=headers,
        is_sse=str(values.get("type")).strip().lower() == "sse"
        or bool(re.search(r"/sse/?(\?|$)", entry.url or "")),
        is_remote=entry.url is not None or obstacles.where_it_runs(entry) is not None,
        is_disabled=switches.get("disabled") is True or switches.get("enabled") is False,
        launcher=entry.words[:count],
        unresolved=unresolved,
    )


def _table(values: dict[str, Any], *keys: str) -> list[tuple[str, Any]]:
    return [
        pair for key in keys if isinstance(values.get(key), dict) for pair in values[key].items()
    ]


def _text(value: Any) -> str:
    """Write a value as JavaScript would. JSON's integers were parsed as floats."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _read_env_file(path: Path) -> dict[str, str]:
    return {
        name: double.replace("\\n", "\n") or single or bare.strip()
        for name, double, single, bare in _ENV_LINE.findall(path.read_text("utf-8-sig"))
    }
