"""What a client records at the edges. tests/conformance/test_clients.py has each SDK."""

import signal
import subprocess
import sys
import textwrap

import pytest

from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.manual import code_block
from tests.support.process import environment

pytestmark = pytest.mark.slow
DURATION = "mcp.client.operation.duration"
AGENT = """\
import asyncio, contextlib, os, signal, sys
import mcp_otel
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.server.lowlevel import Server
from opentelemetry import propagate, trace
from opentelemetry.propagators.textmap import TextMapPropagator

async def call_tool(ctx, params):
    if params.name == "hang":
        await asyncio.Event().wait()
    if params.name == "terminate":
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.Event().wait()
    text = "no stock, token=abc123" if params.name == "sorry" else repr(ctx.meta)
    content = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, is_error=params.name == "sorry")

async def list_tools(*_):
    tool = types.Tool(name="listed", input_schema={{"type": "object"}})
    return types.ListToolsResult(tools=[tool])

server = Server("any", on_call_tool=call_tool, on_list_tools=list_tools)
mcp_otel.setup()

async def main():
{body}

asyncio.run(main())
"""


@pytest.fixture
def python(collector, tmp_path):
    def python(code, status=0, run=False, **env):
        (tmp_path / "agent.py").write_text(code)
        env = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint, **env)
        runner = [sys.executable, "-m", "mcp_otel", "run", "--"] if run else []
        command = [*runner, sys.executable, "agent.py"]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, INTERNAL_ERROR in done.stderr) == (status, False), done.stderr
        return done

    return python


@pytest.fixture
def agent(python):
    def agent(body, **options):
        return python(AGENT.format(body=textwrap.indent(textwrap.dedent(body), "    ")), **options)

    return agent


def sent(collector, name):
    (span,) = [span for span in collector.named(name) if span.kind == "CLIENT"]
    return span


def test_the_manuals_agent_and_its_server_are_one_trace(python, collector, tmp_path):
    code = code_block("agents.md", "An agent")
    (tmp_path / "server.py").write_text(
        "import mcp_otel\nfrom mcp.server.mcpserver import MCPServer\n"
        "mcp = mcp_otel.instrument(MCPServer('shop'))\n"
        "mcp.tool(name='search')(lambda query: 'tea')\nmcp.run()\n"
    )

    python(code)

    traces = [span.trace_id for span in collector.named("tools/call search")]
    assert traces == [collector.span("turn").trace_id] * 2


def test_made_up_names_cannot_mint_series_or_crowd_out_listed_ones(agent, collector):
    agent("""
        async with Client(server) as client:
            for number in range(130):
                await client.call_tool(f"tool_{number}")
            await client.call_tool("listed")
    """)

    calls = collector.totals_by(DURATION, "gen_ai.tool.name")
    assert (len(calls.keys() - {None}), calls["_OTHER"], calls["listed"]) == (102, 30, 1)


def test_a_timeout_a_lost_server_and_the_end_of_the_process(agent, collector):
    agent(
        """
        dies = StdioServerParameters(command=sys.executable, args=["-c", "input()"])
        with contextlib.suppress(Exception):
            async with Client(stdio_client(dies), mode="legacy"):
                pass
        async with Client(server) as client:
            with contextlib.suppress(Exception):
                await client.call_tool("hang", read_timeout_seconds=0.05)
            await client.call_tool("terminate")
        """,
        status=-signal.SIGTERM,
    )

    ended = [
        sent(collector, name) for name in ("initialize", "tools/call hang", "tools/call terminate")
    ]
    causes = [span.attributes["mcp_otel.cause"] for span in ended]
    assert causes == ["connection_lost", "timed_out", "process_ended"]
    assert [
        (span.attributes["mcp_otel.outcome"], span.attributes["error.type"]) for span in ended
    ] == [
        ("crashed", "-32000"),
        ("cancelled", "-32001"),
        ("cancelled", "cancelled"),
    ]


def test_the_configured_propagator_the_callers_meta_and_its_middleware_apply(agent, collector):
    done = agent(
        """
        class Short(TextMapPropagator):
            fields = {"span"}
            def inject(self, carrier, context=None, setter=None):
                ids = trace.get_current_span(context).get_span_context()
                carrier["span"] = f"{ids.span_id:016x}"
            def extract(self, carrier, context=None, getter=None):
                return context

        async def middleware(request, call_next):
            return await call_next(request)

        propagate.set_global_textmap(Short())
        meta = {"mine": 1}
        async with Client(server, mode="legacy", middleware=[middleware]) as client:
            print((await client.call_tool("listed", meta=meta)).content[0].text, meta)
        """
    )

    span = sent(collector, "tools/call listed")
    assert done.stdout == f"{ {'mine': 1, 'span': span.span_id} } { {'mine': 1} }\n"
    assert [each.name for each in collector.spans if each.name.startswith("MCP send")] == []


def test_content_is_recorded_only_if_asked_for_and_untraced_methods_are_counted(agent, collector):
    agent(
        """
        async with Client(server, mode="legacy") as client:
            await client.call_tool("sorry", {"item": "tea", "password": "hunter2"})
            await client.list_tools()
        """,
        MCP_OTEL_CAPTURE_CONTENT="true",
        MCP_OTEL_UNTRACED="tools/list",
    )

    span = sent(collector, "tools/call sorry")
    assert span.description == "no stock, token=[REDACTED]"
    assert span.attributes["gen_ai.tool.call.arguments"] == '{"item":"tea","password":"[REDACTED]"}'
    assert [each for each in collector.named("tools/list") if each.kind == "CLIENT"] == []
    assert collector.total(DURATION, {"mcp.method.name": "tools/list"}) == 1


def test_run_leaves_a_program_that_only_imports_the_sdk_as_it_is(python, collector):
    done = python("import logging, mcp; logging.warning('plain')", run=True)

    assert (done.stderr, collector.headers) == ("WARNING:root:plain\n", [])


def test_a_server_without_a_client_loads_none_of_this(server):
    tool = """
        @mcp.tool()
        def loaded() -> str:
            return repr([name for name in sys.modules if name.startswith("mcp_otel.calls.client")])
    """
    with server(tool) as host:
        assert host.call("loaded").text == "[]"
