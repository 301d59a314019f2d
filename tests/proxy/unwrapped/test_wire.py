"""Wrapped is unwrapped: the bytes in both directions, but for what docs/desktop.md lists."""

import json
import re
import time
from dataclasses import replace

import pytest

from tests.proxy.unwrapped.twice import line, python
from tests.support.host import LOG_LEVEL, MODERN

pytestmark = pytest.mark.slow

ON_REQUEST = {"MCP_OTEL_BRIDGE": "request"}
ANSWERING = python("for request in requests(): send(id=request['id'], result={})")
LOGGING = python("""
    LEVELS, level = ["debug", "info", "warning", "error"], os.environ["FIRST_LEVEL"]
    def log_all():
        for name in LEVELS[LEVELS.index(level):] if level else ():
            log(name, name)
    log_all()
    for request in requests():
        if request["method"] == "logging/setLevel":
            level = request["params"]["level"]
        elif "_meta" in request["params"] and "STATELESS" in os.environ:
            level = request["params"]["_meta"].get("io.modelcontextprotocol/logLevel")
        if request["method"] == "tools/call" or level == "debug":
            log_all()
        send(id=request["id"], result={})
    log_all() if "STATELESS" not in os.environ else None
""")


def without_our_meta(data):
    return re.sub(rb',?"(traceparent|io.modelcontextprotocol/logLevel)":"[^"]*"', b"", data)


def said(run):
    messages = map(json.loads, run.host_got.splitlines())
    return [message["params"]["data"] for message in messages if "method" in message]


@pytest.mark.parametrize("ids", [(0, 1, 2, 3), ("a", "1", "", "é")])
def test_a_host_that_sends_no_meta_is_heard_word_for_word(same, ids):
    def habit(host):
        host.handshake(ids[0])
        host.ask(ids[1], "tools/list")
        host.ask(ids[2], arguments={"_meta": {}})
        host.ask(ids[3], "resources/read", uri="file:///a")
        host.write(line(id=9, method="ping"))

    assert same(ANSWERING, habit).host_got.count(b'"result"') == 5


def test_a_meta_that_was_sent_gains_the_trace_context_and_nothing_else(twice):
    def habit(host):
        host.handshake()
        host.ask(1, _meta={"progressToken": 1})

    direct, wrapped = twice(ANSWERING, habit)

    meta = json.loads(wrapped.server_got.splitlines()[-1])["params"]["_meta"]
    assert list(meta) == ["progressToken", "traceparent"]
    assert replace(wrapped, server_got=without_our_meta(wrapped.server_got)) == direct


def test_a_question_without_meta_reaches_the_host_word_for_word(same):
    server = python("""
        for request in requests():
            for method in ("sampling/createMessage", "elicitation/create", "roots/list"):
                send(id=request["id"], method=method, params={"messages": [], "maxTokens": 1})
                next(lines())
            send(id=request["id"], result={})
    """)

    def habit(host):
        host.handshake()
        host.write(line(id=1, method="tools/call", params={"name": "do"}))
        while "method" in host.read():
            host.write(line(id=1, result={"action": "decline"}))

    assert same(server, habit).host_got.count(b"maxTokens") == 3


def test_odd_lines_batches_and_large_messages_pass_both_ways(same):
    call = b'{"jsonrpc":"2.0", "id":%b,"method":"tools/call","params":{"name":"do","n":%b}}'
    sent = [
        call % (b"1", b"1.10") + b"\r\n",
        call % (b'"1"', b'"\\ud83d \xc3\xa9 \xe2\x80\xa8"') + b"\n",
        call % (b"18446744073709551617", b'"%b"' % (b"x" * 3_000_000)) + b"\n",
        b"[ %b ,%b]\r\n" % (call % (b"2", b"0"), call % (b'"b"', b"{}")),
    ]
    server = python("""
        for line in lines():
            out(line.replace(b'"method":"tools/call","params"', b'"result"'))
    """)

    def habit(host):
        for data in sent:
            host.write(data[:9])
            host.write(data[9:])
            host.read()
        host.write(call % (b"3", b"0"))  # The last line has no end.

    assert same(server, habit).host_got.count(b'"result"') == 6


def test_a_slow_reader_gets_all_that_a_server_wrote_before_it_exited(same):
    server = python("for n in range(3000): send(method='note', params=[n, 'x' * 100])")

    def habit(host):
        host.read()
        time.sleep(1.5)

    assert same(server, habit).host_got.count(b"\n") == 3000


def test_stderr_passes_as_it_is_written(same):
    server = python(r"out(b'a\r\n\xff\x1b[31m\n\n{\"level\":30}\npassword=hunter2\n50%\rhalf', 2)")

    assert same(server, lambda host: None).stderr.endswith(b"hunter2\n50%\rhalf")


def test_a_banner_and_a_half_line_at_exit_go_to_stderr(twice):
    server = python(r"""out(b"Hello\n"); ready(); out(b'{"jsonrpc":"2.0","id":1,"res')""")

    direct, wrapped = twice(server, lambda host: None)

    banner, message, half = direct.host_got.splitlines(keepends=True)
    assert wrapped == replace(direct, host_got=message, stderr=banner + half + b"\n")


@pytest.mark.parametrize("first_level", ["debug", "warning", ""])
def test_a_host_that_sets_no_level_gets_the_logs_that_the_server_chooses(same, first_level):
    def habit(host):
        host.handshake()
        host.ask(1)

    run = same(LOGGING, habit, {"FIRST_LEVEL": first_level})

    assert said(run).count("error") == (3 if first_level else 0)


def test_a_host_that_sets_a_level_gets_the_logs_of_that_level(twice):
    def habit(host):
        host.handshake()
        for number, level in enumerate(["error", "debug", "info", "warning"], 1):
            host.ask(number, "logging/setLevel", level=level)
            host.ask(-number)

    direct, wrapped = twice(LOGGING, habit, {"FIRST_LEVEL": ""})

    assert said(direct).count("debug") == 2
    lowered = re.sub(rb'"(error|warning)"', b'"info"', direct.server_got)
    assert wrapped == replace(direct, server_got=lowered)


def test_a_request_with_a_level_gets_the_logs_of_that_level(twice):
    def habit(host):
        about = {"io.modelcontextprotocol/protocolVersion": MODERN}
        for number, level in enumerate([{}, {LOG_LEVEL: "error"}, {LOG_LEVEL: "debug"}]):
            host.ask(number, _meta=about | level)

    direct, wrapped = twice(LOGGING, habit, {"FIRST_LEVEL": "", "STATELESS": "1"})

    assert said(direct) == ["error", "debug", "info", "warning", "error"]
    lowered = direct.server_got.replace(b'"error"', b'"info"')
    wrapped.server_got = without_our_meta(wrapped.server_got)
    assert wrapped == replace(direct, server_got=lowered)


def test_logs_are_neither_cut_nor_limited_and_only_secrets_are_masked(twice):
    server = python("""
        for request in requests():
            for data in ["x" * 100_000, list(range(2000)), None, "a\\x1bb", 1e400, *["a"] * 1500]:
                log("debug", data)
            log("loud", {"msg": "é", "extra": None})
            log("info", {"password": "hunter2"})
            send(id=request["id"], result={})
    """)

    def habit(host):
        host.handshake()
        host.ask(1)

    direct, wrapped = twice(server, habit)

    masked = direct.host_got.replace(b'"password": "hunter2"', b'"password":"[REDACTED]"')
    assert wrapped == replace(direct, host_got=masked)


@pytest.mark.parametrize("kind", [int, str])
def test_our_own_request_has_an_id_of_the_hosts_kind_and_is_answered_to_us(twice, kind):
    def habit(host):
        host.handshake(kind(0))
        host.ask(kind(1))

    direct, wrapped = twice(ANSWERING, habit, ON_REQUEST)

    [ours] = re.findall(rb".*logging/setLevel.*\n", wrapped.server_got)
    assert type(json.loads(ours)["id"]) is kind
    assert replace(wrapped, server_got=wrapped.server_got.replace(ours, b"")) == direct


def test_a_host_may_use_the_id_of_our_own_unanswered_request(twice):
    server = python("""
        late = []
        for request in requests():
            if request["method"] == "logging/setLevel":
                late.append(request["id"])
            else:
                for request_id in [request["id"], *late]:
                    send(id=request_id, result={"is_late": request_id in late})
    """)

    def habit(host):
        host.handshake()
        return host.ask(2**31 - 1)

    direct, wrapped = twice(server, habit, ON_REQUEST)

    ids = [json.loads(each).get("id") for each in wrapped.server_got.splitlines()]
    assert ids[2:] == [2**31 - 1, 2**31 - 2]
    assert wrapped.host_got == direct.host_got
