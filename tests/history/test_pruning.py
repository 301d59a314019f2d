"""Files: closing, pruning, and a folder that changes under its writer."""

import os
import shutil
import time

from mcp_otel.history.files.layout import EXPIRED
from mcp_otel.history.files.pruning import prune
from mcp_otel.history.time_range import DAY_S
from tests.history.made import Made, kinds, report_of


def process(folder, tool, days_ago):
    with Made(folder) as made:
        made.call(tool, ago=days_ago * DAY_S)


def tools(folder):
    return {usage.tool for usage in report_of(folder, 99).tools}


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_what_is_past_thirty_days_goes(folder):
    process(folder, "old", 31)
    process(folder, "kept", 29)

    prune(folder, 10**9)

    assert tools(folder) == {"kept"}


def test_past_the_limit_the_oldest_goes_first(folder):
    for day in (1, 4, 2, 3):
        process(folder, f"day{day}", day)
    limit = size(folder) * 6 // 10

    prune(folder, limit)

    assert tools(folder) == {"day1", "day2"}
    assert size(folder) <= limit


def test_a_report_that_reaches_into_what_was_pruned_says_so(folder, command):
    for day in (4, 2):
        process(folder, f"day{day}", day)

    prune(folder, size(folder) * 6 // 10)

    assert "may be missing" in command("report", "--since", "5d")[1]
    assert "may be missing" in command("history", "--since", "5d")[2]
    assert "Lost telemetry" not in command("report", "--since", "3d")[1]


def test_only_our_own_files_are_deleted(folder, tmp_path):
    process(folder, "old", 40)
    ours = next(folder.iterdir())
    others = ["notes.jsonl.gz", f"{ours.name}.bak", ours.name.replace("-v1-", "-v2-")]
    for path in (*(folder / name for name in others), tmp_path / "target"):
        shutil.copy2(ours, path)
    others += [ours.name.replace("Z-", "Z-0")[:-1], ours.name.replace(".jsonl.gz", ".jsonl")]
    (folder / others[-2]).mkdir()
    (folder / others[-1]).symlink_to(tmp_path / "target")

    prune(folder, 1)

    assert sorted(path.name for path in folder.iterdir()) == sorted([*others, EXPIRED])


def test_a_file_in_use_stays_however_old_and_large(folder):
    with Made(folder) as made:
        made.call("live")
        for path in folder.iterdir():
            os.utime(path, (0, 0))

        prune(folder, 1)

        assert kinds(folder) == ["metrics.jsonl", "state", "traces.jsonl"]


def test_what_a_killed_process_left_is_compressed_and_keeps_its_date(folder):
    made = Made(folder)
    made.call("find")
    made.store.write_state({"pid": 1, "service": "shop", "in_flight": []})
    made.store.abandon()
    dates = sorted(path.stat().st_mtime_ns for path in folder.iterdir())

    prune(folder, 10**9)

    assert kinds(folder) == ["metrics.jsonl.gz", "state", "traces.jsonl.gz"]
    assert sorted(path.stat().st_mtime_ns for path in folder.iterdir()) == dates
    assert (tools(folder), report_of(folder).lost.killed_processes) == ({"find"}, 1)


def test_a_file_that_cannot_be_deleted_yet_is_passed_over(folder, monkeypatch):
    """As on Windows, while a report is reading it."""
    process(folder, "read", 41)
    held = set(folder.iterdir())
    process(folder, "old", 40)
    unlink = os.unlink

    def refusing(path):
        if path in held:
            raise PermissionError
        unlink(path)

    monkeypatch.setattr(os, "unlink", refusing)

    prune(folder, 10**9)

    assert set(folder.iterdir()) == {*held, folder / EXPIRED}


def test_files_are_closed_as_they_grow_and_nothing_is_lost(folder):
    with Made(folder, limit=1) as made:
        for _ in range(100):
            made.call("find")

        assert kinds(folder).count("traces.jsonl.gz") > 2
        assert report_of(folder).tools[0].calls == 100


def test_a_file_is_closed_after_a_day(folder, monkeypatch):
    with Made(folder) as made:
        made.call("find")
        tomorrow_s = time.time() + DAY_S + 1
        monkeypatch.setattr(time, "time", lambda: tomorrow_s)

        made.store.close_old_files()

        assert kinds(folder) == ["metrics.jsonl.gz", "state", "traces.jsonl.gz"]


def test_a_folder_that_was_deleted_comes_back(folder):
    with Made(folder) as made:
        made.call("before")
        shutil.rmtree(folder)
        made.call("after")

    assert tools(folder) == {"after"}
