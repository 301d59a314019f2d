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


def submit(host, how):
    meta = {"traceparent": f"00-{TRACE}-{'1' * 16}-01"}
    params = {"name": "job", "arguments": {"how": how}}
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
    requirements, way, revision = SDKS[sdk]
    python = python_with(*requirements) if requirements else sys.executable
    with launch([python, SERVERS / "tasking.py", way], revision=revision) as host:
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
    assert len(lines) == (2 if way == "by_hand" else 4)
    assert {(line[names.TOOL], line["trace_id"]) for line in lines} == {("job", TRACE)}
