"""What passes through, and how the two processes end."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from mcp_otel.process.diagnostics import INTERNAL_ERROR
from mcp_otel.proxy.relay import lines
from tests.proxy.proxied import CAT, PROXY, PUPPET, assert_all_end, call_line, do, outcomes, through
from tests.support.process import environment

pytestmark = pytest.mark.slow

ADDED = rb',?"(traceparent|io.modelcontextprotocol/logLevel)":"[^"]*"'


def test_odd_requests_arrive_as_they_were_sent_apart_from_our_two_keys(tmp_path, collector):
    call = b'"method" : "tools/call", "params":{"name":"do","_meta":{},"arguments":{"n":%b}}'
    ids = [b"1", b'"1"', b"1.5", b'""', b"-0", b"18446744073709551617", b"18446744073709551618"]
    values = [b"1e400", b'"\\ud83d"', b"1.10", b'{"a":1,"a":2}', b"NaN", b"9" * 99, b'"\xc3\xa9"']
    frame = b'{"jsonrpc":"2.0","x":0,"id":%b,%b}\r\n'
    sent = [
        *(frame % (key, call % value) for key, value in zip(ids, values, strict=True)),
        b'{"jsonrpc":"2.0","id":2,"method":"acme/unknown","params":[1]}\n',
        b'{"jsonrpc":"2.0","id":null,"method":"ping","params":{"_meta":{}}}\n',
        b'{"jsonrpc":"2.0","id":[3],"method":"ping","params":{"_meta":7}}\n',
        b'{"jsonrpc":"2.0","id":4,"method":7}\n',
        b'{"jsonrpc":"2.0","id":5,"result":{}}\n',
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":7}\n',
        b'[ {"jsonrpc":"2.0","id":6,%b}, 7, {"jsonrpc":"2.0","method":"n"} ]\n' % (call % b"0"),
        b"not JSON \xff\n\n[]\n",
        b'{"jsonrpc":"2.0","method":"deep","params":' + b"[" * 5000 + b"]" * 5000 + b"}\n",
    ]  # fmt: skip
    data = b"".join(sent)
    direct = subprocess.run(PUPPET, input=data, cwd=tmp_path, capture_output=True, check=True)
    (tmp_path / "journal").unlink()

    done = through(PUPPET, data, tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    assert re.sub(ADDED, b"", (tmp_path / "journal").read_bytes()) == data
    assert re.sub(rb'"_meta": {[^}]*}', b'"_meta": {}', done.stdout) == direct.stdout
    assert outcomes(collector) == ["ok"] * 8


def test_what_is_not_a_message_goes_to_stderr_and_the_rest_stays_in_order():
    progress = b'{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":%d}}\n'
    junk = [b"\xff\xfe\n", b'{"level":30,"id":1,"method":"GET"}\n', b"[1]\n", b"42\n", b"\n"]
    junk.append(b"Sending: " + progress % 0)
    messages = [progress % number for number in range(1, 7)]
    glued = b"\xef\xbb\xbf" + progress % 7 + b"loading... " + progress % 8

    done = through(CAT, b"".join(map(bytes.__add__, junk, messages)) + glued + b"bye")

    assert done.stdout == b"".join(messages) + progress % 7 + progress % 8
    assert done.stderr == b"".join(junk) + b"\xef\xbb\xbf\nloading... \nbye\n"


def test_a_message_past_the_limit_is_passed_on_unread(tmp_path, collector):
    size = lines.MAX_MESSAGE_BYTES + 1
    huge = call_line(2, padding="x" * size)
    data = call_line(1, ["big", size]) + huge + call_line(3)

    done = through(PUPPET, data, tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer["id"] for answer in answers] == [1, 2, 3]
    assert len(answers[0]["result"]["content"][0]["text"]) == size
    assert huge in (tmp_path / "journal").read_bytes()
    assert outcomes(collector) == ["ok"] * 2


def test_a_slow_reader_holds_the_writer_back():
    line = b'{"jsonrpc":"2.0","method":"note","params":"%b"}\n' % (b"x" * 50_000)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    sent = []
    with subprocess.Popen([*PROXY, "--", *CAT], env=environment(), **pipes) as proxy:

        def write():
            with proxy.stdin:
                sent.extend(proxy.stdin.write(line) for _ in range(1000))

        threading.Thread(target=write, daemon=True).start()
        assert proxy.stdout.readline() == line
        time.sleep(1)

        assert sum(sent) < 3_000_000
        assert proxy.stdout.read() == line * 999


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_ends_both_and_the_call_in_flight_is_cancelled(puppet, collector, name):
    host = puppet().handshake()
    host.start("do", steps=[["err", "busy\n"], ["sleep", 300]])
    host.wait_for_stderr("busy")

    assert host.stop(getattr(signal, name)) == -getattr(signal, name)
    assert outcomes(collector) == ["cancelled"]


def test_a_server_that_handles_a_signal_gets_it_once_and_serves_on(puppet):
    with puppet(start_new_session=True) as host:
        do(host, ["trap", signal.SIGINT])

        os.killpg(host.popen.pid, signal.SIGINT)

        host.wait_for_stderr("caught")
        assert do(host).result["content"] == []
    assert host.stderr.count("caught") == 1


def test_a_server_that_is_killed_takes_the_proxy_along_in_the_same_way(puppet, collector):
    host = puppet().handshake()
    host.start("do", steps=[["kill", signal.SIGKILL]])

    assert host.popen.wait(60) == -signal.SIGKILL
    assert outcomes(collector) == ["crashed"]
    assert collector.span("tools/call do").attributes["mcp_otel.cause"] == "server_killed"


def test_a_stream_that_the_server_closes_is_closed_for_the_host(puppet):
    host = puppet().handshake()
    family = [child.pid for child in psutil.Process(host.popen.pid).children()]

    host.start("do", steps=[["close", 1], ["sleep", 300]])

    host.wait_for(lambda: host.gone)
    assert host.stop(signal.SIGTERM) == -signal.SIGTERM
    assert_all_end(family)


def test_a_daemon_that_keeps_the_pipes_does_not_keep_the_proxy():
    script = "import subprocess as s; print(s.Popen(['sleep', '90'], start_new_session=True).pid)"

    done = through([sys.executable, "-c", script])

    os.kill(int(done.stderr.splitlines()[0]), signal.SIGKILL)  # Our record of the exit may follow.
    assert done.returncode == 0


def test_files_serve_as_its_streams_and_the_environment_is_the_hosts(tmp_path):
    with (tmp_path / "out").open("w+") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        subprocess.run([*PROXY, "--", "/usr/bin/env"], env={"A": "b"}, check=True, **streams)

    assert re.fullmatch(r"A=b\n_MCP_OTEL_PROXY=\d+:\d+ \n", (tmp_path / "out").read_text())


@pytest.mark.internal_errors
@pytest.mark.parametrize(
    "fault",
    [
        "import mcp_otel.calls.server.serving as module; module.serve = None",
        "import mcp_otel.proxy.relay.splice as module; module.merged = None",
        "import mcp_otel.telemetry.logs.pipeline as module; module.write = None",
        "sys.modules['mcp_otel.calls.server.serving'] = None",
    ],
)
def test_a_fault_in_the_telemetry_does_not_stop_the_relay(launch, tmp_path, fault):
    script = f"import sys; {fault}; from mcp_otel.cli import main; main()"

    with launch([sys.executable, "-c", script, "proxy", "--", *PUPPET], cwd=tmp_path) as host:
        steps = (["log", "error", "a"], ["err", "b\n"])
        assert do(host, *steps, meta={"progressToken": 1}).result["content"] == []

    assert INTERNAL_ERROR in host.stderr


def test_it_imports_no_sdk(puppet):
    with puppet(PYTHONPROFILEIMPORTTIME="1") as host:
        do(host)

    imported = set(re.findall(r"\| +(\w+)", host.stderr))
    assert "opentelemetry" in imported
    assert imported.isdisjoint({"mcp", "mcp_types", "fastmcp", "pydantic"})


@pytest.mark.skipif(sys.platform != "linux", reason="psutil lists a process's libraries on Linux")
def test_with_a_history_alone_it_does_not_load_openssl(puppet, tmp_path):
    with puppet(MCP_OTEL_HISTORY=str(tmp_path / "history")) as host:
        do(host)
        loaded = " ".join(each.path for each in psutil.Process(host.popen.pid).memory_maps())

    assert "orjson" in loaded
    assert not re.search(r"/_(ssl|hashlib)\.", loaded)


def test_calls_in_a_batch_are_recorded_and_stay_a_batch(tmp_path, collector):
    batch = b"[%b,%b]\n" % (call_line(1, ["log", "error", "a"]).strip(), call_line("b").strip())

    done = through(PUPPET, batch, tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    assert [answer["id"] for answer in json.loads(done.stdout)] == [1, "b"]
    assert outcomes(collector) == ["ok"] * 2


def test_a_host_that_does_not_read_our_own_records_is_still_answered(puppet):
    with puppet(stderr="unread") as host:
        assert do(host, ["log", "info", "x" * 1000, 1000]).result["content"] == []
