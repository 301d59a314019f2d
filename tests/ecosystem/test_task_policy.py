"""In an instrumented server, the sampling policy applies to tasks too."""

import json
import sys

import pytest

from mcp_otel.core import names
from tests.conformance.rows import FOR_THE_TESTS
from tests.support.environments import python_with
from tests.support.host import ANSWER, MODERN
from tests.support.process import SERVERS

SERVER = SERVERS / "asking_tasks.py"


def by_hand(launch, **env):
    return launch([sys.executable, SERVER, "by_hand"], revision=MODERN, **env)


def audited(host):
    return [record[names.LLM_OUTCOME] for record in host.logged("sampling exchange")]


def endings(collector):
    spans = [span.attributes for span in collector.spans if names.TASK_ID in span.attributes]
    ended = [span for span in spans if span[names.RESULT_TYPE] == "complete"]
    return [(span[names.TASK_ID], span[names.OUTCOME]) for span in ended]


def test_a_refused_task_fails_and_is_cancelled(launch, collector):
    with by_hand(launch, MCP_OTEL_SAMPLING="deny") as host:
        host.call("job", id="polled", how="poll")
        assert (
            "MCP_OTEL_SAMPLING" in host.request("tasks/get", {"taskId": "polled"}).error["message"]
        )
        assert host.call("job", id="at once", how="handle").error
        host.call("job", id="told", how="poll")
        host.call("job", id="told", how="tell")
        for task_id in ("polled", "at once", "told"):
            assert host.request("tasks/get", {"taskId": task_id}).result["status"] == "cancelled"

    assert "MARK" not in json.dumps(host.received)
    assert [each["params"]["status"] for _, each in host.received if "method" in each] == ["failed"]
    assert audited(host) == ["denied"] * 3
    assert endings(collector) == [("polled", "failed"), ("told", "failed")]


def test_a_question_counts_once_and_a_notification_ends_its_task_once(launch, collector):
    with by_hand(launch, MCP_OTEL_SAMPLING_LIMIT="1/hour") as host:
        host.call("job", id="t", how="poll")
        for _ in range(10):
            assert host.request("tasks/get", {"taskId": "t"}).result["inputRequests"]
        host.request("tasks/update", {"taskId": "t", "inputResponses": {"q": ANSWER}})
        host.call("job", id="t", how="end")

    assert audited(host) == ["answered"]
    assert collector.span("chat").attributes[names.MAX_TOKENS] == 9
    assert endings(collector) == [("t", "crashed")]


def test_a_subscription_that_the_server_cancels_is_no_crash(launch, collector):
    with by_hand(launch) as host:
        host.send("subscriptions/listen", {"notifications": {}})
        host.wait_for(lambda: "notifications/cancelled" in json.dumps(host.received))

    assert collector.span("subscriptions/listen").attributes[names.OUTCOME] == "ok"


@pytest.mark.timeout(600)
def test_the_limit_holds_for_a_tasks_own_session_on_mcp_1(launch):
    command = [python_with("mcp<2", *FOR_THE_TESTS), SERVER, "with_mcp_1"]
    options = {"revision": "2025-11-25", "sampling": {"result": ANSWER}}

    with launch(command, MCP_OTEL_SAMPLING_LIMIT="1/hour", **options) as host:
        replies = []
        for how in ("create_message", "create_message", "create_message_as_task", "by hand"):
            params = {"name": "job", "arguments": {"how": how}, "task": {"ttl": 60_000}}
            polled = {"taskId": host.request("tools/call", params).result["task"]["taskId"]}
            replies.append(host.request("tasks/result", polled))
            status = host.request("tasks/get", polled).result["status"]
            assert status == ("completed" if len(replies) == 1 else "failed")

    assert replies[0].text == "four"
    assert len(host.asked) == 1
    assert audited(host) == ["answered", *["rate_limited"] * 3]
    assert host.logged("sampling exchange")[0][names.PROMPT_SIZE] == len("MARK")
