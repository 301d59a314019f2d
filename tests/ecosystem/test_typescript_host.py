import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcp_otel.core import names
from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.process import SERVERS


@pytest.mark.timeout(600)
def test_the_official_typescript_client_drives_a_server_under_run(collector, tmp_path):
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run([*install, "--prefix", tmp_path, "@modelcontextprotocol/sdk@1.32.3"], check=True)
    host = shutil.copy(Path(__file__).with_name("host.mjs"), tmp_path)
    server = [sys.executable, SERVERS / "conformance.py", "high", "one"]
    command = [
        "node",
        host,
        collector.endpoint,
        sys.executable,
        "-m",
        "mcp_otel",
        "run",
        "--",
        *server,
    ]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert INTERNAL_ERROR not in done.stderr
    assert json.loads(done.stdout) == {"logs": ["info asked", "warning asked"], "errors": []}
    clients = [span.attributes[names.CLIENT] for span in collector.named("tools/call chatty")]
    assert clients == ["typescript-host"] * 2
