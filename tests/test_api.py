"""`instrument` and `get_logger` themselves."""

import json
import subprocess
import sys
import textwrap

import pytest

from mcp_otel.core import names
from tests.support.process import environment

TOOLS = """
    @mcp.tool()
    async def work(ctx: Context) -> str:
        await ctx.debug("working")
        return "done"
"""


def python(code, **env):
    command = [sys.executable, "-c", "import mcp_otel, sys\n" + textwrap.dedent(code)]
    done = subprocess.run(command, env=environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_importing_the_package_loads_nothing_else():
    loaded = python(
        "print([name for name in sys.modules if name.startswith(('mcp', 'opent', 'structlog'))])"
    )
    assert (
        loaded.stdout == "['mcp_otel.api', 'mcp_otel.core', 'mcp_otel.core.version', 'mcp_otel']\n"
    )


def test_a_logger_alone_writes_to_stderr():
    done = python("""
        import structlog
        log = mcp_otel.get_logger("app").bind(job=1)
        assert isinstance(log, structlog.BoundLoggerBase)
        log.debug("hidden")
        log.log("ALERT", "%d rows", 3, level="mine", event="mine", trace_id="mine")
    """)

    record = json.loads(done.stderr)
    del record["timestamp"]
    assert done.stdout == ""
    assert record == {"level": "alert", "event": "3 rows", "logger": "app", "job": 1} | {
        f"field.{key}": "mine" for key in ("level", "event", "trace_id")
    }


def test_a_call_below_every_threshold_does_not_look_at_its_values(server):
    tools = """
        class Touchy:
            def __repr__(self):
                os._exit(9)

        @mcp.tool()
        async def work(ctx: Context) -> str:
            await ctx.debug(Touchy())
            log.debug("%r", Touchy(), value=Touchy())
            return "done"
    """
    with server(tools) as host:
        assert host.call("work", level="info").text == "done"


@pytest.mark.parametrize("given", ["42", "dict"])
def test_an_object_that_is_no_server_gets_a_message_and_is_returned(given):
    done = python(f"assert mcp_otel.instrument({given}) == {given}")
    assert "which is not an MCP server" in done.stderr
    assert "Pass the MCPServer" in done.stderr


def test_a_bad_value_gets_one_warning_and_the_default(server):
    with server(TOOLS, keywords="bridge='sometimes'", MCP_OTEL_LOG_LEVEL="loud") as host:
        assert host.call("work", level="debug").said == ["working"]

    level, bridge = (record["event"] for record in host.records)
    assert "MCP_OTEL_LOG_LEVEL='loud'" in level
    assert "debug, info, notice" in level
    assert "bridge='sometimes'" in bridge


def test_a_later_call_applies_its_keywords_and_the_environment_wins(server, collector):
    end = "mcp_otel.instrument(mcp, log_level='debug', bridge='off', capture_content=True).run()"
    with server(TOOLS, end=end, MCP_OTEL_CAPTURE_CONTENT="false") as host:
        assert host.call("work", level="debug").said == []

    assert "logging" not in host.capabilities
    assert len(host.logged("working")) == 1
    assert names.TOOL_ARGUMENTS not in collector.span("tools/call work").attributes


@pytest.mark.parametrize(
    "moved",
    [
        "from mcp.server.session import ServerSession as S; S.send_request = lambda self, x: 0",
        "import mcp.server.mcpserver.tools as t; del t.ToolManager.get_tool",
        "import mcp.server._otel as otel; del otel.OpenTelemetryMiddleware",
    ],
    ids=["other arguments", "no method", "no class"],
)
def test_an_sdk_whose_hooks_have_moved_gets_one_warning_and_runs_untouched(
    server, collector, moved
):
    with server(TOOLS, before=moved, end="mcp_otel.instrument(mcp).run()") as host:
        assert host.request("tools/list").result["tools"]

    (warning,) = host.records
    assert "so the server runs untouched" in warning["event"]
    assert "logging" not in host.capabilities
    assert collector.headers == []


def test_with_the_guard_off_stdout_is_as_the_sdk_leaves_it(server):
    with server("", end="mcp.run(); print('afterwards')", MCP_OTEL_STDOUT_GUARD="0") as unguarded:
        pass
    with server("", end="mcp.run(); print('afterwards')") as guarded:
        pass

    assert (unguarded.junk, guarded.junk, guarded.lines) == ([b"afterwards\n"], [], ["afterwards"])


def test_a_slow_list_handler_does_not_hold_up_the_call_whose_name_it_confirms(server, collector):
    end = """
        from mcp import types
        from mcp.server.lowlevel import Server
        from mcp.server.stdio import stdio_server

        allowed = asyncio.Event()

        async def list_tools(ctx, params):
            if not params.cursor:
                return types.ListToolsResult(tools=[], next_cursor="2")
            await allowed.wait()
            work = types.Tool(name="work", input_schema={"type": "object"})
            return types.ListToolsResult(tools=[work])

        async def call_tool(ctx, params):
            asyncio.get_running_loop().call_later(0.1, allowed.set)
            return types.CallToolResult(content=[])

        async def main():
            low = Server("low", on_list_tools=list_tools, on_call_tool=call_tool)
            mcp_otel.instrument(low)
            async with stdio_server() as streams:
                await low.run(*streams, low.create_initialization_options())

        asyncio.run(main())
    """
    with server("", end=end) as host:
        host.call("work")
        collector.wait_for(lambda: collector.named("tools/call work"))

    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}) == 1


def test_extra_holds_fields_whatever_their_keys(server):
    tools = """
        @mcp.tool()
        def work() -> None:
            log = mcp_otel.get_logger("app")
            log.info("mapping", extra={404: 1, "exc_info": 2}, rows=3)
            log.info("nothing", extra=None)
            log.info("other", extra="cheese")
    """
    with server(tools) as host:
        mapping, nothing, other = (log["data"] for log in host.call("work", level="info").logs)

    assert mapping == {"msg": "mapping", "extra": {"404": 1, "exc_info": 2, "rows": 3}}
    assert nothing == "nothing"
    assert other == {"msg": "other", "extra": {"extra": "cheese"}}


def test_the_logger_has_structlogs_async_methods(server):
    tools = """
        @mcp.tool()
        async def work() -> str:
            await log.bind(rows=3).ainfo("read %s", "orders")
            try:
                1 / 0
            except ZeroDivisionError:
                await log.aexception("failed")
            await log.alog("notice", "noted")
            return "done"
    """
    with server(tools) as host:
        assert host.call("work", level="info").said == ["read orders", "failed", "noted"]

    read, failed, noted = host.records
    assert (read["rows"], read[names.TOOL], noted["level"]) == (3, "work", "notice")
    assert failed["exception.type"] == "ZeroDivisionError"
