"""Published Node servers and a Go server behind the proxy. It needs npm and Go."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest
from filelock import FileLock
from mcp import Client, StdioServerParameters

from mcp_otel.core import names
from tests.cli.commands import run
from tests.proxy.proxied import PROXY, assert_all_end, outcomes
from tests.support.host import ANSWER, LEGACY, MODERN
from tests.support.process import ROOT, environment

pytestmark = pytest.mark.timeout(600)

RELEASE = "2026.8.31"
NPM = {"NPM_CONFIG_UPDATE_NOTIFIER": "false", "NPM_CONFIG_OFFLINE": "true"}


@pytest.fixture(scope="module")
def project():
    """A folder in which npx finds the two servers."""
    folder = ROOT / ".cache" / f"npm-servers-{RELEASE}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "ready").exists():
            wanted = [
                f"@modelcontextprotocol/server-{n}@{RELEASE}" for n in ("everything", "memory")
            ]
            install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
            subprocess.run([*install, "--prefix", folder, *wanted], check=True)
            (folder / "ready").touch()
    return folder


@pytest.fixture(scope="module")
def greeter(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "greeter"
    source = Path(__file__).with_name("go_server")
    subprocess.run(["go", "build", "-buildvcs=false", "-o", program], cwd=source, check=True)
    return program


def npx(name):
    return ["npx", "-y", f"@modelcontextprotocol/server-{name}"]


def test_server_everything_through_npx(launch, collector, project):
    command = [*PROXY, "--name", "everything", "--", *npx("everything")]
    options = {"sampling": {"result": ANSWER}, "MCP_OTEL_LOG_LEVEL": "debug", **NPM}
    with launch(command, cwd=project, **options) as host:
        family = [child.pid for child in psutil.Process(host.popen.pid).children(recursive=True)]
        host.wait_for_stderr("Roots updated")  # It asks and logs outside any request.
        assert host.call("echo", message="hi").text == "Echo: hi"
        assert "four" in host.call("trigger-sampling-request", prompt="2+2?").text
        slow = {"duration": 0.2, "steps": 2, "meta": {"progressToken": "p"}}
        host.call("trigger-long-running-operation", **slow)
        assert host.call("get-sum", a="one").result["isError"]
        assert host.call("made-up").result["isError"]
        quiet, _, asked, _ = (
            host.call("toggle-simulated-logging", level=level)
            for level in (None, None, "debug", None)
        )

    assert (quiet.logs, len(asked.logs), len(host.logs), host.junk) == ([], 1, 1, [])
    assert [m.get("method") for _, m in host.received].count("notifications/progress") == 2
    assert outcomes(collector) == ["ok"] * 3 + ["rejected"] * 2 + ["ok"] * 4
    assert "made-up" not in collector.totals_by(names.OPERATION_DURATION.name, names.TOOL)
    asking = collector.span("tools/call trigger-sampling-request")
    assert collector.span("chat").parent_id == asking.span_id
    assert sum("level" in str(log.body) for log in collector.logs) == 2
    assert "Starting default (STDIO) server..." in [log.body for log in collector.logs]
    assert_all_end(family)


def test_a_task_of_server_everything_counts_once(launch, collector, project):
    command = [*PROXY, "--", *npx("everything")]
    with launch(command, cwd=project, start_new_session=True, **NPM) as host:
        host.request("tools/list")
        call = {"name": "simulate-research-query", "arguments": {"topic": "tea"}, "task": {}}
        task = host.request("tools/call", call).result["task"]
        assert "tea" in host.request("tasks/result", {"taskId": task["taskId"]}).text
        # The timer of its task outlives the end of its input.
        os.killpg(host.popen.pid, signal.SIGTERM)
        host.popen.wait(60)

    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: call["name"]}) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_group_leaves_nothing_of_npx_behind(launch, project, number):
    command = [*PROXY, "--", *npx("everything")]
    host = launch(command, cwd=project, start_new_session=True, **NPM).handshake()
    host.call("toggle-simulated-logging")  # With its timer it outlives the end of its input.
    family = [child.pid for child in psutil.Process(host.popen.pid).children(recursive=True)]

    os.killpg(host.popen.pid, number)

    assert len(family) > 2
    assert_all_end(family)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_go_server(launch, collector, greeter, revision):
    host = launch([*PROXY, "--", greeter], revision=revision).handshake()

    def greet(name, **options):
        return host.send("tools/call", {"name": "greet", "arguments": {"name": name}}, **options)

    quiet, asked = host.reply(greet("a")), host.reply(greet("b", level="debug"))
    host.reply(greet("nobody"))
    host.reply(greet(7))
    greet("panic")

    assert host.popen.wait(60) == 2
    assert (quiet.text, quiet.said, asked.said) == ("hi a", [], ["debug", "info"])
    assert outcomes(collector) == ["ok", "ok", "failed", "rejected", "crashed"]
    assert {span.attributes[names.SERVER] for span in collector.spans} == {"greeter"}
    assert [log.body for log in collector.logs].count("info") == 2
    slow = [log for log in collector.logs if log.body == "slow lookup"]
    assert [(log.level, log.attributes["rows"]) for log in slow] == [("warning", 3)] * 2
    [exited] = [log for log in collector.logs if log.body == "server exited"]
    assert "panic: out of cheese" in exited.attributes["stderr"]


def test_wrap_then_calls_then_report_shows_a_python_and_a_node_server(project, tmp_path):
    home = {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path / "state")}
    memory_env = {"MEMORY_FILE_PATH": str(tmp_path / "graph"), **NPM}
    servers = {
        "weather": {
            "command": sys.executable,
            "args": [str(ROOT / "tests/cli/servers/official.py")],
        },
        "memory": {"command": "npx", "args": npx("memory")[1:], "env": memory_env},
    }
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    calls = {"weather": ("forecast", {"city": "Oslo"}), "memory": ("read_graph", {})}

    async def use(name, entry):
        entry["env"] |= home | {"PATH": environment().get("PATH", os.defpath)}
        async with Client(StdioServerParameters(**entry, cwd=project)) as client:
            for _ in range(2):
                assert not (await client.call_tool(*calls[name])).is_error

    assert run("wrap", path, **home).returncode == 0
    for name, entry in json.loads(path.read_text())["mcpServers"].items():
        anyio.run(use, name, entry)

    tools = json.loads(run("report", "--format", "json", **home).stdout)["tools"]
    assert {
        (row["server"], row["tool"], row["outcomes"]["ok"]) for row in tools if row["calls"]
    } == {
        ("weather", "forecast", 2),
        ("memory", "read_graph", 2),
    }
