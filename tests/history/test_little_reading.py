"""A question reads only what can answer it, and the answer is the same."""

import json
import subprocess
import sys

import pytest

from mcp_otel.core import names
from mcp_otel.history.files import reading, workers
from mcp_otel.history.time_range import DAY_S
from mcp_otel.history.views import candidates
from tests.history.made import Made

FILTERS = ["--failed", "--slower-than 1s", "--failed --slower-than 1s", "--tool T1", "--grep B"]
FILTERS += ["--server shop --failed", "--grep tool.name=t1", "--grep outcome=ok"]


@pytest.fixture
def with_workers(monkeypatch):
    """Make any history large enough for workers, and return those that are started."""

    def switch_on():
        started, stock = [], subprocess.Popen
        monkeypatch.setattr(workers, "MIN_BYTES", 0)
        monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
        monkeypatch.setattr(
            subprocess, "Popen", lambda *a, **k: started.append(stock(*a, **k)) or started[-1]
        )
        return started

    return switch_on


@pytest.mark.parametrize("options", [one.split() for one in FILTERS], ids=" ".join)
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
    assert requests and all(len(request["logs"]) >= 2 for request in requests)
    if options in (["--failed"], ["--slower-than", "1s"]):
        assert 8 < len(requests) < 20


@pytest.mark.parametrize("option", ["--slower-than=1s", '--grep=STRASSE "7', "--grep=gone=null"])
def test_a_record_outside_any_trace_is_found(command, folder, option):
    with Made(folder) as shop:
        shop.call("find")
        shop.log("info", 'to Straße "7"', fields={names.DURATION_MS: 1500.5, "gone": None})

    (found,) = command("history", "--format", "json", option)[1].splitlines()

    assert json.loads(found)["duration_ms"] == 1500.5


def damaged_days(folder):
    for day in range(4):
        with Made(folder) as shop:
            for ms in range(1, 9):
                shop.call("find", "failed" if ms % 2 else "ok", "no", ago=day * DAY_S + 99, ms=ms)
            (path,) = folder.glob("*.metrics.jsonl")
            path.write_bytes(path.read_bytes() + b"{torn\n")
    archive = min(folder.glob("*.logs.jsonl.gz"))
    archive.write_bytes(archive.read_bytes()[:-4])
    return "--since", "2001-01-01", "--until", "2100-01-01", "--format", "json"


@pytest.mark.parametrize("words", [["report"], ["history", "--failed"]], ids=" ".join)
def test_workers_give_the_same_answer_and_end(command, folder, monkeypatch, with_workers, words):
    options = damaged_days(folder)
    alone = command(*words, *options)
    started = with_workers()
    opened, stock = [], reading._open
    monkeypatch.setattr(reading, "_open", lambda path: opened.append(path.name) or stock(path))

    assert command(*words, *options) == alone
    assert started and all(process.returncode is not None for process in started)
    assert all("traces" in name and words == ["report"] for name in opened)


@pytest.mark.parametrize("cut_at", [0, 700, 3000, 12_000, None])
def test_what_a_worker_leaves_is_read_once(command, folder, monkeypatch, with_workers, cut_at):
    options = damaged_days(folder)
    alone = command("report", *options)
    program = folder.with_name("python")
    if cut_at is not None:  # Else it cannot even be started.
        program.write_text(f'#!/bin/sh\n"{sys.executable}" "$@" | head -c {cut_at}\n')
        program.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(program))
    with_workers()

    assert command("report", *options) == alone
    assert json.loads(alone[1])["lost"]["skipped"]["torn_lines"] == 4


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
