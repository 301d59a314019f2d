"""A clock that is set back, or forward and back, loses nothing and ages nothing."""

import json
import os
import sys
import time

import pytest

from mcp_otel.core import names
from mcp_otel.core.record import Record
from mcp_otel.history.files import encoding
from mcp_otel.history.files.measures import Measures
from mcp_otel.history.files.pruning import Pruner, prune
from mcp_otel.history.time_range import DAY_S
from mcp_otel.telemetry.export import aggregation
from tests.history.made import Made, report_of
from tests.support.process import StdioHost

HOUR_S = 3600
SERVER = """
import time
real_ns, ahead_ns = time.time_ns, 7200 * 10**9
time.time_ns = lambda: real_ns() + ahead_ns
time.time = lambda: time.time_ns() / 1e9

from mcp.server.mcpserver import MCPServer
import mcp_otel

server = mcp_otel.instrument(MCPServer("shop"))

@server.tool()
async def find() -> str:
    mcp_otel.get_logger("shop").info("looking")
    return ""

@server.tool()
def set_back() -> str:
    global ahead_ns
    mcp_otel.flush(30)
    ahead_ns = 0
    return ""

server.run()
"""


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time
    return lambda ahead_s: monkeypatch.setattr(time, "time", lambda: real() + ahead_s)


def calls(command, *options):
    report = json.loads(command("report", "--format", "json", *options)[1])
    return {tool["tool"]: tool["calls"] for tool in report["tools"]}


def requests(command, *options):
    lines = command("history", "--format", "json", *options)[1].splitlines()
    return sorted((each["tool"], len(each["logs"])) for each in map(json.loads, lines))


def run_pruner(pruner):
    pruner.add_written(10**9)
    pruner.prune_if_due()
    pruner.wait(time.monotonic() + 30)


@pytest.mark.parametrize("step_s", [90, 2 * HOUR_S, 40 * DAY_S])
def test_calls_on_both_sides_of_a_step_back_are_found_whole(folder, command, step_s):
    made = Made(folder)
    made.call("first", ago=600, logs=["a"])
    made.call("before", ago=-step_s, logs=["a"])
    made.log("info", "idle", ago=-step_s - 1, fields={names.TOOL: "none"})
    for ago in (20, 10):
        made.call("after", ago=ago, logs=["a"])
    made.store.close()

    assert calls(command) == {"first": 1, "before": 1, "after": 2}
    assert requests(command) == [
        (tool, 1) for tool in ("after", "after", "before", "first", "none")
    ]
    assert calls(command, "--until", "7s") == {"first": 1, "after": 2}


@pytest.mark.slow
def test_a_server_whose_clock_is_set_back_loses_no_call(adopt, folder, command):
    variables = {"MCP_OTEL_HISTORY": str(folder)}
    with adopt(StdioHost([sys.executable, "-c", SERVER], variables)) as host:
        for tool in ("find", "find", "set_back", "find", "find", "find"):
            host.call(tool)

    assert calls(command) == {"find": 5, "set_back": 1}
    assert requests(command, "--tool", "find") == [("find", 1)] * 5


def test_a_window_around_either_side_finds_it(folder, command):
    made = Made(folder)
    made.call("before", ago=-2 * HOUR_S)
    made.call("after")
    made.store.close()
    soon = time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() + HOUR_S))

    assert calls(command, "--until", soon) == {"after": 1}
    assert calls(command, "--since", soon, "--until", "2200-01-01") == {"before": 1}


def test_a_file_of_release_0_2_that_ends_before_it_begins_is_read(folder, command):
    with Made(folder) as made:
        made.call("after")
    later = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() + 2 * HOUR_S))
    for path in list(folder.iterdir()):
        path.rename(folder / path.name.replace(path.name.split("-")[3], later))

    assert calls(command, "--until", "7s") == {"after": 1}


def test_a_batch_is_split_where_the_clock_stepped(folder):
    times_s = [9000, 9001, 9002, 1800, 1801]
    records = [Record(time_s * 10**9, "info", "a", {}) for time_s in times_s]

    lines = list(encoding.record_lines(records, Made(folder).resource))

    assert sum(line.items for line in lines) == 5
    assert max(line.end_s - line.start_s for line in lines) <= 2


def test_no_metric_point_ends_before_it_starts(monkeypatch):
    measures, exported = Measures(2000), aggregation.Deltas()
    measures.add(names.DROPPED, ("logs", "buffer_full"), 1)
    monkeypatch.setattr(aggregation, "time_ns", lambda: 1000)

    (point,) = measures.metrics(1000)[0]["sum"]["dataPoints"]

    assert (point["startTimeUnixNano"], point["timeUnixNano"]) == ("1000", "1000")
    assert exported.take()[1:] == (1000, 1000)


def test_a_jump_forward_ages_nothing_until_it_has_held_for_a_day(folder, set_clock, monkeypatch):
    with Made(folder) as made:
        made.call("find")
    pruner, steady = Pruner(folder, 10**9), time.monotonic

    set_clock(40 * DAY_S)
    run_pruner(pruner)
    assert len(report_of(folder, 99).tools) == 1

    monkeypatch.setattr(time, "monotonic", lambda: steady() + DAY_S + 1)
    run_pruner(pruner)
    assert not report_of(folder, 99).tools


def test_what_was_written_while_the_clock_was_far_behind_is_not_old(folder, set_clock):
    made = Made(folder)
    set_clock(-40 * DAY_S)
    made.call("find", ago=40 * DAY_S)
    for path in folder.iterdir():
        os.utime(path, (time.time(), time.time()))

    set_clock(0)
    made.store.close_old_files()
    made.store.close()
    prune(folder, 10**9)

    assert len(report_of(folder, 99).tools) == 1


def test_what_a_run_with_its_clock_ahead_deleted_is_told(folder, command, set_clock):
    with Made(folder) as made:
        made.call("find")
    set_clock(40 * DAY_S)
    prune(folder, 10**9)
    assert "may be missing" not in command("report", "--since", "99d")[1]

    set_clock(0)

    assert "may be missing" in command("report")[1]
