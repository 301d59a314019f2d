"""For whom a request was served."""

import signal

from mcp_otel.core import names
from tests.support.host import LEGACY
from tests.support.http import HttpHost

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def connect(server, name, **options):
    headers = {"Authorization": f"Bearer secret-of-{name}", "X-Region": f"{name}'s region"}
    return HttpHost(server.port, f"/main{server.path}", headers, **options).handshake()


def test_two_tenants_at_once_stay_apart(http, collector, revision):
    captures_user = revision == LEGACY
    server = http("stateful", "bearer", MCP_OTEL_CAPTURE_USER=str(captures_user))
    hosts = {name: connect(server, name, revision=revision) for name in ("ann", "bob")}
    waiting = {name: host.start("for_tenant_slowly", text=name) for name, host in hosts.items()}
    for name in hosts:
        server.wait_for_stderr(f"waiting {name}")
    del hosts["ann"].headers["X-Region"]
    hosts["ann"].call("release")
    for name, host in hosts.items():
        host.reply(waiting[name])
    server.stop(signal.SIGTERM)

    spans = {s.attributes["tenant"]: s for s in collector.named("tools/call for_tenant_slowly")}
    for name in hosts:
        who = {
            "tenant": name,
            "region": f"{name}'s region",
            names.AUTH_CLIENT: f"{name}-app",
            names.USER: f"{name}@x.test" if captures_user else None,
            names.CALLER: spans[name].attributes[names.CALLER],
        }
        for seen in (spans[name].attributes, *server.logged(f"released {name}")):
            assert {key: seen.get(key) for key in who} == who
    assert spans["ann"].attributes[names.CALLER] != spans["bob"].attributes[names.CALLER]
    later = collector.span("tools/call release").attributes
    assert later[names.CALLER] == spans["ann"].attributes[names.CALLER]
    assert not later.keys() & {"tenant", "region"}
    assert (later[names.CLIENT_ADDRESS], later[names.NETWORK_PROTOCOL_VERSION]) == (
        "127.0.0.1",
        "1.1",
    )
    labels = str([point.attributes for point in collector.points])
    assert not any(word in labels for word in ("ann", "bob", later[names.CALLER]))
    assert b"secret-of" not in collector.raw


def test_what_a_sync_tool_bound_is_on_its_failure_and_on_no_other_request(stdio, collector):
    with stdio() as host:
        host.call("for_tenant", text="acme")
        host.call("crash")

    first, second = host.logged("request failed")
    bound = {"tenant": "acme", "password": "[REDACTED]", "field.level": "gold"}
    assert first.items() >= (bound | {"plan": "acme's plan", "step": "divide"}).items()
    assert host.logged("working for acme")[0].items() >= bound.items()
    assert collector.span("tools/call for_tenant").attributes.items() >= bound.items()
    assert not second.keys() & {"tenant", "plan", "step"}


def test_an_anonymous_request_has_no_caller_and_follows_a_traceparent_header(
    http, collector, revision
):
    server = http("stateless")
    host = HttpHost(server.port, f"/main{server.path}", revision=revision).handshake()
    host.headers = {"traceparent": f"00-{TRACE}-{'2' * 16}-01"}
    host.call("release")
    host.call("release", meta={"traceparent": f"00-{'3' * 32}-{'3' * 16}-01"})
    server.stop(signal.SIGTERM)

    by_header, by_meta = collector.named("tools/call release")
    assert (by_header.trace_id, by_header.parent_id) == (TRACE, "2" * 16)
    assert by_meta.trace_id == "3" * 32
    assert not by_meta.attributes.keys() & {names.CALLER, names.REPEATS}
