import os
import subprocess
import sys
from pathlib import Path

import pytest

from mcp_otel.runtime.diagnostics import INTERNAL_ERROR
from tests.released.release import FILES, NOT_RUN
from tests.support.process import ROOT, environment


def pytest_terminal_summary(terminalreporter):
    for why, keys in NOT_RUN.items():
        terminalreporter.write_line(f"Not run ({why}): {'; '.join(keys)}")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A user's folder with the released examples, and this tree's commands on the PATH."""
    for name, text in FILES.items():
        if name.startswith("examples/"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path


@pytest.fixture
def here(collector):
    """Fills in what a reader would: the checkout's path and their own collector's address."""

    def here(text):
        for address in ("http://127.0.0.1:4318", "https://otlp.example.com"):
            text = text.replace(address, collector.endpoint)
        return text.replace("/path/to/mcp-otel", str(ROOT))

    return here


@pytest.fixture
def sh(here, collector):
    def sh(command, status=0, typed="", **env):
        done = subprocess.run(
            ["bash", "-ec", here(command)],
            env=environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint) | env,
            input=typed,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert INTERNAL_ERROR not in done.stderr
        return done

    return sh
