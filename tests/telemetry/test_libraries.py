"""What is said of a name in MCP_OTEL_LIBRARIES that cannot be switched on."""

import subprocess
import sys

from mcp_otel.core.redact.queries import without_url_data
from tests.support.process import environment

SAID = {
    "Redis": "opentelemetry-instrumentation-redis is not installed",
    "aiohttp": "opentelemetry-instrumentation-aiohttp-client is not installed",
    "htpx": "Did you mean httpx?",
    "all": "Use names such as httpx or sqlite3.",
    "openai": "is recorded without it",
    "celery": "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS keeps it off",
    "broken": "broken-one cannot be switched on (ModuleNotFoundError",
    "picky": "broken-one needs no-such-library",
}
PICKY = """\
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

class Picky(BaseInstrumentor):
    def instrumentation_dependencies(self):
        return ["no-such-library"]

    def _uninstrument(self):
        pass
"""


def test_each_name_that_is_not_traced_gets_one_warning_with_its_cause(tmp_path):
    (tmp_path / "picky.py").write_text(PICKY)
    info = tmp_path / "broken_one-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken-one\nVersion: 1\n")
    entries = "[opentelemetry_instrumentor]\nbroken = absent:Absent\npicky = picky:Picky\n"
    (info / "entry_points.txt").write_text(entries)
    env = environment(
        MCP_OTEL_LIBRARIES=", ".join(SAID), OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="celery"
    )
    command = [sys.executable, "-c", "import mcp_otel; mcp_otel.setup(); mcp_otel.setup()"]

    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0
    for line, cause in zip(done.stderr.splitlines(), SAID.values(), strict=True):
        assert cause in line
    assert "instrumentation-htpx" not in done.stderr


def test_an_errors_text_loses_the_values_of_a_query_and_keeps_its_questions():
    text = "Why? x=1. No route to url: /a?q=Ann&page=2 (refused)"

    assert (
        without_url_data(text)
        == "Why? x=1. No route to url: /a?q=[REDACTED]&page=[REDACTED] (refused)"
    )
