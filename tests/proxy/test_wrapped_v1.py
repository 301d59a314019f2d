"""Host files as release 0.2.0 wrapped them. Users have such files, so never regenerate these."""

import shutil
from pathlib import Path

import pytest

from mcp_otel.cli import main
from mcp_otel.proxy.hosts import launcher
from mcp_otel.proxy.hosts.handover import receive
from mcp_otel.proxy.hosts.recording import why_not_recorded
from mcp_otel.proxy.hosts.starting import host_servers

SAMPLES = Path(__file__).with_name("wrapped_v1")


@pytest.fixture(params=["plain.json", "comments.jsonc", "config.toml"])
def wrapped(request, tmp_path, home):
    path = Path(shutil.copy(SAMPLES / "wrapped" / request.param, tmp_path))
    assert b"_MCP_OTEL_WRAP" in path.read_bytes()
    return path


def test_undo_restores_the_original_bytes(wrapped):
    assert main(["wrap", "--undo", str(wrapped)]) == 0

    assert wrapped.read_bytes() == (SAMPLES / "original" / wrapped.name).read_bytes()


def test_wrapping_again_upgrades_the_entries_and_can_be_undone(wrapped):
    before = host_servers(wrapped)

    assert main(["wrap", str(wrapped)]) == 0

    for old, new in zip(before, host_servers(wrapped), strict=True):
        assert new.command == old.command
        assert new.launcher == (launcher.local().words if old.is_wrapped else [])
        assert (why_not_recorded(new) is None) == (new.name != "own-history")
        receive(new.env)
        for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "MCP_OTEL_CAPTURE_CONTENT", "FOLDER"):
            assert new.env.get(name) == old.env.get(name)
    assert main(["wrap", "--undo", str(wrapped)]) == 0
    assert wrapped.read_bytes() == (SAMPLES / "original" / wrapped.name).read_bytes()


def test_an_entry_whose_program_is_gone_is_said_not_to_start(home, tmp_path):
    text = (SAMPLES / "wrapped/plain.json").read_text().replace("/usr/local/bin", "/no/such")
    (path := tmp_path / "mcp.json").write_text(text)

    assert "cannot start, because /no/such/mcp-otel" in why_not_recorded(host_servers(path)[0])
