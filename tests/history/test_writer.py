"""Real servers with the history on."""

import gzip
import json
import resource
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mcp_otel.history.report.scan import NO_REASON
from tests.ecosystem.test_tasks import poll_to_the_end, submit
from tests.history.made import Made, kinds, report_of
from tests.support.host import DEADLINE_S, MODERN
from tests.support.process import SERVERS, StdioHost, environment

pytestmark = pytest.mark.slow

SERVER = [sys.executable, Path(__file__).with_name("server.py")]


@pytest.fixture
def shop(adopt, folder):
    def start(*arguments, **variables):
        variables = {"MCP_OTEL_HISTORY": str(folder)} | variables
        return adopt(StdioHost([*SERVER, *arguments], variables))

    return start


def stored(folder):
    texts = (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in folder.iterdir()
    )
    return b"".join(texts).decode()


def outcomes(report):
    return {tool.tool: {k: n for k, n in tool.outcomes.items() if n} for tool in report.tools}


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("setting", ["no endpoint", "an endpoint", "own providers", "no sampling"])
def test_a_session_is_kept(shop, folder, collector, command, setting):
    variables = {
        "an endpoint": {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint},
        "no sampling": {"OTEL_TRACES_SAMPLER": "always_off"},
    }.get(setting, {})

    with shop(*setting.split(), **variables) as host:
        host.request("tools/list")
        for _ in range(3):
            host.call("find", item="a private argument")
        host.call("crash")
        host.call("refuse")
        host.call("find", lines="many")

    report = report_of(folder)
    assert outcomes(report) == {
        "crash": {"crashed": 1},
        "refuse": {"failed": 1},
        "find": {"ok": 3, "rejected": 1},
    }
    assert [(cause.tool, cause.count) for cause in report.failures] == [
        *(("crash", 1), ("refuse", 1), ("find", 1))
    ]
    assert report.failures[0].reason == "LookupError: no such order"
    assert [(loop.tool, loop.repeated_calls) for loop in report.loops] == [("find", 2)]
    assert report.never_called[0].tools == ["fork", "hang"]
    assert (report.unfinished, report.logged_errors, report.lost.killed_processes) == ([], [], 0)
    trees = command("history")[1]
    assert trees.count("[info] looking") == 3
    assert trees.count("─ SELECT") == (0 if setting == "no sampling" else 3)
    assert trees.count("LookupError: no such order") == 1
    assert trees.count("network.transport") <= 2  # The client's name may come after its first.
    assert len(collector.named("tools/call find")) == (4 if setting == "an endpoint" else 0)

    assert all(kind.endswith(".jsonl.gz") for kind in kinds(folder))
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for hidden in ("hunter2", "private", "quota used up"):
        assert hidden not in stored(folder)


def test_it_is_off_by_default_and_true_means_the_state_folder(shop, tmp_path):
    home = {"HOME": str(tmp_path), "XDG_STATE_HOME": ""}
    with shop(MCP_OTEL_HISTORY="", **home) as host:
        host.call("refuse")
    assert list(tmp_path.iterdir()) == []

    with shop(MCP_OTEL_HISTORY="True", MCP_OTEL_CAPTURE_CONTENT="errors", **home) as host:
        host.call("refuse")

    (kept,) = tmp_path.glob("**/mcp-otel/history")
    assert [cause.reason for cause in report_of(kept).failures] == ["quota used up"]


def test_a_killed_process_has_left_its_calls_and_the_one_it_hung_in(shop, folder, command):
    host = shop().handshake()
    host.call("find")
    host.start("hang")
    wait_until(lambda: report_of(folder).unfinished and "hanging" in stored(folder))
    assert report_of(folder).unfinished[0].ending == "running"

    host.stop(signal.SIGKILL)

    report = report_of(folder)
    (call,) = report.unfinished
    assert (call.tool, call.ending, call.pid) == ("hang", "killed", host.popen.pid)
    assert outcomes(report) == {"find": {"ok": 1}, "hang": {}}
    assert ([tool.calls for tool in report.tools], report.lost.killed_processes) == ([1, 1], 1)
    assert "[info] hanging" in command("history", "--trace", call.trace_id)[1]


@pytest.mark.parametrize("ending", [signal.SIGTERM, None], ids=["SIGTERM", "end of input"])
def test_a_call_that_an_exit_cut_short_is_cancelled_and_nothing_else(shop, folder, ending):
    host = shop().handshake()
    host.start("hang")
    host.wait_for_stderr("hanging")

    host.stop(ending)

    report = report_of(folder)
    assert ([call.tool for call in report.failures], report.unfinished) == (["hang"], [])
    assert (outcomes(report), report.lost.killed_processes) == ({"hang": {"cancelled": 1}}, 0)


def test_a_task_counts_once_and_its_handle_is_no_result(adopt, folder):
    command = [sys.executable, SERVERS / "tasking.py", "by_hand"]
    with adopt(StdioHost(command, {"MCP_OTEL_HISTORY": str(folder)}, revision=MODERN)) as host:
        poll_to_the_end(host, submit(host, "crash"))

    report = report_of(folder)
    assert outcomes(report) == {"job": {"crashed": 1}}
    assert [cause.count for cause in report.failures] == [1]
    assert ([call.outcome for call in report.slowest_calls], report.largest_results) == (
        ["crashed"],
        [],
    )


def test_a_mistake_that_is_no_error_has_one_cause(shop, folder):
    with shop() as host:
        host.request("resources/read", {"uri": "shop://nothing"})
        host.request("prompts/get", {"name": "nothing"})
        host.request("no/such")
        host.call("nothing")

    report = report_of(folder)
    assert [(cause.outcome, cause.count) for cause in report.failures] == [("rejected", 1)] * 4
    assert NO_REASON not in [cause.reason for cause in report.failures]
    assert report.lost.failures_without_a_cause == 0


def test_a_forked_child_writes_files_of_its_own(shop, folder):
    with shop() as host:
        host.call("find")
        wait_until(lambda: report_of(folder).tools)
        host.call("find")
        host.call("fork")
        assert kinds(folder).count("state") == 1

    assert outcomes(report_of(folder)) == {"find": {"ok": 2}, "fork": {"ok": 1}}
    assert (stored(folder).count("in the child"), stored(folder).count('"looking"')) == (1, 2)


def warnings_of(host):
    return [record["event"] for record in host.records if record["level"] == "warning"]


def test_a_folder_that_cannot_be_made_gets_one_warning(shop, tmp_path):
    (tmp_path / "file").touch()
    with shop(MCP_OTEL_HISTORY=str(tmp_path / "file" / "history")) as host:
        host.wait_for_stderr("the history cannot be written")
        assert host.call("find").text == "a private answer"

    (warning,) = warnings_of(host)
    assert "Not a directory" in warning


def test_a_full_disk_gets_one_warning_and_the_counts_catch_up(shop, folder):
    with shop() as host:
        wait_until(lambda: report_of(folder).other_requests)
        unlimited = resource.prlimit(host.popen.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(host.popen.pid, resource.RLIMIT_FSIZE, (100, unlimited[1]))
        host.call("find", lines=5)
        host.wait_for_stderr("the history cannot be written")
        resource.prlimit(host.popen.pid, resource.RLIMIT_FSIZE, unlimited)
        host.call("find")

    report = report_of(folder)
    assert len(warnings_of(host)) == 1
    assert outcomes(report) == {"find": {"ok": 2}}
    assert [(lost.signal, lost.reason) for lost in report.lost.dropped] == [
        ("history", "write_failed")
    ]
    assert report.lost.skipped.torn_lines == 0


def test_a_server_prunes_the_folder_to_its_limit(shop, folder):
    with Made(folder) as old:
        old.call("old", ago=31 * 86_400)
    with shop(MCP_OTEL_HISTORY_LIMIT="40KB") as host:
        for _ in range(600):
            host.call("find", lines=3)

    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 40_000
    assert '"old"' not in stored(folder)


FIFTY = """
import os, mcp_otel
mcp_otel.setup()
log, (gate, opening) = mcp_otel.get_logger("worker"), os.pipe()
children = []
for number in range(50):
    if not (child := os.fork()):
        os.close(opening)
        os.read(gate, 1)
        for line in range(40):
            log.info("line", number=number, line=line)
        mcp_otel.flush(60)
        os._exit(0)
    children.append(child)
os.close(opening)
for child in children:
    os.waitpid(child, 0)
"""


def test_fifty_processes_write_at_once(folder, command):
    variables = environment(MCP_OTEL_HISTORY=str(folder))
    subprocess.run([sys.executable, "-c", FIFTY], env=variables, capture_output=True, check=True)

    _, out, err = command("history", "--format", "json", "--grep", "number=")

    fields = [json.loads(line)["logs"][0]["attributes"] for line in out.splitlines()]
    assert sorted((each["number"], each["line"]) for each in fields) == [
        (number, line) for number in range(50) for line in range(40)
    ]
    assert err == ""


AGENT = """
import asyncio, os, sys, mcp, mcp_otel
mcp_otel.setup()
async def main():
    history = {"MCP_OTEL_HISTORY": os.environ["MCP_OTEL_HISTORY"]}
    shop = mcp.StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=history)
    async with mcp.Client(mcp.stdio_client(shop)) as client:
        await client.call_tool("find")
        await client.call_tool("crash")
asyncio.run(main())
"""


def test_an_agent_and_its_server_share_a_folder_and_a_call_counts_once(folder, command):
    variables = environment(MCP_OTEL_HISTORY=str(folder))
    agent = [sys.executable, "-c", AGENT, *SERVER]
    subprocess.run(agent, env=variables, capture_output=True, check=True)

    report = report_of(folder)
    lines = command("history", "--failed", "--format", "json")[1].splitlines()

    assert [(tool.server, tool.calls) for tool in report.tools] == [("shop", 1)] * 2
    assert (len(report.failures), len(report.slowest_calls), report.logged_errors) == (1, 2, [])
    sent, served = map(json.loads, lines)
    assert (sent["side"], served["side"]) == ("client", "server")
    assert sent["trace_id"] == served["trace_id"]
