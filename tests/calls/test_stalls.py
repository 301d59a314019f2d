"""Stalls that need only one SDK: a deadlock, the proxy, an idle server and the manual's example."""

import asyncio
import json
import re
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest
from mcp import Client
from mcp.server.mcpserver import MCPServer

import mcp_otel
from mcp_otel.calls.call import Call
from mcp_otel.calls.message import Message
from mcp_otel.calls.server.stalls import stacks, watchdog
from mcp_otel.core import names
from mcp_otel.core.request import Server
from mcp_otel.telemetry import in_flight
from tests.cli.commands import run
from tests.support.manual import section
from tests.support.process import ROOT, SERVERS, environment

STALLING = [sys.executable, SERVERS / "stalling.py"]
IMPATIENT_PROXY = """
import runpy
from mcp_otel.telemetry import in_flight
in_flight.OVERDUE_AFTER_S = 1.0
runpy.run_module("mcp_otel", run_name="__main__")
"""


def test_a_deadlock_is_reported_while_it_lasts_and_survives_a_kill(launch, collector, tmp_path):
    history = {"MCP_OTEL_HISTORY": str(tmp_path)}
    host = launch([*STALLING, "high"], OTEL_METRIC_EXPORT_INTERVAL="200", **history).handshake()
    host.start("deadlocks")
    collector.wait_for(lambda: collector.total(names.LOOP_BLOCKED.name, {names.TOOL: "deadlocks"}))
    host.stop(signal.SIGKILL)

    (record,) = host.logged(names.LOOP_BLOCKED_EVENT)
    assert record[names.ONGOING] is True
    stalls = json.loads(run("report", "--format", "json", **history).stdout)["stalls"]
    assert (stalls[0]["tool"], stalls[0]["kind"], stalls[0]["count"]) == ("deadlocks", "blocked", 1)
    assert stalls[0]["stacktrace"].endswith("lock.acquire()")
    assert "lock.acquire()" in run("history", "--grep", names.LOOP_BLOCKED_EVENT, **history).stdout


def test_behind_the_proxy_a_call_that_reports_progress_is_not_hung(launch, collector):
    proxy = [sys.executable, "-c", IMPATIENT_PROXY, "proxy", "--"]
    with launch([*proxy, *STALLING, "high", "stock"]) as host:
        host.request("tools/list")
        waiting = host.start("waits")
        assert "done" in host.call("progresses", meta={"progressToken": 7}).text
        host.wait_for_stderr(names.STILL_RUNNING_EVENT)
        host.notify("notifications/cancelled", {"requestId": waiting})

    (record,) = host.logged(names.STILL_RUNNING_EVENT)
    assert record[names.TOOL] == "waits"
    assert names.STACKTRACE not in host.stderr
    overdue = (point for point in collector.points if names.OVERDUE in point.attributes)
    assert {point.attributes.get(names.TOOL) for point in overdue} - {None} == {"waits"}


@pytest.mark.parametrize(
    ("method", "state", "is_hung"),
    [
        ("tools/call", {}, True),
        ("tools/call", {"waiting_for_people": 1}, False),
        ("tools/call", {"waited_s": 100}, False),
        ("tools/call", {"progressed_after_s": 100}, False),
        ("tools/call", {"progressed_after_s": 30, "waited_s": 30}, True),
        ("tools/call", {"task": object()}, False),
        ("tasks/result", {}, False),
        ("subscriptions/listen", {}, False),
    ],
)
def test_what_counts_as_hung_after_150_seconds(method, state, is_hung):
    call = Call(Message(Server(), method), **state)

    assert bool(in_flight.overdue_s(call, call.started_s + 150)) is is_hung


def test_the_watchdog_sleeps_once_no_request_is_in_flight(mcp_telemetry):
    async def main():
        async with Client(mcp_otel.instrument(MCPServer("idle"))) as client:
            await client.list_tools()
            async with asyncio.timeout(10):
                while watchdog._watchdog.unfinished or not watchdog._watchdog.is_asleep:
                    await asyncio.sleep(0.05)
            await asyncio.sleep(0.1)
            thread = psutil.Process(watchdog._watchdog._thread.native_id)
            before = thread.num_ctx_switches()
            time.sleep(0.5)
            assert thread.num_ctx_switches() == before

    asyncio.run(main())

    assert names.LOOP_BLOCKED_EVENT not in [record["event"] for record in mcp_telemetry.records]


def test_a_deep_stack_keeps_its_ends():
    text = stacks.text_of(tuple(stacks.Place("app", "app.py", n, f"f{n}") for n in range(1, 1001)))

    assert text.startswith('  File "app.py", line 1, in f1\n')
    assert "[cut: 970 frames]" in text
    assert text.endswith("in f1000")


@pytest.mark.slow
def test_the_manual_finds_the_blocking_line_and_the_wait(tmp_path):
    history = {"MCP_OTEL_HISTORY": str(tmp_path)}
    example = ROOT / "examples" / "incidents" / "stalls.py"
    subprocess.run([sys.executable, example], env=environment(**history), check=True)

    commands = re.findall(r"(?m)^\$ mcp-otel (.*)", section("author.md", "Find a stall"))
    report, blocked, given_up = (run(*shlex.split(line), **history).stdout for line in commands)

    assert re.findall(r"(\w+) +blocked the loop +1 ", report) == ["print_label"]
    assert "time.sleep(0.8)" in blocked
    assert "await carrier_answered.wait()" in given_up


def test_a_forked_child_has_a_watchdog_of_its_own(server):
    tools = """
        import time
        from mcp import Client

        @mcp.tool()
        async def blocks() -> None:
            time.sleep(0.5)

        async def main():
            async with Client(mcp) as client:
                await client.call_tool("blocks")
    """
    end = """
        asyncio.run(main())
        if not os.fork():
            asyncio.run(main())
            os._exit(0)
        os.wait()
    """
    process = server(tools, end=end)

    assert process.stop() == 0
    records = process.logged(names.LOOP_BLOCKED_EVENT)
    assert ["time.sleep(0.5)" in record[names.STACKTRACE] for record in records] == [True, True]
