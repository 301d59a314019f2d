"""A blocked event loop, and where a hung or cancelled request waited."""

import signal
import time

import psutil

from mcp_otel.core import names
from tests.support.process import SERVERS

SCRIPT = SERVERS / "stalling.py"
BLOCKERS = ("sleeps", "child_sleeps", "holds_gil", "sleeps_with_gil")
PRIVATE = "a value that a variable holds"


def by_tool(host, event):
    records = host.logged(event)
    found = {record.get(names.TOOL): record for record in records}
    assert len(found) == len(records)
    return found


def is_blamed(host, tool):
    assert not host.call(tool).result.get("isError")
    for _ in range(25):
        time.sleep(0.2)
        if tool in by_tool(host, names.LOOP_BLOCKED_EVENT):
            return True
    return False


def test_the_request_that_blocks_the_loop_is_blamed_and_no_other(row, launch, collector):
    with launch([row.python, SCRIPT, row.flavour]) as host:
        host.start("waits")
        for tool in BLOCKERS:
            # A sleep with the GIL leaves no proof if another thread happens to get it first.
            tries = 3 if tool == "sleeps_with_gil" else 1
            assert any(is_blamed(host, tool) for _ in range(tries)), tool
        is_on_loop = "MainThread" in host.call("sync_sleeps").text
        paused = host.start("pauses")
        while psutil.Process(host.popen.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.01)
        time.sleep(1.2)
        host.popen.send_signal(signal.SIGCONT)
        assert "resumed" in host.reply(paused).text
        host.stop(signal.SIGTERM)

    blockers = set(BLOCKERS) | ({"sync_sleeps"} if is_on_loop else set())
    records = by_tool(host, names.LOOP_BLOCKED_EVENT)
    assert records.keys() == blockers
    assert collector.totals_by(names.LOOP_BLOCKED.name, names.TOOL) == dict.fromkeys(blockers, 1)
    assert collector.raw.count(names.LOOP_BLOCKED_EVENT.encode()) == len(blockers)
    for tool, record in records.items():
        *earlier_tries, span = collector.named(f"tools/call {tool}")
        assert record["span_id"] == span.span_id
        assert not earlier_tries or tool == "sleeps_with_gil"
        assert record[names.BLOCKED_MS] >= 200
    assert records["sleeps"][names.STACKTRACE].endswith("in sleeps\n    time.sleep(BLOCK_S)")
    assert "in _child\n" in records["child_sleeps"][names.STACKTRACE]


def test_a_hung_or_cancelled_request_says_where_it_waited(row, launch, collector):
    places = {
        "waits": "in waits\n    await asyncio.Event().wait()",
        "child_waits": "in _child\n",
        "thread_waits": "in _wait_for_release\n    released.wait()",
        "sync_waits": "in sync_waits\n    released.wait()",
    }
    with launch([row.python, SCRIPT, row.flavour], OTEL_METRIC_EXPORT_INTERVAL="200") as host:
        if "MainThread" in host.call("sync_sleeps").text:
            del places["sync_waits"]
        ids = [host.start(tool, text=PRIVATE) for tool in places]
        assert "done" in host.call("progresses").text
        collector.wait_for(
            lambda: (
                sum(log.body == names.STILL_RUNNING_EVENT for log in collector.logs) >= len(places)
            )
        )
        for request_id in ids:
            host.notify("notifications/cancelled", {"requestId": request_id})
        if row.requirement.endswith(("==1.10.0", "==2.10.0")):  # A cancellation ends that server.
            host.wait_for_stderr("request cancelled")
        else:
            # mcp 1.x, stock too, stops answering once a cancelled thread has returned a result.
            host.start("release")
            collector.wait_for(
                lambda: (
                    sum(log.body == "request cancelled" for log in collector.logs) >= len(places)
                )
            )
        host.stop(signal.SIGTERM)

    hung, cancelled = by_tool(host, names.STILL_RUNNING_EVENT), by_tool(host, "request cancelled")
    assert hung.keys() == cancelled.keys() == places.keys()
    for tool, place in places.items():
        assert place in hung[tool][names.STACKTRACE]
        assert place in cancelled[tool][names.STACKTRACE]
        assert hung[tool]["span_id"] == cancelled[tool]["span_id"]
    assert PRIVATE not in host.stderr
    overdue = (point for point in collector.points if names.OVERDUE in point.attributes)
    assert {point.attributes[names.TOOL] for point in overdue} == places.keys()
