"""What the other suites prove with signals, forks and links, proved here without them."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mcp_otel.core import names
from tests.cli.commands import run
from tests.cli.test_run import PLAIN
from tests.history.made import Made, report_of
from tests.proxy.proxied import PROXY, assert_all_end
from tests.support.host import DEADLINE_S
from tests.support.process import ROOT, environment

COMMAND = shutil.which("mcp-otel")
SHOP = [sys.executable, ROOT / "tests" / "history" / "server.py"]


def test_the_demo_shows_its_traces_and_writes_its_page(tmp_path):
    done = run("demo", "--output", "démo page.html", command=[COMMAND], cwd=tmp_path)

    assert (done.returncode, done.stderr) == (0, "")
    assert "└─ tools/call find_order" in done.stdout
    assert "find_order" in (tmp_path / "démo page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [["python", "plain.py"], ["python", "-m", "plain"]], ids=str)
def test_run_instruments_a_script_and_a_module(launch, collector, tmp_path, command):
    (tmp_path / "plain.py").write_text(PLAIN)

    with launch([COMMAND, "run", "--", *command], cwd=tmp_path) as host:
        assert host.call("work").said == []

    assert ([record["event"] for record in host.records], host.junk) == (["working"], [])
    assert collector.span("tools/call work").resource["service.name"] == "plain"


def test_run_passes_on_arguments_and_the_status():
    code = "import sys; print(sys.argv[1:]); sys.exit(5)"
    words = ["two words", 'a"b', "a&b", "c:\\d\\", ""]

    done = run("run", "--", sys.executable, "-c", code, *words, command=[COMMAND])

    assert (done.returncode, done.stdout) == (5, f"{words}\n")


def test_killing_run_ends_its_server(launch):
    code = "import os, sys, time; print('pid', os.getpid(), file=sys.stderr); time.sleep(300)"
    host = launch([sys.executable, "-m", "mcp_otel", "run", "--", sys.executable, "-c", code])
    host.wait_for_stderr("pid")

    host.popen.kill()

    assert_all_end([int(host.stderr.split()[-1])])


@pytest.mark.parametrize("after, status", [("", 0), ("raise OSError", 1), ("os._exit(3)", 3)])
def test_a_hundred_of_a_hundred_arrive(server, collector, after, status):
    tools = """
        @mcp.tool()
        async def work(ctx: Context) -> None:
            await ctx.info("working")
    """
    with server(tools, end=f"mcp.run(); {after}") as host:
        for _ in range(100):
            host.call("work")
        assert host.stop() == status

    assert len(collector.named("tools/call work")) == len(host.logged("working")) == 100
    assert [record.body for record in collector.logs].count("working") == 100
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}) == 100


def test_with_the_guard_always_on_a_childs_output_is_still_its_own():
    code = """if True:
        import subprocess, sys
        child = subprocess.run([sys.executable, "-c", "print('mine')"], capture_output=True)
        import colorsys  # The guard steps aside for a child, until the next import.
        print("got", child.stdout.strip())
    """
    done = run("run", "--", sys.executable, "-c", code, MCP_OTEL_STDOUT_GUARD="always")

    assert (done.stdout, done.stderr.strip()) == ("", "got b'mine'")


@pytest.mark.parametrize("fd, stream", [(1, "stdout"), (2, "stderr")])
def test_a_tool_that_captures_a_stream_in_a_pipe_gets_its_text(server, fd, stream):
    tools = f"""
        @mcp.tool()
        async def capture() -> str:
            (reader, writer), saved = os.pipe(), os.dup({fd})
            os.dup2(writer, {fd})
            os.close(writer)
            print("captured", file=sys.{stream}, flush=True)
            os.dup2(saved, {fd})
            with open(reader) as text:
                return text.read()
    """
    with server(tools) as host:
        assert host.call("capture").text == "captured\n"


def test_behind_the_proxy_a_server_that_was_guarded_first_counts_once(launch, collector, tmp_path):
    (tmp_path / "plain.py").write_text(PLAIN)
    command = [*PROXY, "--", COMMAND, "run", "--", sys.executable, "plain.py"]

    with launch(command, cwd=tmp_path, MCP_OTEL_STDOUT_GUARD="always") as host:
        host.call("work")

    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}) == 1
    assert "notifications/mcp_otel" not in host.stderr


def test_a_session_is_kept_and_reported(launch, tmp_path):
    history = {"MCP_OTEL_HISTORY": str(tmp_path / "my histöry")}
    with launch(SHOP, **history) as host:
        host.call("find")
        host.call("crash")

    assert {path.suffix for path in (tmp_path / "my histöry").iterdir()} == {".gz"}
    assert "[info] looking" in run("history", **history).stdout
    assert "LookupError: no such order" in run("report", **history).stdout
    report = json.loads(run("report", "--format", "json", **history).stdout)
    assert {tool["tool"] for tool in report["tools"]} == {"find", "crash"}


def test_a_killed_server_has_left_the_call_that_it_hung_in(launch, tmp_path):
    host = launch(SHOP, MCP_OTEL_HISTORY=str(tmp_path)).handshake()
    host.start("hang")
    wait_until(lambda: report_of(tmp_path).unfinished)
    assert report_of(tmp_path).unfinished[0].ending == "running"

    host.popen.kill()

    wait_until(lambda: [call.ending for call in report_of(tmp_path).unfinished] == ["killed"])


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_server_prunes_the_folder_to_its_limit(launch, tmp_path):
    with Made(tmp_path) as old:
        old.call("old", ago=31 * 86_400)
    old_files = set(tmp_path.iterdir())

    with launch(SHOP, MCP_OTEL_HISTORY=str(tmp_path), MCP_OTEL_HISTORY_LIMIT="40KB") as host:
        for _ in range(400):
            host.call("find", lines=3)

    assert 0 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 40_000
    assert old_files and old_files.isdisjoint(tmp_path.iterdir())


RESOLVING = """
import json, sys, mcp_otel
for path in json.load(sys.stdin):
    try:
        print(mcp_otel.resolve_path("docs", path).read_text())
    except ValueError as error:
        print(str(error)[:19])
"""


def test_resolve_path_keeps_this_systems_rules(tmp_path):
    (docs := tmp_path / "my docs" / "guide").mkdir(parents=True)
    (docs / "a.md").write_text("inside")
    inside, outside = ["guide/a.md", str(Path("guide", "a.md"))], ["../a", "..\\a", str(docs), "/"]
    if os.name == "nt":
        inside += ["GUIDE/A.MD"]
        outside += ["C:a", r"\a", r"\\?\C:\a", "NUL", "con.txt", "guide/a.md:b", "guide/a.md."]

    done = subprocess.run(
        [sys.executable, "-c", RESOLVING],
        input=json.dumps(inside + outside),
        env=environment(MCP_OTEL_ROOTS=f"docs={docs.parent}"),
        capture_output=True,
        text=True,
    )

    expected = ["inside"] * len(inside) + ["The path is refused"] * len(outside)
    assert done.stdout.splitlines() == expected, done.stderr
