"""What a server says on stderr becomes the cause of the call or the death that it belongs to."""

import json
import sys

import pytest

from mcp_otel.core import names
from mcp_otel.proxy.observing.output.evidence import Evidence
from tests.core.test_secret_places import KEY, leaks
from tests.proxy.proxied import PROXY, do
from tests.proxy.test_stacks import SUMMARIES, TRACEBACK, sample

pytestmark = pytest.mark.slow

CRASH = {"content": [{"type": "text", "text": "Error executing tool do"}], "isError": True}
CRASHES = ["answer", {"result": CRASH}]


def err(text):
    return ["err", text.encode().decode("latin-1")]


def endings(collector):
    return [log.attributes for log in collector.logs if names.OUTCOME in log.attributes]


def reasons(collector):
    return [ending[names.ENDING_REASON] for ending in endings(collector)]


def test_each_stack_is_one_record_and_the_reason_of_its_call(puppet, collector):
    with puppet() as host:
        for name in SUMMARIES:
            assert do(host, err(sample(name)), CRASHES).result == CRASH

    stacks = [log for log in collector.logs if "exception.stacktrace" in log.attributes]
    assert [log.body for log in stacks] == reasons(collector) == list(SUMMARIES.values())
    java = stacks[-1].attributes
    assert (java["exception.type"], java["exception.message"], java[names.ROOT_CAUSE]) == (
        "java.lang.IllegalStateException",
        "cannot start",
        "java.lang.IllegalArgumentException: no such host: db",
    )
    assert java["exception.stacktrace"] == sample("java_cause").rstrip()
    assert all(sample(name) in host.stderr for name in ("go_panic", "java_cause"))


def test_a_stack_that_comes_after_the_response_is_still_its_reason(puppet, collector):
    with puppet() as host:
        request_id = host.start("do", steps=[["hold"]])
        response = (
            f'{{"jsonrpc":"2.0","id":{request_id},"error":{{"code":-32603,"message":"x"}}}}\n'
        )
        steps = [["out", response], ["sleep", 0.01], err(f"{TRACEBACK}KeyError: 'a'\n")]
        host.start("do", steps=steps)
        host.reply(request_id)

    assert "KeyError: 'a'" in reasons(collector)[0]


def test_a_secret_in_a_stack_is_in_no_record(puppet, collector):
    with puppet() as host:
        do(host, err(f"{TRACEBACK}OSError: refused with Bearer {KEY}\n"), CRASHES)

    assert reasons(collector) == ["OSError: refused with Bearer [REDACTED]"]
    assert leaks([[log.body, log.attributes] for log in collector.logs]) == []


def test_a_line_of_either_call_is_marked_on_the_failed_one(puppet, collector):
    with puppet() as host:
        held = host.start("do", steps=[["hold"]])
        do(host, err("database is down\n"), ["sleep", 0.1], CRASHES)
        do(host, ["release"])
        host.reply(held)

    (ending,) = endings(collector)
    assert ending["reason"].startswith("stderr, possibly of another call: database is down")
    assert list(ending[names.SHARED_LINES]) == ["database is down"]
    assert [log.body for log in collector.logs].count("database is down") == 1


def test_an_earlier_calls_stack_and_routine_lines_are_no_reason(puppet, collector):
    with puppet() as host:
        do(host, err(f"{TRACEBACK}KeyError: 'a'\n"), ["sleep", 0.1])
        do(host, err("working\n"), ["answer", {"error": {"code": -32000, "message": "No seats."}}])

    assert reasons(collector) == ["No seats."]


def test_an_answer_that_the_sdk_has_logged_is_not_quoted_twice(puppet, collector):
    with puppet() as host:
        said = err("Tool 'do' failed: 'No seats.'\n")
        do(host, said, ["answer", {"error": {"code": -32000, "message": "No seats."}}])

    assert reasons(collector) == ["No seats."]


def test_a_relays_401_is_the_reason_of_a_refused_or_abandoned_call(puppet, collector):
    said = (
        "[7] Error from remote server: SdkHttpError: No\n    at f (a.js:1:1) {\n  status: 401\n}\n"
    )
    with puppet() as host:
        do(host, err(said), ["answer", {"error": {"code": -32001, "message": "mcp-remote: No"}}])
        request_id = host.start("do", steps=[["sleep", 0.1], err(f"{said}waiting\n"), ["hold"]])
        host.wait_for_stderr("waiting")
        host.notify("notifications/cancelled", {"requestId": request_id, "reason": "Timed out"})

    assert reasons(collector) == [
        "mcp-remote: SdkHttpError: No (status 401)",
        "Timed out | stderr: SdkHttpError: No (status 401)",
    ]


def test_a_stack_is_the_reason_of_a_death_in_mid_call(puppet, collector):
    host = puppet().handshake()

    host.start("do", steps=[err(sample("node_logged") + "bye\n"), ["exit", 1]])

    assert host.popen.wait(60) == 1
    (reason,) = reasons(collector)
    assert reason.count(SUMMARIES["node_logged"]) == 1


def test_calls_that_crash_together_take_the_stacks_in_turn(puppet, collector):
    with puppet() as host:
        held = host.start("do", steps=[["hold"]])
        first = json.dumps({"jsonrpc": "2.0", "id": held, "result": CRASH}) + "\n"
        stacks = [err(f"{TRACEBACK}KeyError: {key}\n") for key in "ab"]
        do(host, *stacks, ["sleep", 0.1], ["out", first], CRASHES)

    assert reasons(collector) == [f"stderr, possibly of another call: KeyError: {k}" for k in "ab"]


@pytest.mark.parametrize(
    "lines, said",
    [
        ([], ""),
        (["a", "b", "c", "d"], "b | c | d"),
        (["could not read it", "a", "Please log in"], "could not read it | Please log in"),
        (["Enter code AB-CD", *(f"poll {n}..." for n in range(9))], "Enter code AB-CD | poll 8..."),
        (
            [f"npm error {words}" for words in ("code E404", "", "no vault", "a", "b", "see log")],
            "npm error code E404 | npm error no vault | npm error a",
        ),
        (["ok", "word " * 39 + "end", "so"], f"ok | {'word ' * 39}end | so"),
        ([f"token={KEY}"], "token=[REDACTED]"),
    ],
)
def test_what_a_server_last_said(lines, said):
    evidence = Evidence()
    for line in lines:
        evidence.add_line(line, frozenset())

    assert evidence.last_said() == said


def test_a_start_is_one_event_however_long_it_waits(monkeypatch):
    monkeypatch.setattr("mcp_otel.proxy.observing.output.evidence._SAME_EVENT_S", 1e-9)
    evidence = Evidence()
    for line in "Please log in", "waiting":
        evidence.add_line(line, frozenset())

    assert evidence.last_said(is_starting=True) == "Please log in | waiting"
    assert evidence.last_said() == "waiting"


def test_a_banner_gets_one_warning(puppet, collector):
    with puppet("Weather v1\nready\n") as host:
        do(host)

    faults = [(log.body, log.attributes.get(names.STDOUT_FAULT)) for log in collector.logs]
    assert faults == [("Weather v1", "not_json_rpc"), ("ready", None)]


STOCK_SERVER = """
from mcp.server import MCPServer

server = MCPServer("stock")
server.tool(name="divide")(lambda: 1 / 0)
server.run()
"""


def test_a_stock_tool_that_divides_by_zero(launch, collector):
    with launch([*PROXY, "--", sys.executable, "-c", STOCK_SERVER]) as host:
        host.call("divide")

    assert reasons(collector) == ["ZeroDivisionError: division by zero"]
    assert sum("ZeroDivisionError" in log.body for log in collector.logs) == 1
