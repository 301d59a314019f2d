"""A start that fails in the server's own process is in the history, with its exception."""

import signal

import pytest

from tests.history.made import report_of
from tests.history.test_writer import wait_until

SERVER = """
import os, sys
from contextlib import asynccontextmanager

flavour, trouble, is_instrumented = sys.argv[1:]
if trouble == "import":
    import a_missing_module
import anyio

@asynccontextmanager
async def lifespan(_):
    if trouble == "raises":
        raise ConnectionError("the database refused")
    if trouble == "waits":
        await anyio.sleep(120)
    yield {}

if flavour == "fast":
    from fastmcp import FastMCP as Server
elif flavour == "low":
    from mcp.server.lowlevel import Server
else:
    import mcp.server
    Server = getattr(mcp.server, "MCPServer", None) or mcp.server.FastMCP
server = Server("shop", lifespan=lifespan)
if trouble.startswith(("sys.", "os.")):
    @server.tool()
    def leave() -> None:
        eval(trouble)
if is_instrumented:
    import mcp_otel
    mcp_otel.instrument(server)

async def serve():
    from mcp.server.stdio import stdio_server
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(serve) if flavour == "low" else server.run()
if trouble == "later":
    raise OSError("the disk is full")
if trouble == "hard":
    os._exit(4)
"""
installed = pytest.mark.only(
    where=lambda row: row.requirement == "installed" and row.flavour == "high"
)


@pytest.fixture
def start(row, launch, tmp_path):
    (tmp_path / "server.py").write_text(SERVER)

    def start(trouble, run=False):
        command = [row.python, tmp_path / "server.py", row.flavour, trouble, "" if run else "yes"]
        under = [row.python, "-m", "mcp_otel", "run", "--"] * run
        return launch([*under, *command], MCP_OTEL_HISTORY=str(tmp_path / "history"))

    return start


@pytest.fixture
def servers(tmp_path):
    return lambda: report_of(tmp_path / "history").servers


@pytest.mark.parametrize("run", [False, True])
def test_a_lifespan_that_raises_is_told_once(start, servers, run):
    start("raises", run).stop()

    [shop] = servers()

    assert (shop.server, shop.state, shop.notes) == ("shop", "never_started", [])
    assert (
        shop.cause == "raised an exception in its lifespan: ConnectionError: the database refused"
    )


@installed
def test_an_import_error_under_run_is_recorded_before_there_is_a_server(start, servers):
    host = start("import", run=True)

    assert host.stop() == 1
    assert "No module named 'a_missing_module'" in servers()[0].cause
    assert host.records == []


@installed
def test_a_lifespan_that_waits_is_told_even_after_a_kill(start, servers):
    host = start("waits")
    wait_until(servers)
    assert "is still waiting" in servers()[0].cause

    host.stop(signal.SIGKILL)

    assert (servers()[0].state, servers()[0].cause[:10]) == ("never_started", "was killed")


@installed
def test_an_exception_that_ends_a_running_server_is_a_death(start, servers):
    host = start("later").handshake()

    host.stop()

    assert [(one.state, one.evidence) for one in servers()] == [
        ("died", "OSError: the disk is full")
    ]


@installed
def test_a_hard_exit_with_a_failing_status_is_a_death(start, servers):
    start("hard").handshake().stop()

    assert [(one.state, one.cause) for one in servers()] == [("died", "exited with status 4")]


@pytest.mark.only(where=lambda row: row.flavour != "low")
@pytest.mark.parametrize(
    "trouble, how", [("sys.exit('no key')", "SystemExit('no key')"), ("os._exit(3)", "os._exit(3)")]
)
def test_a_tool_that_ends_the_process_has_crashed(start, servers, tmp_path, trouble, how):
    host = start(trouble).handshake()
    host.start("leave")
    wait_until(lambda: [one for one in servers() if one.state == "died"])
    host.stop()

    report = report_of(tmp_path / "history")
    assert [(one.outcome, one.tool, one.reason) for one in report.failures] == [
        ("crashed", "leave", f"The handler ended the process with {how}.")
    ]
    assert report.servers[0].state == "died"
    assert "during leave" in report.servers[0].cause
