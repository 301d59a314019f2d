"""What the proxy's tests share."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from mcp_otel.core import names
from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.host import DEADLINE_S
from tests.support.process import environment

PROXY = [sys.executable, "-m", "mcp_otel", "proxy"]
PUPPET = [sys.executable, str(Path(__file__).parent / "servers" / "puppet.py")]
CAT = [
    sys.executable,
    "-c",
    "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)",
]


def through(command, data=b"", cwd=None, **variables):
    """Give the proxy all its input at once, and wait for it to end."""
    done = subprocess.run(
        [*PROXY, "--", *command],
        input=data,
        env=environment(**variables),
        cwd=cwd,
        capture_output=True,
        timeout=DEADLINE_S,
    )
    assert INTERNAL_ERROR.encode() not in done.stderr, done.stderr.decode()
    return done


def call_line(request_id, *steps, **arguments):
    params = {"name": "do", "arguments": {"steps": steps, **arguments}}
    request = {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}
    return json.dumps(request).encode() + b"\n"


def do(host, *steps, **options):
    return host.call("do", steps=steps, **options)


def outcomes(collector, method="tools/call"):
    spans = [span for span in collector.spans if span.attributes.get(names.METHOD) == method]
    return [span.attributes[names.OUTCOME] for span in spans if span.kind == "SERVER"]


def assert_all_end(pids):
    deadline = time.monotonic() + DEADLINE_S
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"process {pid} was left behind"
                time.sleep(0.05)
