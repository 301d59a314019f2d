"""LogQL and TraceQL, through Grafana's own parsers."""

import json
import subprocess
from pathlib import Path

from tests.stack.programs import TOOLS, run, tools_environment


def is_logql(query):
    result = subprocess.run([TOOLS / "logcli", "fmt"], input=query, capture_output=True, text=True)
    return result.returncode == 0


def parse_traceql(query):
    """Its `errors` and its `attributes`."""
    script = Path(__file__).with_name("traceql.mjs")
    return json.loads(run("node", script, input=query, env=tools_environment()))
