"""Streamable HTTP and SSE."""

import signal

import pytest

from mcp_otel.core import names
from tests.support.host import LEGACY
from tests.support.http import HttpHost, SseHost


def connect(server, name="main", **options):
    return HttpHost(server.port, f"/{name}{server.path}", **options).handshake()


def traceparent(digit):
    return {"traceparent": f"00-{digit * 32}-{digit * 16}-01"}


@pytest.mark.parametrize("transport", ["stateful", "stateless"])
def test_a_message_goes_on_its_own_requests_stream(http, collector, revision, transport):
    server = http(transport)
    ann, bob = (connect(server, revision=revision) for _ in range(2))
    first = ann.start("until_released", text="a", level="info", meta=traceparent("1"))
    second = ann.start("until_released", text="b", level="error", meta=traceparent("2"))
    third = bob.start("until_released", text="c", level="debug")
    for text in "abc":
        server.wait_for_stderr(f"waiting {text}")
    bob.call("release")

    assert ann.reply(first).said == ["waiting a", "released a"]
    assert ann.reply(second).said == []
    assert bob.reply(third).said == ["waiting c", "released c"]
    assert len(ann.logs) == len(bob.logs) == 2
    server.stop(signal.SIGTERM)
    assert server.logged("released a")[0]["trace_id"] == "1" * 32
    assert server.logged("released b")[0]["trace_id"] == "2" * 32
    (span,) = [traced for traced in collector.spans if traced.trace_id == "1" * 32]
    assert (span.attributes[names.TRANSPORT], span.attributes[names.PROTOCOL]) == ("tcp", revision)
    assert bool(ann.session_id) == (transport == "stateful" and revision == LEGACY)
    assert span.attributes.get(names.SESSION) == ann.session_id


def test_a_session_level_stays_in_its_session(http):
    server = http("stateful", MCP_OTEL_BRIDGE="session")
    ann, bob = connect(server), connect(server)
    ann.request("logging/setLevel", {"level": "warning"})

    assert bob.call("chatty").said == []
    assert ann.call("chatty").said == ["warning"]


def test_a_client_that_hangs_up_in_mid_tool_harms_nobody(http, collector, revision):
    server = http("stateful")
    ann, bob = (connect(server, revision=revision) for _ in range(2))
    waiting = ann.start("until_released", level="info")
    ann.wait_for(lambda: ann.logs)
    ann.drop(waiting)

    assert bob.call("release", level="debug").said == []
    collector.wait_for(lambda: collector.named("tools/call until_released"))
    assert bob.call("chatty", level="warning").said == ["warning"]


def test_json_responses_work_and_stdout_is_left_alone(http, collector, revision):
    server = http("json")
    host = connect(server, revision=revision)
    assert host.call("chatty", level="info").text == "done"
    host.call("noisy")
    server.stop(signal.SIGTERM)

    assert b"flushed print" in server.popen.stdout.read()
    assert len(server.logged("warning")) == 1
    assert collector.span("tools/call chatty").status == "UNSET"


def test_sse(http, collector):
    server = http("sse")
    ann, bob = SseHost(server.port).handshake(), SseHost(server.port).handshake()
    assert ann.call("chatty", level="info").said == ["info", "warning"]
    assert bob.call("release").said == bob.logs == []
    collector.wait_for(lambda: collector.named("tools/call chatty"))

    attributes = collector.span("tools/call chatty").attributes
    assert attributes[names.TRANSPORT] == "tcp"
    assert ann.path.endswith(attributes[names.SESSION])


def test_each_of_several_workers_exports_even_what_a_stop_interrupts(http, collector):
    server = http("workers")
    host = connect(server)
    for request in [host.start("chatty", level="warning") for _ in range(20)]:
        assert host.reply(request).said == ["warning"]
    for index in range(4):
        host.start("outlast_a_stop", text=str(index))
        server.wait_for_stderr(f"began {index}")
    server.stop(signal.SIGTERM)

    ended = [record for record in collector.logs if record.body == "ended"]
    assert len(collector.named("tools/call outlast_a_stop")) == 4
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "outlast_a_stop"}) == 4
    assert len(ended) == len(server.logged("ended")) == 4
    assert len(collector.named("tools/call chatty")) == len(server.logged("warning")) == 20
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "chatty"}) == 20


def test_the_http_span_is_the_parent_or_else_a_link(http, collector, revision):
    server = http("stateful", "traced")
    host = connect(server, revision=revision)
    host.call("release")
    host.call("chatty", meta=traceparent("1"))
    requests = 3 + (revision == LEGACY)
    collector.wait_for(
        lambda: sum("notifications/" not in s.name for s in collector.spans) >= 3 + requests
    )

    posts = [span for span in collector.spans if span.name.startswith("POST")]
    posts.sort(key=lambda span: span.start_ns)
    alone, continued = collector.span("tools/call release"), collector.span("tools/call chatty")
    assert (alone.parent_id, alone.links) == (posts[-2].span_id, [])
    assert (continued.parent_id, continued.links) == ("1" * 16, [posts[-1].span_id])


def test_servers_in_one_process_keep_their_own_settings(http, collector):
    server = http("stateful", "three")
    main, quiet, stock = (connect(server, name) for name in ("main", "quiet", "stock"))

    assert main.call("chatty", text="m", level="warning").said == ["warning m"]
    assert quiet.call("chatty", text="q", level="warning").said == []
    assert stock.call("chatty", text="s").said == ["debug s", "info s", "warning s"]
    server.stop(signal.SIGTERM)
    assert server.logged("info q")[0][names.SERVER] == "quiet"
    assert server.logged("info s") == []
    calls = collector.totals_by(names.OPERATION_DURATION.name, names.SERVER)
    assert calls == {"main": 2, "quiet": 2}
