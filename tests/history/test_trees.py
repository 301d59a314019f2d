"""When a tree is printed and what it looks like, on a clock that the test moves."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_otel.history.otlp.decode import spans_and_logs
from mcp_otel.history.views.printing import Printer
from mcp_otel.history.views.requests import Filters
from mcp_otel.history.views.tree_text import render
from mcp_otel.history.views.trees import MAX_HELD_BYTES, PARENT_TIMEOUT_S, SETTLE_S, Assembler
from tests.cli.otlp import log, logs, pairs, span, traces


@pytest.fixture(autouse=True)
def width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")


def add(assembler, request, now_s=0):
    return [tree for item in spans_and_logs(request) for tree in assembler.add(item, now_s)]


def lines(trees):
    return [line for tree in trees for line in list(render(tree))[1:]]


def drawn(*requests):
    assembler = Assembler()
    for request in requests:
        add(assembler, request)
    return lines(assembler.rest())


def test_a_request_waits_for_logs_that_follow_it():
    assembler = Assembler()
    add(assembler, traces(span("call", 1, parent=99, server=True)))

    assert assembler.due(SETTLE_S / 2) == []
    add(assembler, logs(log("late", 1)), SETTLE_S / 2)

    assert lines(assembler.due(SETTLE_S)) == ["└─ call  5.0 ms", "   └─ [info] late"]


def test_logs_wait_for_a_slow_span_and_are_then_printed_without_it():
    assembler = Assembler()
    add(assembler, logs(log("working", 1)))

    assert assembler.due(PARENT_TIMEOUT_S - 1) == []
    assert lines(assembler.due(PARENT_TIMEOUT_S)) == [
        "└─ (span 0000000000000001 has not arrived)",
        "   └─ [info] working",
    ]


def test_a_log_that_follows_a_printed_request_names_it():
    assembler = Assembler()
    add(assembler, traces(span("call", 1)))
    assembler.due(SETTLE_S)

    add(assembler, logs(log("afterwards", 1)), 60)

    assert lines(assembler.due(60 + SETTLE_S)) == ["└─ call (continued)", "   └─ [info] afterwards"]


def test_requests_that_share_a_trace_do_not_wait_for_each_other():
    assembler = Assembler()
    add(assembler, logs(log("still running", 2)))
    add(assembler, traces(span("quick", 1, parent=99, server=True)))

    assert lines(assembler.due(SETTLE_S)) == ["└─ quick  5.0 ms"]
    add(assembler, traces(span("slow", 2, parent=99, ms=4000, server=True)), 4)
    assert lines(assembler.due(4 + SETTLE_S)) == ["└─ slow  4.00 s", "   └─ [info] still running"]


def test_past_the_memory_limit_the_oldest_trace_is_printed_early():
    assembler = Assembler()
    count = MAX_HELD_BYTES // 2**20

    early = [add(assembler, logs(log("x" * 2**20, 1, trace=n))) for n in range(1, count + 1)]

    assert [int(tree.trace_id, 16) for trees in early for tree in trees] == [1]
    assert len(assembler.rest()) == count - 1


def test_fields_are_quoted_wrapped_and_not_repeated():
    request = {"gen_ai.tool.name": "find", "jsonrpc.request.id": "4"}
    fields = {**request, "note": "two words", "sum": "a=b", "rows": 3, "file": "f" * 30}

    assert drawn(
        traces(span("tools/call find", 1, error="boom", fields=request)),
        logs(log("read", 1, fields=fields)),
    ) == [
        "└─ tools/call find  5.0 ms  ERROR boom  jsonrpc.request.id=4",
        '   └─ [info] read  note="two words" sum="a=b" rows=3',
        "          file=" + "f" * 30,
    ]


def test_a_log_under_an_inner_span_does_not_repeat_the_request():
    request = {"mcp_otel.server.name": "shop", "gen_ai.tool.name": "find"}

    assert drawn(
        traces(span("tools/call find", 1, fields=request), span("query", 2, 1)),
        logs(log("read", 2, fields=request)),
    ) == ["└─ tools/call find  5.0 ms", "   └─ query  5.0 ms", "      └─ [info] read"]


def test_a_span_of_another_service_says_so():
    assert drawn(traces(span("ask", 1), service="host"), traces(span("answer", 2, 1))) == [
        "└─ ask  5.0 ms",
        "   └─ answer  5.0 ms  service.name=shop",
    ]


def test_whatever_is_too_long_is_cut_with_a_mark():
    traceback = "Traceback (most recent call last):\n" + "frame\n" * 98 + "KeyError: 7"
    fields = {"exception.stacktrace": traceback, "v": "v" * 600} | {f"k{n}": n for n in range(130)}

    text = "\n".join(drawn(logs(log("m" * 2_500, 1, fields=fields))))

    assert "m…[500 more characters]" in text
    assert "v…[100 more characters]" in text
    assert "[3 more fields]" in text
    assert "> …[93 lines]" in text
    assert text.endswith("> KeyError: 7")


def test_a_very_deep_trace_stops_indenting():
    chain = drawn(traces(*(span("s", n + 1, n) for n in range(5_000))))

    assert len(chain) == 5_000
    assert max(map(len, chain)) < 120


def test_the_latest_possible_time_is_printed():
    record = log("late", 1)
    record.time_unix_nano = 2**64 - 1

    assert drawn(logs(record))[-1] == "   └─ [info] late"


ids = st.integers(0, 5)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans(), ids, ids, ids, st.integers(0, 9))))
def test_every_item_is_printed_once_whatever_its_ids_say(items):
    assembler, trees, now_s = Assembler(), [], 0
    for n, (is_span, server, id, parent, trace, pause_s) in enumerate(items):
        one_span = traces(span(f"<{n}>", id, parent, trace=trace, server=server))
        one_log = logs(log(f"<{n}>", parent, trace=trace))
        trees += add(assembler, one_span if is_span else one_log, now_s)
        trees += assembler.due(now_s := now_s + pause_s)

    printed = [line for tree in trees + assembler.rest() for line in render(tree)]

    text = "\n".join(line for line in printed if not line.endswith("(continued)"))
    assert [text.count(f"<{n}>") for n in range(len(items))] == [1] * len(items)


RAISED = {"exception.type": "KeyError", "exception.message": "gone"}
RAISED["exception.stacktrace"] = "Traceback (most recent call last):\n  frame\nKeyError: gone"


def raising(name, id, parent=0, fields=None):
    made = span(name, id, parent, error="KeyError: gone", fields=fields)
    made.events.add(name="exception", attributes=pairs(RAISED))
    return made


def test_an_exception_is_shown_once_however_many_spans_it_passed_through():
    ended = {"mcp_otel.outcome": "crashed"}
    closing = ended | RAISED | {"reason": "KeyError: gone", "mcp_otel.duration_ms": 5}

    assert drawn(
        traces(raising("call", 1, fields=ended), raising("query", 2, 1)),
        logs(log("request failed", 1, at=4, level="error", fields=closing)),
    ) == [
        "└─ call  5.0 ms  ERROR KeyError  mcp_otel.outcome=crashed",
        "   ├─ query  5.0 ms  ERROR KeyError",
        "   └─ [error] request failed",
        "          > Traceback (most recent call last):",
        "          >   frame",
        "          > KeyError: gone",
    ]


def test_an_exception_raised_on_purpose_is_shown_without_its_traceback():
    ended = {"mcp_otel.outcome": "failed"}
    closing = ended | {"reason": "gone", "exception.type": "KeyError", "exception.message": "gone"}
    call = raising("call", 1, fields=ended)
    call.status.message = "gone"

    assert drawn(traces(call), logs(log("request failed", 1, level="warning", fields=closing))) == [
        "└─ call  5.0 ms  ERROR gone  mcp_otel.outcome=failed",
        "   └─ [warning] request failed  exception.type=KeyError",
    ]


def test_a_reason_without_a_traceback_is_shown_once():
    ended = {"mcp_otel.outcome": "failed"}
    closing = ended | {"reason": "no stock", "exception.message": "no stock"}

    assert drawn(
        traces(span("call", 1, error="no stock", fields=ended)),
        logs(log("request failed", 1, level="warning", fields=closing)),
    ) == [
        "└─ call  5.0 ms  ERROR no stock  mcp_otel.outcome=failed",
        "   └─ [warning] request failed",
    ]


def test_a_connection_is_described_once_and_named_again_when_it_comes_back():
    assembler, printer = Assembler(), Printer(Filters(), "text")
    for number, caller in enumerate("aaba", 1):
        fields = {"mcp.method.name": "ping", "network.transport": "tcp", "mcp_otel.caller": caller}
        add(assembler, traces(span("ping", 1, trace=number, at=number, fields=fields)))

    assert [printer.text(tree).splitlines()[1] for tree in assembler.rest()] == [
        "└─ ping  5.0 ms  network.transport=tcp mcp_otel.caller=a",
        "└─ ping  5.0 ms",
        "└─ ping  5.0 ms  network.transport=tcp mcp_otel.caller=b",
        "└─ ping  5.0 ms  mcp_otel.caller=a",
    ]


def test_a_request_inside_an_agents_trace_is_found_and_has_a_line_of_its_own():
    served = [
        span(tool, id, 1, server=True, fields={"mcp.method.name": "m", "gen_ai.tool.name": tool})
        for id, tool in ((2, "find"), (3, "buy"))
    ]
    assembler = Assembler()
    add(assembler, traces(span("agent", 1), *served))
    (tree,) = assembler.rest()

    assert "└─ agent" in Printer(Filters(tool="buy"), "text").text(tree)
    assert Printer(Filters(tool="sell"), "text").text(tree) == ""
    printed = Printer(Filters(), "json").text(tree).splitlines()
    assert [json.loads(line)["tool"] for line in printed] == [None, "find", "buy"]
