"""Servers that others wrote, installed as published and run unmodified under `mcp-otel run`."""

import json
import re
import subprocess

import pytest

from mcp_otel.core import names
from tests.support.environments import python_with

pytestmark = pytest.mark.timeout(600)

TIMES = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
SERVERS = [
    (
        ["mcp-server-time==2026.10.19"],
        ["--local-timezone", "UTC"],
        "convert_time",
        TIMES,
        "21:00",
        [],
    ),
    (["mcp-server-git==2026.10.19"], [], "git_status", {"repo_path": "."}, "No commits yet", []),
    (
        ["mcp-server-sqlite==2025.4.25", "mcp<2"],
        [],
        "read_query",
        {"query": "SELECT 6 * 7"},
        "42",
        [],
    ),
    (
        ["math-mcp-learning-server==0.10.3"],
        [],
        "calculate",
        {"expression": "6 * 7"},
        "42",
        ["Calculating expression: 6 * 7"],
    ),
]


def timeless(result):
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+", "", json.dumps(result))


def versions(python):
    listed = subprocess.check_output(["uv", "pip", "freeze", "-q", "-p", python], text=True)
    return [line for line in listed.split() if re.match("(fast)?mcp==", line)]


@pytest.mark.parametrize(
    "requirements, flags, tool, arguments, answer, logged",
    SERVERS,
    ids=[server[2] for server in SERVERS],
)
def test_a_published_server_answers_as_before_and_is_traced(
    launch, collector, tmp_path, requirements, flags, tool, arguments, answer, logged
):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    program = requirements[0].partition("==")[0]
    without, with_us = python_with(*requirements, ours=False), python_with(*requirements)
    options = {"cwd": tmp_path, "HOME": str(tmp_path.parent), "LC_ALL": "C.UTF-8"}

    with launch(
        [without.with_name(program), *flags], OTEL_EXPORTER_OTLP_ENDPOINT="", **options
    ) as stock:
        expected = stock.call(tool, **arguments)
    command = [with_us.with_name("mcp-otel"), "run", "--", with_us.with_name(program), *flags]
    with launch(command, **options) as host:
        quiet, opted_in = host.call(tool, **arguments), host.call(tool, level="info", **arguments)

    assert versions(with_us) == versions(without)
    assert answer in quiet.text
    assert timeless(quiet.result) == timeless(expected.result)
    assert (host.junk, quiet.said, opted_in.said) == ([], [], logged)
    spans = collector.named(f"tools/call {tool}")
    assert [span.kind for span in spans] == ["SERVER", "SERVER"]
    assert collector.total(names.OPERATION_DURATION.name, {names.METHOD: "tools/call"}) == 2
    for span in spans:
        exported = [log.body for log in collector.logs if log.span_id == span.span_id]
        assert exported == [
            record["event"] for record in host.records if record.get("span_id") == span.span_id
        ]
        assert set(logged) <= set(exported)
