"""A question reads only what can answer it, and the answer is the same."""

import json

import pytest

from mcp_otel.history.files import reading
from mcp_otel.history.time_range import DAY_S
from mcp_otel.history.views import candidates
from tests.history.made import Made


@pytest.mark.parametrize("options", [["--failed"], ["--slower-than", "1s"]], ids=" ".join)
def test_passing_over_traces_changes_no_answer(command, folder, monkeypatch, options):
    with Made(folder) as shop:
        for number, outcome in enumerate(["ok", "failed", "crashed", "cancelled", "rejected"] * 4):
            ms, sampled = 2000 if number % 3 else 5, number % 4 != 0
            shop.call(
                f"t{number}", outcome, "why", ago=99 - number, ms=ms, sampled=sampled, logs="ab"
            )
    quick = command("history", "--format", "json", *options)
    monkeypatch.setattr(candidates, "MAX_TRACES", 0)

    assert quick == command("history", "--format", "json", *options)
    requests = list(map(json.loads, quick[1].splitlines()))
    assert 8 < len(requests) < 20 and all(len(request["logs"]) >= 2 for request in requests)


@pytest.mark.parametrize("words", [["report"], ["history", "--failed"]], ids=" ".join)
def test_a_torn_line_that_is_passed_over_is_still_counted(command, folder, words):
    with Made(folder) as shop:
        shop.call("find", logs=["looking"])
        (path,) = folder.glob("*.logs.jsonl")
        path.write_bytes(path.read_bytes()[:-20] + b"\n")

    assert "Skipped 1 torn line" in "".join(command(*words)[1:])


def test_the_last_hour_opens_no_older_file_of_requests(command, folder, monkeypatch):
    for ago in (9 * DAY_S, DAY_S, 60):
        with Made(folder) as shop:
            shop.call(f"ago{ago}", ago=ago, logs=["looking"])
    opened, stock = set(), reading._open
    monkeypatch.setattr(reading, "_open", lambda path: opened.add(path) or stock(path))

    assert "ago60" in command("history", "--since", "1h")[1]
    assert len(opened) == 2
