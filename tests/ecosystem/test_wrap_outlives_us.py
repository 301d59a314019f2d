"""From a fresh install to none: the servers of a wrapped file start at every step."""

import json
import subprocess
import sys

import pytest

from tests.proxy.proxied import PUPPET, do
from tests.support.process import ROOT, environment

pytestmark = pytest.mark.timeout(600)

NOTES = {"command": PUPPET[0], "args": PUPPET[1:]}
ORIGINAL = json.dumps({"mcpServers": {"notes": NOTES, "more notes": NOTES}}, indent=2)


def test_servers_start_after_the_cache_is_pruned_and_after_an_uninstall(launch, tmp_path):
    folders = ("HOME", "XDG_STATE_HOME", "UV_CACHE_DIR", "UV_TOOL_DIR", "UV_TOOL_BIN_DIR")
    scratch = {name: str(tmp_path / name.lower()) for name in folders}
    (path := tmp_path / "mcp.json").write_text(ORIGINAL)

    def output(*command):
        env = environment(**scratch, UV_PYTHON=sys.executable)
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def notices_when_used():
        counts = []
        for entry in json.loads(path.read_text())["mcpServers"].values():
            with launch([entry["command"], *entry["args"]], cwd=tmp_path, **entry["env"]) as host:
                do(host)
            counts.append(host.stderr.count("is not being observed"))
        return counts

    def report():
        return json.loads(output(sys.executable, "-m", "mcp_otel", "report", "--format", "json"))

    output("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")

    assert "lives in a cache" in output("uvx", "--from", wheel, "mcp-otel", "wrap", path)
    assert notices_when_used() == [0, 0]

    output("uv", "cache", "prune")
    assert notices_when_used() == [1, 1]
    assert ["are not being recorded" in note for note in report()["notes"]] == [True]

    output("uv", "tool", "install", wheel)
    assert "lives in a cache" not in output(tmp_path / "uv_tool_bin_dir/mcp-otel", "wrap", path)
    assert notices_when_used() == [0, 0]

    output("uv", "tool", "uninstall", "mcp-otel")
    assert notices_when_used() == [1, 1]
    assert [tool["calls"] for tool in report()["tools"]] == [2, 2]

    output(sys.executable, "-m", "mcp_otel", "wrap", "--undo", path)
    assert path.read_text() == ORIGINAL
