"""`history --follow` shows each request once, across servers, rotations and restarts."""

import json

import pytest

from mcp_otel.history.files.following import Follower
from tests.cli.commands import Running
from tests.history.made import Made


def tools_in(follower):
    documents = (json.loads(line) for signal, line in follower.new_lines() if signal == "traces")
    return [
        each["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["name"][11:] for each in documents
    ]


def test_only_new_lines_are_given_and_each_once(folder):
    with Made(folder) as earlier:
        earlier.call("closed")
    with Made(folder) as shop:
        shop.call("open")
        follower = Follower(folder)
        shop.call("first")
        assert tools_in(follower) == ["first"]
        shop.call("before-exit")
    with Made(folder, "docs") as docs:
        docs.call("whole-life")

    assert sorted(tools_in(follower)) == ["before-exit", "whole-life"]
    assert tools_in(follower) == []


def test_rotation_loses_and_repeats_nothing(folder):
    follower, seen = Follower(folder), []
    with Made(folder, limit=1) as shop:
        for number in range(100):
            shop.call(f"t{number}")
            seen += tools_in(follower) if number % 7 == 0 else []

    assert len(list(folder.glob("*.traces.*"))) > 3
    assert sorted(seen + tools_in(follower)) == sorted(f"t{number}" for number in range(100))


def test_half_a_line_waits_for_its_end(folder):
    follower = Follower(folder)
    with Made(folder) as shop:
        shop.call("find")
        (path,) = folder.glob("*.traces.jsonl")
        line = path.read_bytes()
        path.write_bytes(line[:50])
        assert tools_in(follower) == []
        path.write_bytes(line)
        assert tools_in(follower) == ["find"]


@pytest.mark.slow
def test_the_command_prints_the_earlier_requests_and_then_the_new_ones(folder):
    with Made(folder) as shop:
        shop.call("earlier", "failed", "no", ago=5)
        with Running("history", "--dir", folder, "--follow", "--failed", "--since", "1h") as shown:
            shown.wait_for("following", "err")
            shop.call("fine", ago=0)
            with Made(folder, "docs") as docs:
                docs.call("later", "crashed", "KeyError: 7", ago=0, logs=["on its way"])
            shown.wait_for("on its way")

    counts = [shown.out.count(f"tools/call {tool}") for tool in ("earlier", "fine", "later")]
    assert counts == [1, 0, 1]


def test_following_has_no_end(command):
    status, _, error = command("history", "--follow", "--until", "1h")

    assert status == 2 and "takes no --until" in error
