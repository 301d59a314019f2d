"""MCP_OTEL_LIBRARIES, with the real instrumentors.

They would hold the dev group at an older OpenTelemetry, so they have their own environment.
"""

import socket
import textwrap

import pytest

from tests.support.environments import python_with

INSTRUMENTORS = [
    f"opentelemetry-instrumentation-{name}>=0.60b0" for name in ("httpx", "sqlite3", "requests")
]
REQUIREMENTS = ("mcp>=2.4", "httpx", "opentelemetry-sdk>=1.39", *INSTRUMENTORS)
SERVER = """\
import os, sqlite3, httpx, requests
from mcp.server.mcpserver import MCPServer
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor

options = {{}}
{before}
mcp = MCPServer("shop")
{after}

@mcp.tool()
def fetch() -> int:
    client = httpx.Client()
    if "PER_CLIENT" in os.environ:
        HTTPXClientInstrumentor.instrument_client(client)
    return client.get(os.environ["URL"] + "/people?name=Ann+Lee").status_code

@mcp.tool()
def query() -> int:
    cursor = (options.get("db") or sqlite3.connect(":memory:")).cursor()
    return len(cursor.execute("SELECT 1 WHERE 'Ann Lee' = ?", ("Ann Lee",)).fetchall())

@mcp.tool()
def refused() -> str:
    try:
        requests.get(os.environ["CLOSED"] + "/people?name=Ann+Lee")
    except requests.ConnectionError:
        return "refused"

mcp.run()
"""
INSTRUMENT = "import mcp_otel; mcp_otel.instrument(mcp)"
THEIRS = """
mark = lambda span, _: span.set_attribute("theirs", True)
HTTPXClientInstrumentor().instrument(request_hook=mark)
"""
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
provider = TracerProvider()
provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
"""


@pytest.fixture
def shop(launch, collector, tmp_path):
    python = python_with(*REQUIREMENTS)

    def shop(libraries, before="", after=INSTRUMENT, **env):
        script = tmp_path / "shop.py"
        script.write_text(SERVER.format(before=textwrap.dedent(before), after=after))
        run = [] if "instrument(mcp)" in after else [python, "-m", "mcp_otel", "run", "--"]
        closed_url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env |= {"URL": collector.endpoint, "CLOSED": closed_url, "NO_PROXY": "*"}
        return launch([*run, python, script], MCP_OTEL_LIBRARIES=libraries, **env)

    with socket.socket() as closed:  # It is bound and does not listen, so it refuses.
        closed.bind(("127.0.0.1", 0))
        yield shop


def under(collector, tool):
    parent = collector.span(f"tools/call {tool}")
    return [span for span in collector.spans if span.trace_id == parent.trace_id and span != parent]


def said(host):
    return [record["event"] for record in host.records if record["level"] != "info"]


@pytest.mark.parametrize("before", ["", OWN_PROVIDER], ids=["our provider", "theirs"])
def test_each_dependency_has_one_redacted_span_and_the_export_has_none(shop, collector, before):
    with shop(" HTTPX,sqlite , opentelemetry_instrumentation_requests,httpx", before) as host:
        answers = [host.call(tool).text for tool in ("fetch", "query", "refused")]
        collector.wait_for(lambda: before or collector.named("tools/call refused"))

    assert (answers, said(host)) == (["501", "1", "refused"], [])
    (fetch,), (query,), (refused,) = (
        under(collector, tool) for tool in ("fetch", "query", "refused")
    )
    assert fetch.attributes["http.url"].endswith("/people?name=[REDACTED]")
    assert query.attributes["db.statement"] == "SELECT ? WHERE ? = ?"
    assert refused.status == "ERROR"
    assert "/people?name=[REDACTED]" in dict(refused.events)["exception"]["exception.message"]
    assert [span.name for span in collector.spans if span.kind == "CLIENT"] == [
        "GET",
        "SELECT",
        "GET",
    ]
    assert "Ann" not in repr(collector.spans)


@pytest.mark.parametrize(
    "options",
    [{"before": THEIRS}, {"after": INSTRUMENT + THEIRS}, {"before": THEIRS, "after": ""}],
    ids=["before", "after", "run"],
)
def test_the_applications_own_switch_wins(shop, collector, options):
    with shop("httpx", **options) as host:
        host.call("fetch")

    assert [span.attributes["theirs"] for span in under(collector, "fetch")] == [True]
    assert said(host) == []


def test_a_client_that_the_application_instruments_is_not_traced_twice(shop, collector):
    with shop("httpx", PER_CLIENT="1") as host:
        host.call("fetch")

    assert [span.name for span in under(collector, "fetch")] == ["GET"]


def test_under_run_a_connection_may_be_opened_before_the_server_is_built(shop, collector):
    opens = 'options["db"] = sqlite3.connect(":memory:", check_same_thread=False)'
    with shop("sqlite3", opens, after="") as host:
        host.call("query")
        host.call("fetch")

    assert [span.name for span in under(collector, "query")] == ["SELECT"]
    assert under(collector, "fetch") == []
