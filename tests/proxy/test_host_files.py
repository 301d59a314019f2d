"""The files that hosts have: where they are, how they start servers, and what is left alone."""

import json
import os
import subprocess
import sys

import pytest

from mcp_otel.proxy.hosts import launcher
from mcp_otel.proxy.hosts.recording import why_not_recorded
from mcp_otel.proxy.hosts.starting import host_servers
from tests.cli.commands import COMMAND
from tests.proxy.wrapping import SECRET

NOTES = {"command": "npx", "args": ["-y", "notes"]}
LOCAL = {"type": "local", "command": ["npx", "-y", "notes"]}
REMOTE = {"type": "remote", "url": "https://example.test/mcp"}
FORMS = {
    "opencode 1": {"mcp": {"notes": LOCAL, "web": REMOTE}},
    "opencode 2": {
        "mcp": {"timeout": {}, "servers": {"notes": LOCAL | {"environment": {"A": "b"}}}}
    },
    "opencode 1, named servers": {"mcp": {"servers": LOCAL}},
    "Zed": {"context_servers": {"notes": NOTES, "extension": {"settings": {}}}},
    "earlier Zed": {"context_servers": {"n": {"command": {"path": "npx", "args": NOTES["args"]}}}},
    "plugin": {"$schema": "x", "notes": NOTES},
    "plugin, named mcp": {"mcp": NOTES},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_hosts_form_is_wrapped_and_restored(wrap, config, form):
    path = config(text := json.dumps(FORMS[form], indent=2))

    wrap(path)

    server, *others = host_servers(path)
    assert (server.launcher, server.command) == (launcher.local().words, ["npx", "-y", "notes"])
    assert why_not_recorded(server) is None
    assert not any(other.is_wrapped for other in others)
    wrap("--undo", path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    "entry, reason",
    [
        ({"command": "node", "dev": {"debug": {"type": "node"}}}, "debugger"),
        (NOTES | {"environment_id": "devbox"}, "another machine"),
        (NOTES | {"experimental_environment": "remote"}, "another machine"),
        (NOTES | {"remote": True}, "another machine"),
        (NOTES | {"sandboxEnabled": True}, "sandbox"),
        (NOTES | {"env": None}, "env is null"),
        ({"command": "C:\\Program Files\\nodejs\\node.exe"}, "host on Windows"),
        ({"command": "cmd", "args": ["/c", "npx"]}, "host on Windows"),
        ({"command": "wsl.exe", "args": ["npx"]}, "host on Windows"),
        (REMOTE, "proxy -- mcp-remote https://example.test/mcp`"),
        ({"url": f"https://example.test/mcp?key={SECRET}"}, "proxy -- mcp-remote URL`"),
    ],
)
def test_an_entry_that_would_break_is_left_alone(wrap, config, entry, reason):
    safe = NOTES | {"dev": {"watch": "*.js"}, "environment_id": "local"}
    path = config({"risky": entry, "safe": safe})

    first, second, *_ = wrap(path).splitlines()

    assert first.startswith("left alone   risky: ") and reason in first
    assert second == "wrapped      safe"
    assert json.loads(path.read_text())["mcpServers"]["risky"] == entry


def test_a_wrapped_entry_that_would_break_is_unwrapped(wrap, config):
    wrap(path := config({"a": NOTES}))
    path.write_text(path.read_text().replace('"command"', '"dev": {"debug": true}, "command"'))

    assert wrap(path).startswith("unwrapped    a: the host's debugger")
    assert json.loads(path.read_text())["mcpServers"]["a"] == NOTES | {"dev": {"debug": True}}


def test_an_entry_that_lost_its_variables_is_mended_and_not_wrapped_twice(wrap, config):
    own_shell = {"command": "sh", "args": ["-c", 'exec "$@"', "sh", "npx"]}
    wrap(path := config({"a": own_shell}))
    entry = json.loads(path.read_text())["mcpServers"]["a"]
    config({"a": {"command": entry["command"], "args": entry["args"]}})

    assert "a: brought up to date" in wrap(path)
    assert json.loads(path.read_text())["mcpServers"]["a"] == entry
    wrap("--undo", path)
    assert json.loads(path.read_text())["mcpServers"]["a"] == own_shell


@pytest.mark.parametrize(
    "name",
    ["mnt/c/Users/ann/.cursor/mcp.json", "AppData/Roaming/Claude/a.json", "mnt/d/work/.mcp.json"],
)
def test_a_windows_hosts_file_is_left_alone_in_wsl(wrap, config, monkeypatch, tmp_path, name):
    monkeypatch.setenv("WSL_DISTRO_NAME", "Debian")
    text = (path := config({"a": NOTES}, name)).read_text()
    (link := tmp_path / "link.json").symlink_to(path)

    assert "a host on Windows reads this file" in wrap(path)
    assert "a host on Windows reads this file" in wrap("--shared", link)
    assert path.read_text() == text
    assert wrap(config({"a": NOTES})).startswith("wrapped")


def test_a_file_under_version_control_needs_shared(wrap, config, tmp_path, home):
    text = (path := config({"a": NOTES}, "deep/.mcp.json")).read_text()
    (link := home / "link.json").symlink_to(path)
    for step in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *step], cwd=tmp_path, check=True)

    for name in (path, link):
        assert "left alone   a: the file is under version control; --shared" in wrap(name)
    assert path.read_text() == text
    assert wrap(config({"a": NOTES}, "untracked.json")).startswith("wrapped")
    assert wrap("--shared", path).startswith("wrapped")
    wrap("--undo", path)
    assert path.read_text() == text


def test_the_usual_places_are_listed(wrap, config, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "gemini"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "local"))
    desktop = "Claude/claude_desktop_config.json"
    hosts = {
        tmp_path / "gemini/.gemini/settings.json": "Gemini CLI",
        tmp_path / "local/Packages/Claude_abc/LocalCache/Roaming" / desktop: "Claude Desktop",
        tmp_path / ".zed/settings.json": "Zed",
        tmp_path / "opencode.jsonc": "opencode",
        home / ".config" / desktop: "Claude (stale?)",
        home / ".claude/plugins/cache/market/notes/1.0/.mcp.json": "Claude plugin",
        home / ".config/zed/settings.json": "Zed",
        home / ".config/opencode/opencode.json": "opencode",
    }
    for path in hosts:
        config({"a": NOTES}, path)

    assert set(wrap().splitlines()[:-2]) == {
        f"{host:<16}{path}  (1 server, 0 wrapped)" for path, host in hosts.items()
    }


@pytest.mark.parametrize("stdout", ["unread pipe", "closed", "full disk"])
def test_a_change_is_told_even_if_stdout_takes_nothing(config, home, stdout):
    path = config({"a": NOTES})
    reader, writer = os.pipe()
    os.close(reader)
    redirection = {"closed": ">&-", "full disk": ">/dev/full"}.get(stdout, "")

    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, "wrap", path]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)

    os.close(writer)
    assert (done.returncode, done.stderr) == (0, f"mcp-otel wrap: {path} was rewritten.\n")
    assert host_servers(path)[0].is_wrapped


def test_entries_are_read_as_the_host_would_start_them(wrap, config, tmp_path):
    config("\ufeff# mine\r\nexport A = 'x y'\r\nB=1 # one\r\nMCP_OTEL_HISTORY=false\r\n", ".env")
    entries = {
        "notes": {
            "command": "${workspaceFolder}/run",
            "args": ["${env:USER}", "${UNSET:-80}", 8080, "${input:key}", "$USER"],
            "envFile": "${workspaceFolder}/.env",
            "env": {"B": 2, "C": "{env:USER}"},
            "env_vars": ["USER", "UNSET"],
            "cwd": "sub",
        },
        "off": NOTES | {"disabled": True},
        "web": REMOTE,
    }
    path = config(entries, ".vscode/mcp.json")

    assert "notes is not being recorded: its own MCP_OTEL_HISTORY" in wrap(path)

    notes, off, web = host_servers(path, {"USER": "ann", "OTHER": "x"})
    assert notes.command == [f"{tmp_path}/run", "ann", "80", "8080", "${input:key}", "$USER"]
    assert notes.env == {"USER": "ann", "A": "x y", "B": "2", "C": "ann"} | {
        "MCP_OTEL_HISTORY": "false",
        "_MCP_OTEL_PYTHON": sys.executable,
        "_MCP_OTEL_WRAP": notes.env["_MCP_OTEL_WRAP"],
    }
    assert (notes.cwd, notes.unresolved) == (tmp_path / "sub", ["${input:key}"])
    assert [(s.is_wrapped, s.is_disabled, s.is_remote) for s in (notes, off, web)] == [
        (True, False, False),
        (True, True, False),
        (False, False, True),
    ]
