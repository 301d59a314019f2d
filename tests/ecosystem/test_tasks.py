"""A tool that runs as a task, on each SDK that has tasks."""

import signal
import sys
import time

import pytest

from mcp_otel.core import names
from tests.conformance.rows import FOR_THE_TESTS
from tests.support.environments import python_with
from tests.support.host import MODERN
from tests.support.process import SERVERS

WITH_TASKS = "2025-11-25"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
DURATION = names.OPERATION_DURATION.name
EXTENSION = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
SDKS = {
    "mcp 1": (("mcp<2", *FOR_THE_TESTS), "with_mcp_1", WITH_TASKS),
    "mcp 2": ((), "by_hand", MODERN),
    "fastmcp 2": (("fastmcp<3", "fastmcp>=2.14", *FOR_THE_TESTS), "with_fastmcp", WITH_TASKS),
    "fastmcp 3": (("fastmcp[tasks]>3,<4",), "with_fastmcp", WITH_TASKS),
    "fastmcp 4": (("fastmcp[tasks]>4,<5",), "with_fastmcp", MODERN),
}


def start(launch, sdk, **env):
    requirements, way, revision = SDKS[sdk]
    python = python_with(*requirements) if requirements else sys.executable
    return launch([python, SERVERS / "tasking.py", way], revision=revision, **env)


def submit(host, how=None, tool="job"):
    meta = {"traceparent": f"00-{TRACE}-{'1' * 16}-01"}
    params = {"name": tool, "arguments": {"how": how} if how else {}}
    if host.revision == MODERN:
        meta["io.modelcontextprotocol/clientCapabilities"] = EXTENSION
    else:
        params["task"] = {"ttl": 60_000}
    handle = host.request("tools/call", params, meta=meta).result
    handle = handle.get("task") or handle.get("_meta", {}).get(
        "modelcontextprotocol.io/task", handle
    )
    return handle["taskId"]


def ask(host, method, task_id):
    meta = {"io.modelcontextprotocol/clientCapabilities": EXTENSION}
    return host.request(method, {"taskId": task_id}, meta=meta if host.revision == MODERN else {})


def poll_to_the_end(host, task_id):
    while ask(host, "tasks/get", task_id).result["status"] == "working":
        time.sleep(0.1)
    ask(host, "tasks/get", task_id)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("sdk", SDKS)
def test_a_task_counts_once_with_its_real_duration_and_ending(launch, collector, sdk):
    with start(launch, sdk) as host:
        for how in ("succeed", "crash"):
            poll_to_the_end(host, submit(host, how))
        ask(host, "tasks/cancel", submit(host, "hang"))
        host.stop(signal.SIGTERM)

    points = [p for p in collector.points if p.name == DURATION and names.TOOL in p.attributes]
    outcomes = [p.attributes[names.OUTCOME] for p in points for _ in range(p.value)]
    assert sorted(outcomes) == ["cancelled", "crashed", "ok"]
    spans = collector.named("tools/call job")
    done, crashed, _ = [span for span in spans if span.attributes[names.RESULT_TYPE] == "complete"]
    assert {span.trace_id for span in spans} == {TRACE}
    assert [span.attributes[names.OUTCOME] for span in (done, crashed)] == ["ok", "crashed"]
    assert min(span.end_ns - span.start_ns for span in (done, crashed)) > 0.55e9
    (failure,) = [record for record in host.records if record["level"] == "error"]
    assert "in the task" in failure["reason"]
    assert failure[names.DURATION_MS] > 550
    lines = host.logged("at work")[:2] + host.logged("from ctx")[:2]
    assert len(lines) == (2 if sdk == "mcp 2" else 4)
    assert {(line[names.TOOL], line["trace_id"]) for line in lines} == {("job", TRACE)}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("sdk", SDKS)
def test_a_task_counts_once_with_the_sampler_off(launch, collector, sdk):
    with start(launch, sdk, OTEL_TRACES_SAMPLER="always_off") as host:
        poll_to_the_end(host, submit(host, "crash"))
        host.stop(signal.SIGTERM)

    (point,) = [p for p in collector.points if p.name == DURATION and names.TOOL in p.attributes]
    assert (point.value, point.attributes[names.OUTCOME]) == (1, "crashed")
    assert point.sum > 0.55
    assert not collector.spans
    (line,) = host.logged("at work")
    assert (line[names.TOOL], line["trace_id"]) == ("job", TRACE)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("sdk", ["mcp 1", "fastmcp 3"])
def test_a_tasks_wait_for_a_person_is_not_its_latency(launch, collector, sdk):
    def answer():
        time.sleep(1)
        return {"action": "accept", "content": {"value": "Ann Lee"}}

    host = start(launch, sdk)
    host.elicitation = answer
    with host:
        submit(host, "hang")
        task_id = submit(host, tool="ask")
        if sdk == "mcp 1":  # It sends its question in answer to this.
            ask(host, "tasks/result", task_id)
        while ask(host, "tasks/get", task_id).result["status"] != "completed":
            time.sleep(0.1)
        host.stop(signal.SIGTERM)

    question = collector.span("elicitation/create")
    assert question.attributes[names.ELICITATION_OUTCOME] == "accepted"
    assert (question.trace_id, question.attributes[names.TOOL]) == (TRACE, "ask")
    (point,) = [
        p for p in collector.points if p.name == DURATION and "ask" in p.attributes.values()
    ]
    spans = collector.named("tools/call ask")
    assert point.sum < (max(s.end_ns for s in spans) - min(s.start_ns for s in spans)) / 1e9 - 0.95
    assert b"Ann Lee" not in collector.raw
