"""What the tests of `wrap` share."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from mcp_otel.cli import main
from tests.support.host import DEADLINE_S

SECRET = "open-sesame"


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    """A home of the test's own, where `wrap` leaves its launcher and no host has a file."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "my state"))
    return home


@pytest.fixture
def wrap(capsys, home):
    def wrap(*arguments, status=0):
        assert main(["wrap", *map(str, arguments)]) == status
        printed = "".join(capsys.readouterr())
        assert SECRET not in printed
        return printed

    return wrap


@pytest.fixture
def config(tmp_path):
    def config(content, name="mcp.json"):
        text = content if isinstance(content, str) else json.dumps({"mcpServers": content})
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return config


def start(path, data=b"", **host_env):
    """Start a file's only server as a host with a short environment does, and wait for its end."""
    (entry,) = json.loads(path.read_text())["mcpServers"].values()
    return subprocess.run(
        [entry["command"], *entry.get("args", ())],
        env={"HOME": str(Path.home()), "PATH": os.defpath} | host_env | entry.get("env", {}),
        cwd=path.parent,
        input=data,
        capture_output=True,
        timeout=DEADLINE_S,
    )
