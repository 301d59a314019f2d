"""Host files as release 0.2.0 wrapped them. Users have such files, so never regenerate these."""

import shutil
from pathlib import Path

import pytest

from mcp_otel.cli import main

SAMPLES = Path(__file__).with_name("wrapped_v1")


@pytest.fixture(params=["plain.json", "comments.jsonc", "config.toml"])
def wrapped(request, tmp_path):
    path = Path(shutil.copy(SAMPLES / "wrapped" / request.param, tmp_path))
    assert b"_MCP_OTEL_WRAP" in path.read_bytes()
    return path


def test_undo_restores_the_original_bytes(wrapped):
    assert main(["wrap", "--undo", str(wrapped)]) == 0

    assert wrapped.read_bytes() == (SAMPLES / "original" / wrapped.name).read_bytes()


def test_wrapping_again_adds_no_second_proxy_and_can_be_undone(wrapped):
    proxies = wrapped.read_text().count('"proxy"')

    assert main(["wrap", str(wrapped)]) == 0
    assert wrapped.read_text().count('"proxy"') == proxies

    assert main(["wrap", "--undo", str(wrapped)]) == 0
    assert wrapped.read_bytes() == (SAMPLES / "original" / wrapped.name).read_bytes()
