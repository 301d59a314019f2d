"""No way of asking gets round the sampling policy, and a proper ending is no crash."""

import json

import pytest

from mcp_otel.core import names
from mcp_otel.process import proxy_announcement
from mcp_otel.proxy.relay import lines
from tests.proxy.proxied import do, outcomes
from tests.support.host import ANSWER, DEADLINE_S, MODERN

pytestmark = pytest.mark.slow

PROMPT = {"messages": [{"role": "user", "content": {"type": "text", "text": "MARK"}}]}
QUESTION = {"method": "sampling/createMessage", "params": {**PROMPT, "maxTokens": 9}}
REQUEST = json.dumps({"jsonrpc": "2.0", "id": "s", **QUESTION})
ROUND = {"resultType": "input_required", "inputRequests": {"q": QUESTION}}
POLICIES = [
    {"MCP_OTEL_SAMPLING": "deny"},
    {"MCP_OTEL_SAMPLING": "provider"},
    {"MCP_OTEL_SAMPLING_LIMIT": "0/hour"},
    {"MCP_OTEL_ON_DEPRECATED": "error"},
]


def asking(task_id, key="q"):
    return {"taskId": task_id, "status": "input_required", "inputRequests": {key: QUESTION}}


def line(**members):
    return json.dumps({"jsonrpc": "2.0", **members})


def out(*texts):
    return ["out", "".join(f"{text}\n" for text in texts)]


def news(params, method="notifications/tasks"):
    return out(line(method=method, params=params))


def handle(task_id):
    return ["answer", {"result": {"resultType": "task", "taskId": task_id, "status": "working"}}]


def answered(host, method, params, result):
    do(host, ["answer_next", method, {"result": result}])
    return host.request(method, params)


def audited(host):
    return [record[names.LLM_OUTCOME] for record in host.logged("sampling exchange")]


@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: next(iter(policy.values())))
def test_a_task_is_refused_wherever_it_asks_and_is_cancelled(puppet, journal, collector, policy):
    answers = [
        ("tasks/get", asking("0")),
        ("tasks/result", {"inputRequests": {"q": QUESTION}}),
        ("tasks/list", {"tasks": [asking("2")]}),
        ("tasks/get", {"taskId": "3", "status": "completed", "result": ROUND}),
        ("acme/own", {"task": asking("4")}),
        ("tasks/get", {"taskId": "5", "inputRequests": [QUESTION]}),
        ("tasks/get", asking("0")),
    ]
    with puppet(revision=MODERN, sampling={"result": ANSWER}, **policy) as host:
        do(host, handle("0"))
        for number, (method, result) in enumerate(answers):
            reply = answered(host, method, {"taskId": str(number % 6)}, result)
            assert next(iter(policy)) in reply.error["message"]
        assert do(host, ["answer", {"result": {"resultType": "task", **asking("6")}}]).error
        do(host, news(asking("7")))
        do(host)

    assert "MARK" not in json.dumps(host.received)
    [told] = [each["params"] for _, each in host.received if "method" in each]
    assert (told["taskId"], told["status"], told["error"]["code"]) == ("7", "failed", -32603)
    cancels = [each["params"] for each in journal() if each.get("method") == "tasks/cancel"]
    assert [params["taskId"] for params in cancels] == list("01234567")
    assert cancels[0]["_meta"]["io.modelcontextprotocol/protocolVersion"] == MODERN
    assert audited(host) == ["denied"] * 8
    ended = [span for span in collector.spans if span.attributes.get(names.TASK_ID) == "0"]
    assert sorted(span.attributes[names.OUTCOME] for span in ended) == ["failed", "ok"]


def test_a_question_counts_once_however_often_it_is_shown(puppet):
    with puppet(revision=MODERN, MCP_OTEL_SAMPLING_LIMIT="2/hour") as host:
        do(host, handle("t"))
        for _ in range(10):
            assert answered(host, "tasks/get", {"taskId": "t"}, asking("t")).result == asking("t")
        do(host, news(asking("t")))
        answered(host, "tasks/update", {"taskId": "t", "inputResponses": {"q": ANSWER}}, {})
        assert answered(host, "tasks/get", {"taskId": "t"}, asking("t")).result
        assert answered(host, "tasks/get", {"taskId": "t"}, asking("t", "second")).result
        assert answered(host, "tasks/get", {"taskId": "t"}, asking("t", "third")).error

    assert audited(host) == ["answered", "rate_limited", "unanswered"]
    assert {record[names.TOOL] for record in host.logged("sampling exchange")} == {"do"}


def test_sampling_that_the_host_runs_as_a_task_is_audited_with_its_answer(puppet):
    augmented = ["ask", QUESTION["method"], {**QUESTION["params"], "task": {}}]
    results = {QUESTION["method"]: {"task": {"taskId": "h"}}, "tasks/result": ANSWER}
    host = puppet(MCP_OTEL_SAMPLING_LIMIT="1/hour")
    receive = host.receive

    def answering(message):
        if result := results.get(message.get("method")):
            host.transmit({"jsonrpc": "2.0", "id": message["id"], "result": result})
        else:
            receive(message)

    host.receive = answering
    with host:
        do(host, augmented, ["ask", "tasks/result", {"taskId": "h"}])
        assert do(host, augmented).result["answer"]["error"]

    assert audited(host) == ["answered", "rate_limited"]
    assert host.logged("sampling exchange")[0][names.LLM_MODEL] == ANSWER["model"]


@pytest.mark.parametrize(
    "banner", ["", proxy_announcement.LINE.decode()], ids=["plain", "instrumented"]
)
def test_no_spelling_gets_a_request_to_the_host(puppet, banner):
    spellings = [
        REQUEST,
        f"[{REQUEST}]",
        f"[{line(method='n')},[{REQUEST}]]",
        f"[{line(method='n')},{json.dumps({'id': 's', **QUESTION})}]",
        "\xef\xbb\xbf" + REQUEST,
        REQUEST.replace("method", "m\\u0065thod").replace("sampling/", "sampling\\/"),
        REQUEST.replace("method", "Method"),
        REQUEST.replace("MARK", "MARK\xff"),
        REQUEST.replace('"s"', "null"),
        REQUEST.replace('"s"', "[1]"),
        REQUEST.replace('"id": "s", ', ""),
        REQUEST[:-1] + ',"x":' + "[" * 5000 + "]" * 5000 + "}",
        line(id=900, result=ROUND),
        line(id=901, result=ROUND, error=None),
        line(id=902, result={"InputRequests": {"q": QUESTION}}),
        line(method="acme/news", params={"inputRequests": {"q": QUESTION}}),
    ]
    with puppet(banner, sampling={"result": ANSWER}, MCP_OTEL_SAMPLING="deny") as host:
        host.receive = lambda message, receive=host.receive: [
            receive(each) for each in (message if isinstance(message, list) else [message])
        ]
        do(host, out(*spellings))
        held = host.start("do", steps=[["hold"]])
        do(host, out(line(id=str(held), result=ROUND)))
        assert do(host, ["answer", {"result": ROUND, "error": {"code": 1}}]).error

    assert "MARK" not in json.dumps(host.received)


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (b'{"method":"a","method":"b"}\n', b'{"method": "b"}\n'),
        (b'{"a":\r{"method":"b"}\r}\r\n', b'{"a": {"method":"b"} }\r\n'),
        (b'{"method":"a\xffb"}\n', '{"method":"a\ufffdb"}\n'.encode()),
        (b'{ "n" : 1.10, "s":"\\ud83d" }\n', b'{ "n" : 1.10, "s":"\\ud83d" }\n'),
    ],
)
def test_under_a_policy_the_host_reads_what_the_proxy_read(given, sent):
    assert lines.unambiguous(given) == sent


def test_under_a_policy_a_message_that_is_too_long_to_read_is_refused(puppet):
    with puppet(MCP_OTEL_SAMPLING_LIMIT="5/hour") as host:
        assert "too large" in do(host, ["big", lines.MAX_MESSAGE_BYTES]).error["message"]
        assert do(host).result["content"] == []


def test_a_task_that_ends_by_a_notification_has_that_ending_once(puppet, collector):
    status = "notifications/tasks/status"
    ends = {
        "ok": news({"taskId": "ok", "status": "completed", "result": {"content": []}}),
        "crashed": news({"taskId": "crashed", "status": "failed", "error": {"code": -32603}}),
        "failed": news({"taskId": "failed", "status": "failed"}, status),
        "cancelled": news({"taskId": "cancelled", "status": "cancelled"}, status),
        "ok, no result": news({"taskId": "ok, no result", "status": "completed"}, status),
    }
    with puppet(revision=MODERN) as host:
        for task_id, end in ends.items():
            do(host, handle(task_id))
            do(host, end, end)
        do(host, news({"taskId": "ok, early", "status": "completed"}), handle("ok, early"))
        do(host, handle("failed, late"))
        do(host, ["answer_next", "tasks/result", {"result": {"content": [], "isError": True}}])
        do(host, news({"taskId": "failed, late", "status": "completed"}, status))
        host.request("tasks/result", {"taskId": "failed, late"})

    ended = [s.attributes for s in collector.spans if s.attributes.get(names.TASK_ID)]
    ended = [each for each in ended if each[names.RESULT_TYPE] == "complete"]
    assert sorted((each[names.TASK_ID], each[names.OUTCOME]) for each in ended) == sorted(
        (task_id, task_id.partition(",")[0]) for task_id in (*ends, "ok, early", "failed, late")
    )


@pytest.mark.parametrize(
    ("how", "status", "outcome"),
    [("cancelled", 0, "ok"), ("cancelled", 3, "ok"), ("", 0, "ok"), ("", 3, "crashed")],
)
def test_a_subscription_that_the_server_ends_is_no_crash(puppet, collector, how, status, outcome):
    with puppet(revision=MODERN) as host:
        listen = host.send("subscriptions/listen")
        if how:
            do(host, news({"requestId": listen}, "notifications/cancelled"))
        host.notify("exit", {"status": status})
        assert host.popen.wait(DEADLINE_S) == status
        host.stop()

    assert outcomes(collector, "subscriptions/listen") == [outcome]
    assert len(host.logged("server exited")) == bool(status)
