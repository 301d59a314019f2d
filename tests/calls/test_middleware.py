"""What MCP middleware logs and binds."""

from mcp_otel.core import names
from mcp_otel.core.redact.values import CUT, MAX_FIELDS, MAX_VALUE
from tests.support.host import MODERN

TOOLS = """
    async def middleware(ctx, call_next):
        if tenant := (ctx.params or {}).get("arguments", {}).get("tenant"):
            mcp_otel.bind(tenant=tenant, api_key="hunter2")
        log.info(f"before {ctx.method}")
        return await call_next(ctx)

    mcp._lowlevel_server.middleware.append(middleware)

    @mcp.tool()
    def work(tenant: str = "", fields: int = 0, size: int = 1) -> str:
        for index in range(fields):
            mcp_otel.bind(**{f"field{index}": "x " * size})
        log.info("working")
        return "done"
"""


def test_its_logs_reach_a_call_that_opted_in_but_never_a_subscription(server, collector):
    with server(TOOLS, revision=MODERN) as host:
        wanted = {"notifications": {"toolsListChanged": True}}
        host.send("subscriptions/listen", wanted, level="debug")
        host.wait_for(lambda: any("acknowledged" in m.get("method", "") for _, m in host.received))
        host.call("work", level="debug")

    assert [params["data"] for params in host.logs] == ["before tools/call", "working"]
    assert host.logged("before subscriptions/listen")


def test_what_it_binds_is_redacted_bounded_and_for_one_request(server, collector):
    with server(TOOLS) as host:
        host.call("work", tenant="ann")
        host.call("work")
        host.call("work", tenant="bob", fields=1000)
        host.call("work", tenant="eve", fields=40, size=5000)

    spans = [span.attributes for span in collector.named("tools/call work")]
    records = host.logged("working")
    for seen in (spans, records):
        assert [each.get("tenant") for each in seen] == ["ann", None, "bob", "eve"]
        assert 0 < sum(key.startswith("field") for key in seen[2]) < MAX_FIELDS
        assert len(str(seen[3])) < 2 * MAX_VALUE
        assert seen[2][names.CALLER]
    assert [CUT in record for record in records] == [False, False, True, True]
    assert "hunter2" not in host.stderr
    assert b"hunter2" not in collector.raw
