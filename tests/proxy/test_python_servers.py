"""The conformance server behind the proxy: stock, and instrumented itself."""

import signal
import sys

import pytest

from mcp_otel.core import names
from tests.history.test_writer import wait_until
from tests.proxy.proxied import PROXY, outcomes
from tests.support.host import LEGACY, MODERN
from tests.support.process import SERVERS

pytestmark = pytest.mark.slow

NAMED = [*PROXY, "--name", "mine", "--"]
CONFORMANCE = [sys.executable, SERVERS / "conformance.py", "high", "one"]
RUN = [sys.executable, "-m", "mcp_otel", "run", "--"]


@pytest.mark.parametrize(
    "revision, launcher, variables",
    [
        (LEGACY, [], {"UNMODIFIED": "1"}),
        (MODERN, [], {"UNMODIFIED": "1"}),
        (LEGACY, [], {}),
        (MODERN, [], {}),
        (LEGACY, RUN, {"UNMODIFIED": "1", "MCP_OTEL_STDOUT_GUARD": "always"}),
    ],
)
def test_it_is_counted_once(launch, collector, revision, launcher, variables):
    with launch([*NAMED, *launcher, *CONFORMANCE], revision=revision, **variables) as host:
        quiet, asked = host.call("chatty", text="a"), host.call("chatty", text="b", level="warning")
        host.call("noisy")
        host.call("crash")
        host.call("chatty", text=[])
        host.call("made-up")

    assert (quiet.said, asked.said, host.junk) == ([], ["warning b"], [])
    assert [message for _, message in host.received if "method" in message][1:] == []
    assert outcomes(collector) == ["ok"] * 3 + ["crashed", "rejected", "rejected"]
    assert collector.totals_by(names.OPERATION_DURATION.name, names.SERVER) == {"mine": 7}
    bodies = [log.body for log in collector.logs]
    assert [bodies.count(f"info {text}") for text in "ab"] == [1, 1]
    assert "printed before serving" in host.stderr


def test_a_call_that_is_sent_before_the_server_has_loaded_is_counted_once(launch, collector):
    slowly = ["/bin/sh", "-c", 'read -r line; { printf "%s\\n" "$line"; cat; } | "$@"', "sh"]
    host = launch([*NAMED, *slowly, *CONFORMANCE], revision=MODERN)

    assert host.call("chatty", text="a").said == []

    assert host.stop() == 0
    assert outcomes(collector) == ["ok"]
    assert [log.body for log in collector.logs].count("info a") == 1


def test_the_call_that_an_instrumented_server_is_killed_in_has_crashed(launch, collector):
    script = """if True:
        import os, mcp_otel
        from mcp.server.mcpserver import MCPServer
        server = mcp_otel.instrument(MCPServer("own"))
        server.tool(name="die")(lambda: os.kill(os.getpid(), 9))
        server.run()
    """
    host = launch([*NAMED, sys.executable, "-c", script]).handshake()

    host.start("die")

    assert host.popen.wait(60) == -signal.SIGKILL
    assert collector.span("tools/call die").attributes[names.OUTCOME] == "crashed"


def test_a_host_that_quits_in_mid_call_cancels_it(launch, collector):
    host = launch([*NAMED, *CONFORMANCE], UNMODIFIED="1").handshake()
    host.start("hang", level="info")
    wait_until(lambda: host.logs)

    assert host.stop() == 0
    assert outcomes(collector) == ["cancelled"]


def test_a_host_that_quits_before_the_handshakes_answer_cancels_it(launch, collector):
    host = launch([*NAMED, sys.executable, "-c", "import sys; sys.stdin.read()"])
    host.send("initialize", {"protocolVersion": LEGACY})

    assert host.stop() == 0
    assert collector.span("initialize").attributes[names.OUTCOME] == "cancelled"
