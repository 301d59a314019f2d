"""The proxy and `wrap`, with nothing that Windows lacks."""

import json
import os
import sys

import psutil
import pytest

from mcp_otel.cli import main
from mcp_otel.core import names
from tests.proxy.proxied import CAT, PUPPET, assert_all_end, call_line, do, outcomes, through
from tests.support.host import LEGACY, MODERN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_call_gets_its_span_its_count_and_its_logs(puppet, collector, revision):
    with puppet("Starting up\n", revision=revision) as host:
        host.request("tools/list")
        steps = (["log", "info", "reading"], ["err", "plain text\r\n"], ["sleep", 0.2])
        quiet, asked = do(host, *steps, meta={"progressToken": 1}), do(host, *steps, level="info")

    assert (quiet.said, asked.said, host.junk) == ([], ["reading"], [])
    first, _ = collector.named("tools/call do")
    assert quiet.result["_meta"]["traceparent"][3:52] == f"{first.trace_id}-{first.span_id}"
    assert first.resource["service.name"] == first.attributes[names.SERVER] == "notes"
    assert collector.total(names.OPERATION_DURATION.name, {names.TOOL: "do"}) == 2
    in_trace = {log.body for log in collector.logs if log.trace_id == first.trace_id}
    assert in_trace == {"reading", "plain text"}
    assert host.stderr.count("Starting up") == 1


def test_bytes_and_line_endings_pass_unchanged():
    line = '{"jsonrpc":"2.0","method":"x","params":{"a":"é\x7f"}}'.encode()
    data = line + b"\r\n" + line.replace(b"\x7f", b"\\u001a" * 50_000) + b"\n" + line

    assert through(CAT, data).stdout == data


@pytest.mark.parametrize("status", [0, 3])
def test_the_end_of_input_ends_the_server_and_its_status_is_ours(status):
    script = f"import sys; sys.stdin.read(); sys.exit({status})"

    assert through([sys.executable, "-c", script]).returncode == status


def test_a_server_that_dies_leaves_crashed_spans_and_its_last_words(puppet, collector):
    host = puppet().handshake()
    host.request("tools/list")
    host.start("do", steps=[["hold"]])
    host.start("do", steps=[["err", "out of cheese\npassword=hunter2"], ["exit", 7]])

    assert host.popen.wait(60) == 7

    assert outcomes(collector) == ["crashed"] * 2
    [record] = [log for log in collector.logs if log.body == "server exited"]
    assert record.attributes["stderr"] == "out of cheese\npassword=[REDACTED]"
    assert (record.level, record.attributes["process.exit.code"]) == ("error", 7)
    assert b"hunter2" not in collector.raw


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_the_server_ends_with_the_proxy_and_its_child_lives_on(puppet, ending):
    host = puppet().handshake()
    server, child = do(host, ["start_child"]).result["pids"]
    host.start("do", steps=[["sleep", 300 if ending == "kill" else 0]])

    host.popen.kill() if ending == "kill" else host.stop()

    assert_all_end([server])
    assert psutil.Process(child).status() != psutil.STATUS_ZOMBIE
    psutil.Process(child).kill()


def test_a_command_that_cannot_start_is_named():
    done = through(["no-such-program"])

    assert done.stderr.startswith(b"mcp-otel proxy: cannot start 'no-such-program'")
    assert (done.returncode, done.stdout) == (127, b"")


def test_a_launcher_script_is_found_on_the_path_and_gets_its_arguments(tmp_path):
    (tmp_path / "launcher.cmd").write_text(f'@"{sys.executable}" %*\n')
    (tmp_path / "launcher").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "launcher").chmod(0o755)
    (script := tmp_path / "show.py").write_text("import sys; sys.exit(repr(sys.argv[1:]))")
    words = ["two words", "db?a&b"]

    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    done = through(["launcher", str(script), *words], PATH=path)

    assert repr(words) in done.stderr.decode()


def test_a_wrapped_entry_starts_as_a_host_would_start_it(launch, collector, tmp_path, home):
    entry = {"command": PUPPET[0], "args": PUPPET[1:], "env": {"MCP_OTEL_HISTORY": "false"}}
    original = json.dumps({"mcpServers": {"my notes": entry}}, indent=2).replace("\n", "\r\n")
    (path := tmp_path / "mcp.json").write_bytes(original.encode())

    assert main(["wrap", str(path)]) == 0
    entry = json.loads(path.read_bytes())["mcpServers"]["my notes"]
    with launch([entry["command"], *entry["args"]], cwd=tmp_path, **entry["env"]) as host:
        refusal = {"content": [{"type": "text", "text": "quota used up"}], "isError": True}
        do(host, ["answer", {"result": refusal}])

    span = collector.span("tools/call do")
    assert (span.attributes[names.SERVER], span.description) == ("my notes", "quota used up")
    assert main(["wrap", "--undo", str(path)]) == 0
    assert path.read_bytes() == original.encode()


def test_when_it_is_switched_off_it_only_copies(tmp_path):
    done = through([*PUPPET, "banner\n"], call_line(1), tmp_path, MCP_OTEL_ENABLED="false")

    assert done.stdout.startswith(b"banner\n{")
    assert (tmp_path / "journal").read_bytes() == call_line(1)
