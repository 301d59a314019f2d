"""Whatever state stderr is in, the server serves on."""

import json
import os
from pathlib import Path

import pytest

from mcp_otel.core import names
from tests.support.host import NO_LONG_WAIT_S

TOOLS = """
    @mcp.tool()
    async def lines(ctx: Context, n: int, size: int = 0, how: str = "ctx") -> str:
        for index in range(n):
            text = f"{index} {'é' * size}".strip()
            if how == "ctx":
                await ctx.info(text)
            else:
                print(text, file=getattr(sys, how))
        return "done"
"""


@pytest.mark.parametrize("how", ["ctx", "stdout", "stderr"])
def test_with_stderr_unread_every_call_is_answered_and_exit_is_prompt(server, how):
    with server(TOOLS, stderr="unread", OTEL_EXPORTER_OTLP_ENDPOINT="") as host:
        for _ in range(20):
            assert host.call("lines", n=1000, size=500, how=how).text == "done"

    assert host.exit_s < NO_LONG_WAIT_S


def test_drops_are_counted_and_reported_once_stderr_moves_again(server, collector):
    with server(TOOLS, stderr="unread", OTEL_LOGS_EXPORTER="none") as host:
        host.call("lines", n=20_000, size=500)
        host.read_stderr()
        host.wait_for_stderr("lines were dropped")

    arrived = [record for record in host.records if record["logger"] == "ctx"]
    (report,) = [record for record in host.records if "dropped" in record]
    assert 0 < sum(map(len, host.lines)) < 5 << 20
    assert report["dropped"] == 20_000 - len(arrived)
    where = {names.SIGNAL: "stderr", names.REASON: "buffer_full"}
    assert collector.total(names.DROPPED.name, where) == report["dropped"]


def test_a_host_that_reads_gets_all_of_fifty_thousand_lines_in_order(server):
    with server(TOOLS) as host:
        host.call("lines", n=50_000)

    assert [json.loads(line)["event"] for line in host.lines] == list(map(str, range(50_000)))


def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return {"stderr": writer}


@pytest.mark.parametrize(
    "fault",
    [
        broken_pipe,
        lambda: {"stderr": Path("/dev/full").open("wb")},  # noqa: SIM115
        lambda: {"stderr": None, "preexec_fn": lambda: os.close(2)},
    ],
    ids=["broken pipe", "full disk", "closed"],
)
def test_when_stderr_fails_otlp_still_gets_the_records(server, collector, fault):
    with server(TOOLS, **fault()) as host:
        for how in ("ctx", "stdout", "ctx"):
            assert host.call("lines", n=50, how=how).text == "done"

    assert host.junk == []
    assert len(collector.logs) == 100


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_stderr_that_is_not_utf8_gets_ascii_json(server, encoding):
    with server(TOOLS, PYTHONIOENCODING=encoding) as host:
        host.call("lines", n=1, size=2)

    assert host.stderr.isascii()
    assert host.logged("0 éé")


def test_a_print_without_a_newline_does_not_spoil_the_next_record(server):
    tools = """
        @mcp.tool()
        def work() -> str:
            print("50%", end="", flush=True)
            log.info("whole")
            print("last words", end="")
            return "done"
    """
    with server(tools) as host:
        host.call("work")

    assert [host.lines[0], json.loads(host.lines[1])["event"], host.lines[2]] == [
        "50%",
        "whole",
        "last words",
    ]
