"""`instrument` works inside a running loop where a detector of blocking calls is on."""

from mcp_otel.core import names
from tests.support.process import SERVERS


def test_servers_are_instrumented_and_serve_without_a_blocking_call(row, launch, collector):
    with launch([row.python, SERVERS / "on_a_loop.py", row.flavour]) as host:
        assert host.call("greet").text == "hello"
        host.request("prompts/get", {"name": "none"})  # Judging a failure reads no folder either.

    assert "blocked" not in host.stderr
    assert collector.span("tools/call greet").attributes[names.SERVER] == "second"
    assert host.logged("greeting")
