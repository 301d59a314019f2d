"""Build and run servers whose tools use the real clients, and find what each call left behind."""

import sys
import textwrap
from pathlib import Path

import pytest

from mcp_otel.core import names
from tests.llm.tracing.api import ANSWER, PROMPT

SERVERS = Path(__file__).parent / "servers"
INSTRUMENT = "mcp_otel.instrument(mcp)"
# A call's list price, from dollars a million for 600 fresh, 400 cached and 100 output tokens.
PRICES = {
    "openai": (600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6,
    "anthropic": (600 * 1 + 400 * 0.1 + 100 * 5) / 1e6,
    "google": (600 * 0.3 + 400 * 0.03 + 100 * 2.5) / 1e6,
}
OWN_PROVIDERS = """
from opentelemetry import metrics, trace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

resource = Resource({"owner": "application"})
own = TracerProvider(resource=resource)
own.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(own)
reader = PeriodicExportingMetricReader(OTLPMetricExporter(), 3_600_000)
metrics.set_meter_provider(MeterProvider([reader], resource))
"""


OPENAI = [
    f"openai_{way}"
    for way in [
        "sync",
        "async",
        "stream",
        "async_stream",
        "stream_helper",
        "raw",
        "responses",
        "responses_stream",
    ]
]
ANTHROPIC = [
    f"anthropic_{way}"
    for way in [
        "sync",
        "async",
        "stream",
        "async_stream",
        "stream_helper",
        "async_stream_helper",
        "beta",
    ]
]
GOOGLE = [
    f"google_{way}"
    for way in [
        "sync",
        "async",
        "stream",
        "async_stream",
        "chat",
        "interaction",
        "interaction_stream",
    ]
]
"""The tools that make one ordinary call."""


def use(*clients):
    """The step that imports these clients, and serves the tools that call them."""
    return f"""
    for client in {clients!r}:
        for name, tool in vars(__import__("use_" + client)).items():
            if name.startswith(client + "_"):
                mcp.tool()(tool)
    """


def script(folder, steps):
    start = f"""
    import os, sys
    import mcp_otel
    from mcp.server.mcpserver import MCPServer
    sys.path.append({str(SERVERS)!r})
    mcp = MCPServer("demo")
    """
    path = folder / "server.py"
    path.write_text("\n".join(map(textwrap.dedent, [start, *steps, "mcp.run()"])))
    return path


def command(folder, steps, python=sys.executable, under_run=False):
    return [*([python, "-m", "mcp_otel", "run", "--"] * under_run), python, script(folder, steps)]


def settings(api, collector):
    return {
        "API_URL": api.url,
        "PROMPT": PROMPT,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint,
    }


def under(collector, tool):
    """Every span in the traces of this tool, but its own."""
    traces = {span.trace_id for span in collector.named(f"tools/call {tool}")}
    assert traces, f"{tool} left no span"
    return [span for span in collector.spans if span.trace_id in traces and span.kind != "SERVER"]


def the_span(collector, tool):
    """The only span under this tool."""
    found = under(collector, tool)
    assert len(found) == 1, [span.name for span in found]
    assert found[0].parent_id == collector.span(f"tools/call {tool}").span_id
    return found[0]


def figures(collector, tool):
    """Calls, input tokens, output tokens, dollars and unpriced calls."""

    def total(metric, **more):
        return collector.total(metric.name, {names.TOOL: tool, **more})

    tokens = (total(names.LLM_TOKENS, **{names.TOKEN_TYPE: kind}) for kind in ("input", "output"))
    return total(names.LLM_CALLS), *tokens, total(names.LLM_COST), total(names.LLM_UNPRICED_CALLS)


def one_call(tool):
    """The figures of one ordinary call by this tool."""
    return pytest.approx((1, 1000, 100, PRICES[tool.partition("_")[0]], 0))


def call_each(host, tools):
    for tool in tools:
        assert host.call(tool).text == ANSWER, host.stderr[-3000:]


def assert_each_traced_and_counted_once(collector, tools):
    assert {tool: len(under(collector, tool)) for tool in tools} == dict.fromkeys(tools, 1)
    assert {tool: figures(collector, tool) for tool in tools} == {
        tool: one_call(tool) for tool in tools
    }
