import time

import pytest

from mcp_otel.cli import main


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "history"


@pytest.fixture
def zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def command(folder, capfd, monkeypatch):
    """Runs `mcp-otel` in this process, on `folder`. Returns its status, stdout and stderr."""
    monkeypatch.setenv("MCP_OTEL_HISTORY", str(folder))
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("no_proxy", "*")

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as ending:
            status = ending.code
        return status, *capfd.readouterr()

    return run
