"""`MCP_OTEL_STDOUT_GUARD=always` starts the guard early, and in the server alone."""

import sys

import pytest

SERVER = """\
import os, subprocess, sys
print("at import", flush=True)
from mcp.server.mcpserver import MCPServer

mcp = MCPServer("demo")
if not os.environ["UNMODIFIED"]:
    import mcp_otel

    mcp_otel.instrument(mcp)
if sys.argv[1:]:
    sys.exit(print("of the child"))
print("before serving", flush=True)

@mcp.tool()
def child() -> str:
    command = [sys.executable, __file__, "child"]
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)

mcp.run()
"""


@pytest.mark.parametrize("under_run", [False, True], ids=["instrument", "run"])
def test_banners_leave_stdout_and_a_childs_output_stays_its_own(launch, tmp_path, under_run):
    (tmp_path / "server.py").write_text(SERVER)
    command = [sys.executable, "server.py"]
    if under_run:
        command = [sys.executable, "-m", "mcp_otel", "run", "--", *command]
    env = {"MCP_OTEL_STDOUT_GUARD": " Always", "UNMODIFIED": "1" if under_run else ""}
    with launch(command, cwd=tmp_path, **env) as host:
        if under_run or sys.platform == "linux":  # Elsewhere, only `run` can tell a child.
            assert host.call("child").text.splitlines() == ["at import", "of the child"]

    assert [line.strip() for line in host.junk] == ([] if under_run else [b"at import"])
    assert [line.strip() for line in host.lines] == ["at import"] * under_run + ["before serving"]
