"""A user's tests of what the fixture holds. They depend on their order on purpose."""

from contextlib import nullcontext, suppress

import pytest
import shop
from opentelemetry import trace

MODES = ["legacy", "auto"] if shop.MCP_2 else ["legacy"]
earlier = []


def named(telemetry, name):
    (span,) = [recorded for recorded in telemetry.spans if recorded.name == name]
    return span


def events(telemetry, logger="shop"):
    return [record["event"] for record in telemetry.records if record["logger"] == logger]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [lambda: shop.server, shop.build], ids=["at import", "in test"])
def test_a_call_gives_records_spans_and_notifications(mcp_telemetry, make, mode):
    assert shop.call(make(), "order", mode=mode, level="warning", n=2) == "ordered"

    span = named(mcp_telemetry, "tools/call order")
    assert span.attributes["gen_ai.tool.name"] == "order"
    assert [sent.name for sent in mcp_telemetry.spans if "MCP send" in sent.name] == []
    (record,) = [written for written in mcp_telemetry.records if written["logger"] == "shop"]
    expected = {
        "level": "warning",
        "event": "stock is low",
        "left": 2,
        "password": "[REDACTED]",
        "gen_ai.tool.name": "order",
        "trace_id": f"{span.context.trace_id:032x}",
    }
    assert expected.items() <= record.items()
    assert events(mcp_telemetry, "library") == ["from stdlib"]
    data = {"msg": "stock is low", "extra": {"left": 2, "password": "[REDACTED]"}}
    assert mcp_telemetry.notifications == [{"level": "warning", "data": data, "logger": "shop"}]


def test_the_tools_own_span_is_there(mcp_telemetry):
    shop.call(shop.server, "order")

    parent = named(mcp_telemetry, "charge").parent
    assert parent.span_id == named(mcp_telemetry, "tools/call order").context.span_id


def test_nothing_is_bridged_without_the_opt_in(mcp_telemetry):
    shop.call(shop.server, "old_style")

    assert (events(mcp_telemetry, "ctx"), mcp_telemetry.notifications) == (["from ctx"], [])


def test_a_crash_is_a_record_and_a_failed_span(mcp_telemetry):
    with suppress(Exception):  # A low-level server of mcp 2.x answers with a protocol error.
        shop.call(shop.server, "crash")

    (record,) = [written for written in mcp_telemetry.records if written["level"] == "error"]
    assert record["exception.type"] == "ZeroDivisionError"
    assert not named(mcp_telemetry, "tools/call crash").status.is_ok


def test_a_thread_is_heard(mcp_telemetry):
    shop.call(shop.server, "in_thread", text="row", n=3, level="info")

    assert events(mcp_telemetry, "app") == ["row 0", "row 1", "row 2"]
    assert len(mcp_telemetry.notifications) == 3


def test_a_callers_trace_is_continued_even_if_unsampled(mcp_telemetry):
    caller = trace.NonRecordingSpan(trace.SpanContext(0xABC, 0xDEF, is_remote=True))
    meta = {"traceparent": f"00-{0xABC:032x}-{0xDEF:016x}-00"}
    # The client of mcp 2.x writes that header itself, from the current span.
    with trace.use_span(caller) if shop.MCP_2 else nullcontext():
        shop.call(shop.server, "order", meta=meta)

    parent = named(mcp_telemetry, "tools/call order").parent
    assert (parent.trace_id, parent.is_remote) == (0xABC, True)


def test_a_keyword_applies(mcp_telemetry):
    shop.call(shop.build(log_level="debug"), "order", level="debug")

    assert events(mcp_telemetry) == ["checking stock", "stock is low"]
    earlier.append(mcp_telemetry)


def test_a_variable_applies(monkeypatch, mcp_telemetry):
    monkeypatch.setenv("MCP_OTEL_LOG_LEVEL", "debug")
    shop.call(shop.build(), "order")

    assert events(mcp_telemetry) == ["checking stock", "stock is low"]


def test_neither_reaches_a_test_without_the_fixture(capfd):
    from mcp_otel.process.streams.stderr import stderr

    before = [len(captured) for captured in vars(earlier[0]).values()]
    shop.call(shop.server, "old_style", level="debug")
    shop.log.debug("at debug")
    stderr.flush()

    written = capfd.readouterr().err
    assert "from ctx" in written
    assert "at debug" not in written
    assert [len(captured) for captured in vars(earlier[0]).values()] == before


def test_a_test_starts_with_nothing(mcp_telemetry):
    assert list(vars(mcp_telemetry).values()) == [[], [], []]


@pytest.mark.parametrize("again", range(2))
def test_the_sampling_limit_starts_afresh(mcp_telemetry, again):
    server = shop.build(sampling_limit="1/day")
    shop.call(server, "sample")
    shop.call(server, "sample")

    chats = [span for span in mcp_telemetry.spans if span.name == "chat"]
    assert [span.attributes["mcp_otel.llm.outcome"] for span in chats] == [
        "answered",
        "rate_limited",
    ]
