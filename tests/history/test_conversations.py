"""Grouping calls into conversations, and showing one of them."""

import json
import random
import shlex
import subprocess
import sys

import pytest
from opentelemetry.sdk.resources import Resource

from mcp_otel.core import names
from mcp_otel.history import conversations
from mcp_otel.process import host_process
from tests.history.made import Made, report_of
from tests.support.manual import section
from tests.support.process import ROOT, environment


def started_by(host, folder, server):
    made = Made(folder, server)
    made.resource = Resource({"service.name": server, names.CLIENT_PROCESS: host})
    return made


def shown(command, *arguments):
    status, output, _ = command(*arguments, "--format", "json")
    assert status == 0
    return [(line["server"], line["tool"]) for line in map(json.loads, output.splitlines())]


@pytest.fixture
def desktop(folder):
    with started_by("code-7", folder, "files") as files:
        files.call("read", ago=5000)
        files.call(None, method="ping", ago=4700)
        files.call("read", ago=4500)
        files.call("list", ago=1000)
        files.call("write", "failed", "disk full", ago=500)
        files.call("read", ago=40, fields={names.CONVERSATION: "Chat-1"})
    with started_by("code-7", folder, "git") as git:
        git.call("diff", ago=750)
        git.call("log", ago=35, ms=10_000, fields={names.CONVERSATION: "Chat-1"})
    with started_by("claude-8", folder, "git") as git:
        git.call("blame", ago=760)
    with Made(folder, "web") as web:
        for ago in (9000, 20):
            web.call("fetch", ago=ago, fields={names.SESSION: "abc", names.TRANSPORT: "tcp"})
        web.call("anonymous", fields={names.TRANSPORT: "tcp"})


def test_each_kind_of_conversation_is_listed_and_shown_in_order(desktop, folder, command):
    found = report_of(folder).conversations

    assert [(each.grouped_by, each.servers, each.calls, each.not_ok) for each in found] == [
        ("session", ["web"], 2, 0),
        ("conversation_id", ["files", "git"], 2, 0),
        ("host_process", ["files", "git"], 3, 1),
        ("host_process", ["git"], 1, 0),
        ("host_process", ["files"], 1, 0),
        ("host_process", ["files"], 1, 0),
    ]
    assert [shown(command, "history", "--conversation", each.id) for each in found[:4]] == [
        [("web", "fetch")] * 2,
        [("git", "log"), ("files", "read")],
        [("files", "list"), ("git", "diff"), ("files", "write")],
        [("git", "blame")],
    ]
    assert len(shown(command, "history", "--conversation", " chat-1\r")) == 2
    assert shown(command, "history", "--conversation", "code-7-20269999T000000Z") == []


def test_an_id_from_a_narrower_report_finds_the_whole_conversation(desktop, folder, command):
    narrower = report_of(folder, days=600 / 86400).conversations[-1]

    assert narrower.calls == 1
    assert len(shown(command, "history", "--conversation", narrower.id)) == 3


def test_the_order_of_the_files_does_not_change_the_groups(folder):
    times = [1000 * run + 200 * step for run in range(1, 5) for step in range(4)]
    random.Random(1).shuffle(times)
    for ago in times:
        with started_by("code-7", folder, "files") as made:
            made.call("read", ago=ago)

    assert [each.calls for each in report_of(folder).conversations] == [4] * 4


def test_only_the_newest_conversations_are_kept(folder, command, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_CONVERSATIONS", 10)
    with Made(folder) as made:
        for number in range(50):
            made.call("read", ago=100 - number, fields={names.CONVERSATION: f"\x1b[2J{number}"})

    found, text = report_of(folder).conversations, command("report")[1]

    assert len(found) <= 10
    assert found[0].id == "\x1b[2J49"
    assert "too many to keep" in " ".join(text.split())
    assert "\x1b" not in text
    assert "\\x1b[2J49" in text
    assert len(shown(command, "history", "--conversation", "\\x1b[2J49")) == 1


def test_http_without_sessions_is_grouped_by_the_tokens_caller_and_pauses(folder, command):
    with Made(folder, "web") as web:
        for tool, caller, ago in (
            ("a", "f1", 900),
            ("b", "f1", 90),
            ("c", "2e", 80),
            ("d", "f1", 70),
        ):
            web.call(tool, ago=ago, fields={names.TRANSPORT: "tcp", names.CALLER: caller})

    found = report_of(folder).conversations

    assert {each.grouped_by for each in found} == {"caller"}
    assert "caller and pauses" in command("report")[1]
    assert [shown(command, "history", "--conversation", each.id) for each in found] == [
        [("web", "b"), ("web", "d")],
        [("web", "c")],
        [("web", "a")],
    ]


KILLED_IN_MID_CALL = """
import asyncio, os, pathlib, signal
import mcp_otel
from mcp.server.mcpserver import MCPServer

server = mcp_otel.instrument(MCPServer("shop"))
server.tool("quick")(lambda: "done")

@server.tool()
async def stuck():
    folder = pathlib.Path(os.environ["MCP_OTEL_HISTORY"])
    while not any(path.read_text().count('"stuck"') == 2 for path in folder.glob("*.state")):
        await asyncio.sleep(0.05)
    os.kill(os.getpid(), signal.SIGKILL)

server.run()
"""


def test_a_call_that_was_killed_is_in_its_conversation(folder, command):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    requests = [
        ("initialize", hello | {"clientInfo": {"name": "host", "version": "1"}}),
        ("tools/call", {"name": "quick"}),
        ("tools/call", {"name": "stuck"}),
        ("tools/call", {"name": "stuck", "_meta": {"threadId": "chat-1"}}),
    ]
    with subprocess.Popen(
        [sys.executable, "-c", KILLED_IN_MID_CALL],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment(MCP_OTEL_HISTORY=str(folder)),
        text=True,
    ) as server:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            if params.get("name") != "stuck":
                server.stdout.readline()
        server.wait(60)

    (of_host,) = report_of(folder).conversations
    assert shown(command, "history", "--conversation", "chat-1") == [("shop", "stuck")]
    assert shown(command, "history", "--conversation", of_host.id) == [
        ("shop", "quick"),
        ("shop", "stuck"),
    ]


@pytest.mark.parametrize(
    "evidence, named",
    [
        ({}, [True, True]),
        ({names.TOOL_ARGUMENTS: "{}"}, [False, True]),
        ({names.TOOL_ARGUMENTS: "{}", names.HELD_LINES: 0}, [False, False]),
    ],
)
def test_the_report_names_the_setting_for_missing_evidence(folder, command, evidence, named):
    with Made(folder) as made:
        made.call("fine")
        made.call("order", "crashed", "KeyError: 7", fields=evidence)

    for output in (command("report")[1], command("report", "--format", "json")[1]):
        settings = ("MCP_OTEL_CAPTURE_CONTENT=failures", "MCP_OTEL_DEBUG_ON_FAILURE=true")
        assert [setting in output for setting in settings] == named


@pytest.mark.parametrize(
    "command_line, program",
    [
        ("/usr/bin/python3.12 -I -m mcp_otel proxy", "mcp_otel"),
        ("python /venv/bin/mcp-otel proxy", "mcp-otel"),
        ("node /usr/bin/npx server", "npx"),
        ("'npm exec @scope/server'", "npm"),
        ("-zsh", "zsh"),
        ("python -u /srv/agent.py --key secret", "agent"),
        ("python -c 'secret = 1'", "python"),
        ("'/Apps/Code Helper (Plugin)' --type=utility", "code-helper-plugin"),
        ("'/usr/share/code/code --type=utility --dir=/home/ann'", "code"),
    ],
)
def test_a_process_is_named_by_what_it_runs(command_line, program):
    assert host_process._program_of(shlex.split(command_line))[0] == program


def test_the_manual_shows_what_else_happened(folder, command):
    guide = section("author.md", "What else happened in that conversation?")
    host = [sys.executable, ROOT / "examples" / "incidents" / "conversation.py"]
    subprocess.run(host, env=environment(MCP_OTEL_HISTORY=str(folder)), check=True)
    lines = [line for line in guide.splitlines() if line.startswith("$ mcp-otel ")]

    report, history = (command(*shlex.split(line)[2:])[1] for line in lines)

    assert "chat-42 host's id mcp calendar, mail 3 1" in " ".join(report.split())
    calls = [
        line.split("tools/call ")[1].split()[0]
        for line in history.splitlines()
        if "─ tools/call" in line
    ]
    assert calls == ["find_slot", "book", "send"]
    assert "that slot is taken" in history
