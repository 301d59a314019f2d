"""Secrets, odd values, hostile text and made-up names, through a real server."""

import json
from collections import Counter

import pytest

from mcp_otel.core import names
from tests.support.host import MODERN
from tests.support.secrets import SECRETS

ECHO = """
    from opentelemetry import trace

    @mcp.tool()
    async def echo(ctx: Context, text: str, n: int = 0) -> str:
        await ctx.info(text)
        log.info("fields", note=text, nested={"list": [text]})
        logging.getLogger("lib").warning("%s", text)
        with trace.get_tracer("lib").start_as_current_span("call", attributes={"url": text}):
            raise ValueError(text)
"""


def everything(host, collector):
    return host.stderr + str(host.logs) + collector.raw.decode("latin-1")


def test_no_secret_reaches_stderr_otlp_or_the_client(server, collector):
    with server(ECHO, MCP_OTEL_CAPTURE_CONTENT="on") as host:
        for text, _ in SECRETS:
            assert len(host.call("echo", text=text, level="info").logs) == 2

    seen = everything(host, collector)
    assert [secret for _, secret in SECRETS if secret in seen] == []
    assert len(collector.named("call")) == len(SECRETS)


def test_the_operator_can_mask_more_or_nothing(server, collector):
    more = {"MCP_OTEL_REDACT_KEYS": " Note , ssn,name", "MCP_OTEL_REDACT_PATTERN": r"ACME-\d+"}
    with server(ECHO, **more) as host:
        host.call("echo", text="ACME-42 acme-42 SSN=123")
    with server(ECHO, MCP_OTEL_REDACT="no", **more) as unmasked:
        unmasked.call("echo", text="ACME-42 password=x")

    assert host.logged("[REDACTED] acme-42 SSN=[REDACTED]")
    assert host.logged("fields")[0]["note"] == "[REDACTED]"
    calls = [span for span in collector.spans if span.attributes.get(names.METHOD) == "tools/call"]
    assert [span.attributes[names.TOOL] for span in calls] == ["echo", "echo"]
    assert unmasked.logged("fields")[0]["note"] == "ACME-42 password=x"


def test_arguments_and_results_are_recorded_nowhere_by_default(server, collector):
    tools = """
        from pydantic import BaseModel

        class Answer(BaseModel):
            count: int

        @mcp.tool()
        def reverse(text: str, n: int = 0) -> str:
            return text[::-1]

        @mcp.tool()
        def bad_result(text: str) -> Answer:
            return {"count": text}
    """
    with server(tools, MCP_OTEL_LOG_LEVEL="debug") as host:
        host.call("reverse", text="private-in")
        assert host.call("reverse", text="x", n="private-in").result["isError"]
        assert host.call("bad_result", text="private-in").result["isError"]
        assert host.request("tools/call", {"name": "reverse", "arguments": "private-in"}).error

    (crash,) = host.logged("request failed")
    assert crash["exception.type"].endswith("ValidationError")
    assert len(host.logged("request rejected")) == 2
    assert "private-in" not in everything(host, collector)
    assert "ni-etavirp" not in everything(host, collector)


def test_captured_content_is_cut(server, collector):
    with server(ECHO, keywords="capture_content=True") as host:
        host.call("echo", text="x" * 1_000_000)

    captured = collector.span("tools/call echo").attributes[names.TOOL_ARGUMENTS]
    assert len(captured) < 17_000
    assert json.loads(captured)["text"].endswith("x[cut from 1000000 characters]")


def test_a_record_survives_any_value(server, collector):
    tools = """
        class Hostile:
            def __repr__(self):
                raise RuntimeError

        @mcp.tool()
        async def odd(ctx: Context) -> str:
            cycle, deep = [], []
            cycle.append(cycle)
            for _ in range(100_000):
                deep = [deep]
            values = [cycle, b"\\xff", float("nan"), 10**5000, "\\ud800", Hostile(), deep]
            for value in [*values, "x" * 100_000_000]:
                await ctx.info(value)
                log.info("field", value=value)
                logging.info("%d", value)
            return "done"
    """
    with server(tools) as host:
        reply = host.call("odd", level="info")

    events = [record["event"] for record in host.records if record["logger"] == "ctx"]
    assert events == [
        ["[cut: a cycle]"],
        "\\xff",
        "nan",
        "[cut: an integer of 16610 bits]",
        "\\ud800",
        "<Hostile: repr raised RuntimeError>",
        [[[[[[[[[["[cut: too deep]"]]]]]]]]]],
        "x" * 32_768 + "[cut from 100000000 characters]",
    ]
    assert (reply.text, reply.said[::2]) == ("done", events)
    assert len(host.records) == len(collector.logs) == 24


@pytest.mark.parametrize("log_format", ["json", "console"])
def test_text_stays_text(server, log_format):
    forged = 'a\n{"timestamp":"0","event":"forged"}\r\x1b[2J\x9b2J\u2028\x85\u202eb'
    with server(ECHO, MCP_OTEL_LOG_FORMAT=log_format) as host:
        host.call("echo", text=forged)

    assert not set(host.stderr) & set("\r\x1b\x9b\u2028\x85\u202e")
    assert len([line for line in host.lines if not line.startswith("    | ")]) == 4
    if log_format == "json":
        assert len(host.logged(forged)) == 2
    else:
        assert r'a\n{"timestamp"' in host.lines[0]


def test_a_thousand_made_up_names_leave_span_names_and_series_bounded(server, collector):
    with server(ECHO, revision=MODERN) as host:
        for index in range(1000):
            host.name = f"client-{index}"
            meta = {"traceparent": [f"00-{index}", index, {}][index % 3], "tracestate": "=,="}
            requests = [
                host.start(f"tool-{index}", meta=meta, level="info"),
                host.send("prompts/get", {"name": f"prompt-{index}"}),
                host.send("resources/read", {"uri": f"made://up/{index}"}),
                host.send(f"method/{index}"),
            ]
            for request in requests:
                host.reply(request)
        host.call("echo", text="real")

    assert {span.name for span in collector.spans if span.kind == "SERVER"} == {
        *("server/discover", "tools/call", "prompts/get", "resources/read", "_OTHER"),
        "tools/call echo",
    }
    series = {(point.name, *sorted(point.attributes.items())) for point in collector.points}
    assert max(Counter(name for name, *_ in series).values()) <= 4 * 9 + 2  # Methods, clients.
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "echo"}) == 1


def test_a_malformed_meta_is_the_sdks_to_answer(server, collector):
    with server(ECHO) as host:
        for meta in ("text", [1], {"io.modelcontextprotocol/logLevel": {}}):
            assert host.request("tools/list", {"_meta": meta}).logs == []
        assert host.request("tools/call", {"name": {"not": "text"}}).error["code"] == -32602

    assert len(collector.named("tools/list")) == 3
