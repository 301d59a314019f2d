"""The guide's three incidents, each answered by the guide's own commands."""

import re
import shlex
import signal
import socket
import subprocess

import pytest

from tests.ecosystem.test_libraries import REQUIREMENTS
from tests.support.environments import python_with
from tests.support.manual import section
from tests.support.process import ROOT, Process, environment

EXAMPLE = ROOT / "examples" / "incidents"
GUIDE = section("author.md", "Find the cause")


@pytest.mark.timeout(600)
def test_each_incident_is_explained(adopt, tmp_path):
    python = python_with(*REQUIREMENTS)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {"MCP_OTEL_HISTORY": str(tmp_path), "MCP_OTEL_LIBRARIES": "sqlite3"}
    shop = adopt(Process([python, EXAMPLE / "shop.py", port], env))
    shop.wait_for_stderr("Uvicorn running")
    subprocess.run([python, EXAMPLE / "agents.py", str(port)], env=environment(), check=True)
    shop.stop(signal.SIGTERM)

    def output_of(command):
        words = [python, "-m", "mcp_otel", *shlex.split(command)]
        done = subprocess.run(words, env=environment(**env), capture_output=True, check=True)
        return done.stdout.decode()

    report, failed, looping, slow = map(output_of, re.findall(r"(?m)^\$ mcp-otel (.*)", GUIDE))

    assert re.search(r"invoice +8 +4 +4 ", report)
    assert re.search(r"Loops\n.*\n +shop +search +5 +6 ", report)
    assert re.search(r"Slowest calls\n.*\n +shop +stock ", report)
    assert re.findall(r"tenant=(\w+)", failed) == ["globex"] * 4
    assert "KeyError: 'globex'" in failed
    assert re.findall(r"tenant=(\w+)", looping) == ["acme"] * 5
    assert re.search(r"mcp_otel.repeats=6\b", looping)
    assert re.search(r"mcp_otel.result.bytes=19\d{5}", looping)
    assert re.search(r"(?s)tools/call stock.*└─ WITH .*db.statement=.*n < \?", slow)
