"""The launcher of this system, which on Windows is a batch file."""

import json
import subprocess
import sys

import pytest

from mcp_otel.cli import main
from tests.support.host import DEADLINE_S
from tests.support.process import environment

WORDS = ["two words", "", "--", "a=b,c;d", "a & b", "(x)", "hi!", "c:\\d\\", "é"]
LINE = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'
SERVER = """
import json, os, sys
seen = {"argv": sys.argv[1:], "env": dict(os.environ)}
open("seen", "w").write(json.dumps(seen))
sys.stdout.buffer.write(sys.stdin.buffer.read())
sys.exit(7)
"""


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_server_gets_its_arguments_variables_and_status(tmp_path, monkeypatch, is_gone):
    for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "my state"))
    (tmp_path / "server.py").write_text(SERVER)
    env = {"PYTHONHOME": "nowhere", "MCP_OTEL_HISTORY": "false"}
    entry = {"command": sys.executable, "args": ["-E", "server.py", *WORDS], "env": env}
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"a": entry}}))
    assert main(["wrap", str(path)]) == 0
    entry = json.loads(path.read_bytes())["mcpServers"]["a"]
    if is_gone:
        entry["env"]["_MCP_OTEL_PYTHON"] = str(tmp_path / "python.exe")

    done = subprocess.run(
        [entry["command"], *entry["args"]],
        env=environment(**entry["env"]),
        cwd=tmp_path,
        input=LINE,
        capture_output=True,
        timeout=DEADLINE_S,
    )

    assert (done.returncode, done.stdout) == (7, LINE), done.stderr
    assert done.stderr.count(b"is not being observed") == is_gone
    seen = json.loads((tmp_path / "seen").read_text())
    assert (seen["argv"], seen["env"]["PYTHONHOME"]) == (WORDS, "nowhere")
    assert ("_MCP_OTEL_PROXY" in seen["env"]) != is_gone
    assert "_MCP_OTEL_WRAP" not in seen["env"]
