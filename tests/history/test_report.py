"""What the report says of a history."""

import json
import math
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_otel.core import names
from mcp_otel.history.files.measures import Measures
from mcp_otel.history.report.percentiles import Percentiles
from mcp_otel.history.report.sections import failures
from mcp_otel.history.time_range import DAY_S
from tests.history.made import Made, report_of


def test_a_new_clients_probe_of_an_older_server_is_no_cause_of_failure(folder):
    with Made(folder) as made:
        for code, reason in ("-32601", "Method not found"), ("-32602", "Invalid params"):
            fields = {names.STATUS_CODE: code}
            made.call(None, "rejected", reason, method="server/discover", fields=fields)

    report = report_of(folder)

    assert [cause.reason for cause in report.failures] == ["Invalid params"]
    assert [usage.calls for usage in report.other_requests] == [2]
    assert report.lost.failures_without_a_cause == 0


def test_tools_are_counted_by_outcome_with_the_worst_first(folder, command):
    with Made(folder) as made:
        for ms in range(1, 21):
            made.call("find", ms=ms, size=100 * ms)
        made.call("typo", "rejected", "bad arguments")
        made.call("refund", "crashed", "KeyError: 7")
        made.call("refund")
        made.call("stock")
        made.measure(names.HANDLED_FAILURES, {names.METHOD: "tools/call", names.TOOL: "stock"}, 1)
        made.call(None, method="initialize")

    status, out, _ = command("report", "--format", " JSON ")

    tools = json.loads(out)["tools"]
    assert (status, [tool["tool"] for tool in tools]) == (0, ["refund", "stock", "typo", "find"])
    assert tools[0]["outcomes"] == dict.fromkeys(names.OUTCOMES, 0) | {"ok": 1, "crashed": 1}
    assert tools[1]["handled_failures"] == 1
    assert tools[3] | {"outcomes": None} == {
        **{"server": "shop", "method": "tools/call", "tool": "find", "calls": 20, "outcomes": None},
        **{"p50_ms": 10, "p95_ms": 19, "max_ms": 20, "handled_failures": 0, "unfinished": 0},
        **{"result_p50_bytes": 1000, "result_max_bytes": 2000, "definition_bytes": None},
    }


@given(st.lists(st.lists(st.floats(1e-5, 1e6) | st.just(0.0), min_size=1), min_size=1, max_size=4))
def test_percentiles_are_within_a_bucket_of_the_truth(batches):
    spread, values = Percentiles(), sorted(value for batch in batches for value in batch)
    for batch in batches:
        measures = Measures(0)
        for value in batch:
            measures.add(names.RESULT_SIZE, ("shop", None, None), value)
        (point,) = measures.metrics(1)[0]["exponentialHistogram"]["dataPoints"]
        spread.add(point, len(batch))

    for percent in (50, 95):
        truth = values[math.ceil(len(values) * percent / 100) - 1]
        assert spread.percentile(percent) == pytest.approx(truth, rel=0.011)


def test_failures_are_grouped_by_cause(folder):
    with Made(folder) as made:
        made.call("get", "failed", "no order 7 for 'ann'", ago=500)
        made.call("get", "failed", "HTTP 503 from the bank", ago=400)
        made.call("get", "failed", "HTTP 401 from the bank", ago=300)
        last = made.call("get", "failed", "no order 1f3a9c for 'ann'", ago=200)

    first, *others = report_of(folder).failures

    assert (first.count, first.reason, first.trace_id) == (2, "no order 1f3a9c for 'ann'", last)
    assert (first.last_seen - first.first_seen).total_seconds() == 300
    assert [cause.count for cause in others] == [1, 1]


@pytest.mark.parametrize("sampled, closing", [(True, True), (True, False), (False, True)])
def test_a_failure_counts_once_whether_it_left_a_span_a_record_or_both(folder, sampled, closing):
    with Made(folder) as made:
        made.call("get", "failed", "no", sampled=sampled, closing=closing)
        made.call("get", "failed", "no")

    report = report_of(folder)

    assert [cause.count for cause in report.failures] == [2]
    assert (report.logged_errors, report.lost.failures_without_a_cause) == ([], 0)


def test_a_failure_that_left_neither_is_counted_and_said_to_have_no_cause(folder, command):
    with Made(folder) as made:
        made.call("get", "failed", "no", sampled=False, closing=False)

    out = command("report")[1]

    assert "1 tool call, 1 failed." in out
    assert "1 request that did not end well left no span or record" in out


def test_endless_causes_are_bounded_and_still_add_up(folder, monkeypatch):
    monkeypatch.setattr(failures, "MAX_GROUPS", 2)
    with Made(folder) as made:
        for word in "abcde":
            made.call("get", "failed", word)

    found = {cause.reason: cause.count for cause in report_of(folder).failures}

    assert found == {"(other causes)": 3, "a": 1, "b": 1}


def test_what_an_agent_sent_is_not_counted_as_a_servers_call(folder):
    with Made(folder, "agent") as agent:
        agent.send("find", "failed")
    assert "Clients sent 1 request" in report_of(folder).notes[0]

    with Made(folder) as shop:
        shop.call("find", "failed", "no stock")

    report = report_of(folder)
    assert [(tool.server, tool.calls) for tool in report.tools] == [("shop", 1)]
    assert (len(report.failures), len(report.slowest_calls), report.notes) == (1, 1, [])


def test_a_server_that_died_behind_the_proxy_gives_each_call_one_ending(folder, command):
    died = {"ago": 10, "ms": 5000, "fields": {names.ERROR_TYPE: "ServerExited"}}
    with Made(folder) as proxy:
        proxy.call("stock", "crashed", "The server exited with status 3.", **died)
        proxy.call("ours", "crashed", "The server was killed by signal 9.", **died)
    call = {"server": "shop", "method": "tools/call", "tool": "ours", "start_s": time.time() - 15}
    left = {"pid": 7, "service": "shop", "in_flight": [call | {"trace_id": None, "span_id": None}]}
    server = Made(folder).store
    server.write_state(left)
    server.abandon()

    report = report_of(folder)

    assert (sorted(cause.tool for cause in report.failures), report.unfinished) == (
        ["ours", "stock"],
        [],
    )
    assert "2 tool calls, 2 crashed.\n" in command("report")[1]


def test_errors_that_ended_no_request_are_listed_too(folder):
    with Made(folder) as made:
        made.log("critical", "the database is gone")
        trace_id = made.call("stock", logs=[("error", "no answer"), ("warning", "slow")])

    found = {
        (cause.tool, cause.reason, cause.trace_id) for cause in report_of(folder).logged_errors
    }

    assert found == {(None, "the database is gone", None), ("stock", "no answer", trace_id)}


def test_the_calls_that_stand_out_are_named(folder):
    with Made(folder) as made:
        for number in range(1, 6):
            slowest = made.call("slow", ms=1000 * number)
        largest = made.call("dump", size=10**7)
        for repeats in (2, 3, 4):
            looping = made.call("poll", fields={names.REPEATS: repeats, names.CALLER: "c1"})
        made.measure(names.REPEATED_CALLS, {names.TOOL: "poll"}, 3)

    report = report_of(folder)

    assert [call.duration_ms for call in report.slowest_calls[:4]] == [5000, 4000, 3000, 5]
    assert report.slowest_calls[0].trace_id == slowest
    assert report.largest_results[0].trace_id == largest
    (loop,) = report.loops
    assert (loop.repeated_calls, loop.longest_run, loop.trace_id) == (3, 4, looping)


def test_tools_that_were_listed_before_the_window_can_be_found_idle_in_it(folder):
    with Made(folder) as made:
        for tool in ("find", "idle"):
            made.measure(names.LISTED_TOOLS, {names.TOOL: tool}, 1, ago=DAY_S + 600)
        made.call("find")

    (idle,) = report_of(folder).never_called

    assert (idle.tools, idle.listed) == (["idle"], 2)


def test_model_calls_have_their_tokens_and_cost_and_no_price_is_not_free(folder):
    priced = {names.TOOL: "ask", names.LLM_SOURCE: "provider", names.LLM_MODEL: "gpt-4o"}
    local = priced | {names.LLM_MODEL: "local"}
    with Made(folder) as made:
        for model in (priced, priced, local):
            made.measure(names.LLM_CALLS, model | {names.LLM_OUTCOME: "answered"}, 1)
            made.measure(names.LLM_TOKENS, model | {names.TOKEN_TYPE: "input"}, 100)
        made.measure(names.LLM_COST, priced, 0.1, 0.2)
        made.measure(names.LLM_UNPRICED_CALLS, local, 1)

    found = [(u.calls, u.input_tokens, u.cost_usd, u.unpriced_calls) for u in report_of(folder).llm]

    assert found == [(2, 200, 0.3, 0), (1, 100, None, 1)]


@pytest.mark.parametrize("days, silence", [(6, "too_little_data"), (7, "not_used")])
def test_silence_is_a_verdict_only_after_seven_whole_days(folder, days, silence):
    since_midnight_s = time.time() % DAY_S
    with Made(folder) as made:
        for day in range(days, 0, -1):
            made.call("find", ago=since_midnight_s + day * DAY_S - 600)
        made.call("find", ago=0)  # Today is not a whole day.
        made.measure(names.DEPRECATED_USES, {names.FEATURE: "roots", names.CLIENT: "ide"}, 2)
        made.measure(names.BRIDGE_OPT_INS, {names.OPT_IN: "request"}, 1)

    verdicts = {one.feature: (one.verdict, one.uses) for one in report_of(folder, 30).migration}

    assert (verdicts.pop("roots"), verdicts.pop("log_opt_ins")) == (("used", 2), ("used", 1))
    assert set(verdicts.values()) == {(silence, 0)}


def test_dropped_telemetry_is_reported(folder, command):
    with Made(folder) as made:
        made.call("find")
        made.measure(names.DROPPED, {names.SIGNAL: "spans", names.REASON: "export_failed"}, 40)

    assert "shop dropped 40 spans (export_failed)" in command("report")[1]


@pytest.mark.parametrize(
    "options, calls",
    [
        ([], {"new", "other"}),
        (["--since", "3D"], {"old", "new", "other"}),
        (["--until", "36h"], {"old"}),
        (["--server", " SHOP "], {"new"}),
        (["--tool", "Other"], {"other"}),
    ],
)
def test_the_options_narrow_every_part(folder, command, options, calls):
    with Made(folder) as shop, Made(folder, "docs") as docs:
        shop.call("old", "failed", "no", ago=2 * DAY_S)
        shop.call("new", "failed", "no")
        docs.call("other", "failed", "no")

    report = json.loads(command("report", "--format", "json", *options)[1])

    for part in ("tools", "failures", "slowest_calls", "largest_results"):
        assert {row["tool"] for row in report[part]} == calls


def test_an_empty_history_says_how_to_turn_it_on_and_creates_nothing(folder, command):
    status, out, _ = command("report")

    assert status == 0
    assert "MCP_OTEL_HISTORY=true" in out
    assert json.loads(command("report", "--format", "json")[1])["tools"] == []
    assert not folder.exists()


def test_a_filter_that_matches_nothing_names_what_there_is(folder, command):
    with Made(folder) as made:
        made.call("find")

    assert "Servers: shop." in command("report", "--server", "shpo")[1]
    assert "Tools that were called: find." in command("report", "--tool", "fnd")[1]


@pytest.mark.parametrize("arguments", [["report"], ["history"]])
@pytest.mark.parametrize("format", ["text", "json"])
def test_text_stays_text(folder, command, arguments, format):
    text = "a\nforged\r\x1b[2J\x9b\x07\u2028\u202e"
    with Made(folder, text) as made:
        made.call(text, "crashed", text, logs=[("error", text)], traceback=text)

    out = command(*arguments, "--format", format)[1]

    assert "forged" in out
    assert out.replace("\n", "").isprintable()
    assert "\nforged" not in out


def test_the_files_name_chooses_the_format(folder, command, tmp_path):
    status, out, _ = command("report", "--output", tmp_path / "day.JSON")

    assert (status, out) == (0, "")
    assert json.loads((tmp_path / "day.JSON").read_text())["tools"] == []


@pytest.mark.parametrize(
    "arguments, sentence",
    [
        (["report", "--since", "last tuesday"], "give a time such as"),
        (["report", "--since", "24"], "give a time such as"),
        (["report", "--since", "1h", "--until", "2h"], "is not before --until"),
        (["report", "--dir", __file__], "cannot read the folder"),
        (["report", "--output", f"{__file__}/x"], "cannot write"),
        (["history", "--slower-than", "slow"], "give a duration"),
        (["history", "--trace", "xyz"], "hexadecimal"),
        (["history", "--send", "collector"], "takes a base URL"),
    ],
)
def test_a_mistake_gets_a_sentence(command, arguments, sentence):
    status, _, err = command(*arguments)

    assert status == 2
    assert sentence in err


def test_the_page_names_its_extra_if_that_is_missing(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)

    status, _, err = command("report", "--format", "html")

    assert (status, "mcp-otel[report]" in err) == (2, True)
