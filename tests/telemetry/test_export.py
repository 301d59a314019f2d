"""The standard OTEL_* variables."""

import pytest

from mcp_otel.core import names
from mcp_otel.telemetry.export.variables import TEMPORALITY

TOOLS = """
    @mcp.tool()
    async def work(ctx: Context) -> str:
        await ctx.info("working")
        return "done"
"""
WATCH_SOCKETS = """
    sys.addaudithook(lambda event, args: event == "socket.connect" and os._exit(9))
"""


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_all_three_signals_arrive(server, collector, protocol):
    endpoint = collector.grpc_endpoint() if protocol == "grpc" else collector.endpoint
    with server(
        TOOLS, OTEL_EXPORTER_OTLP_PROTOCOL=protocol, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint
    ) as host:
        host.call("work")

    span = collector.span("tools/call work")
    assert [(log.body, log.span_id) for log in collector.logs] == [("working", span.span_id)]
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}) == 1
    assert bool(collector.headers) == (protocol != "grpc")


@pytest.mark.parametrize(
    "env", [{"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, {"OTEL_SDK_DISABLED": "TRUE"}]
)
def test_with_no_target_no_socket_is_opened(server, env):
    end = "mcp.run(); assert not [name for name in sys.modules if 'opentelemetry.exporter' in name]"
    with server(TOOLS, before=WATCH_SOCKETS, end=end, **env) as host:
        host.call("work")

    (record,) = host.records
    assert ("trace_id" in record) == ("OTEL_SDK_DISABLED" not in env)


def test_headers_sampler_limits_temporality_and_service_name_are_honoured(server, collector):
    env = {
        "OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=acme",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_TRACES_SAMPLER": "always_off",
        "OTEL_SERVICE_NAME": "billing",
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "5",
        "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "Delta",
    }
    with server(TOOLS, **env) as host:
        host.call("work")

    assert {headers["x-tenant"] for headers in collector.headers} == {"acme"}
    assert collector.spans == []
    (record,) = collector.logs
    assert (record.resource["service.name"], record.attributes[names.METHOD]) == (
        "billing",
        "tools",
    )
    assert {point.delta for point in collector.points} == {True}


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_mistyped_variables_are_each_named_once_and_lose_nothing(server, collector, protocol):
    bad = {
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "4k",
        "OTEL_SPAN_EVENT_COUNT_LIMIT": "-1",
        "OTEL_BSP_SCHEDULE_DELAY": "1s",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "10s",
        "OTEL_EXPORTER_OTLP_LOGS_COMPRESSION": "zip",
        "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "cumulativ",
        "MCP_OTEL_REDACT_KEY": "ssn",
    }
    untidy = {
        "OTEL_METRICS_EXEMPLAR_FILTER": " Always_On\r",
        "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": "",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "None",
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
    }
    endpoint = collector.grpc_endpoint() if protocol == "grpc" else collector.endpoint
    with server(TOOLS, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, **bad, **untidy) as host:
        host.call("work")

    warnings = [record["event"] for record in host.records if record["level"] != "info"]
    assert sorted(warning.split()[1].split("=")[0] for warning in warnings) == sorted(bad)
    assert collector.span("tools/call work")
    assert "working" in [log.body for log in collector.logs]
    assert {point.delta for point in collector.points} == {False}


@pytest.mark.parametrize("typed, delta", [("Delta", True), ("cumulativ", False)])
def test_a_temporality_set_after_instrument_keeps_the_metrics(server, collector, typed, delta):
    end = f"os.environ[{TEMPORALITY!r}] = {typed!r}; mcp.run()"
    with server(TOOLS, end=end) as host:
        host.call("work")

    assert {point.delta for point in collector.points} == {delta}
    assert sum("is not valid" in record["event"] for record in host.records) == (
        typed == "cumulativ"
    )


def test_a_console_exporter_writes_to_stderr(server, collector):
    env = {f"OTEL_{signal}_EXPORTER": "console" for signal in ("TRACES", "LOGS", "METRICS")}
    with server(TOOLS, MCP_OTEL_STDOUT_GUARD="false", **env) as host:
        host.call("work")

    assert (host.junk, collector.headers) == ([], [])
    for text in ('"name": "tools/call work"', '"body": "working"', names.LOG_RECORDS.name):
        assert text in host.stderr


def test_a_server_without_a_name_takes_the_programs(server, collector):
    with server("", end="mcp_otel.instrument(MCPServer()).run()"):
        pass

    span = collector.span("initialize")
    assert span.resource["service.name"] == span.attributes[names.SERVER] == "server"
