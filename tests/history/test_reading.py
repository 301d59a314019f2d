"""Times, damage, and what an earlier release stored."""

import gzip
import json
import os
import pty
import shutil
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

from mcp_otel.cli import terminal
from mcp_otel.history.files import reading
from mcp_otel.history.files.layout import folder_of
from mcp_otel.history.time_range import DAY_S, parse_time
from tests.history.made import Made, report_of

SAMPLE = Path(__file__).with_name("v1")


@pytest.mark.parametrize(
    "text, local",
    [
        ("24h", "2026-03-28 11:00"),  # The clocks went forward in the night.
        (" 7D ", "2026-03-22 11:00"),
        ("90 min", "2026-03-29 10:30"),
        ("1.5 hours ago", "2026-03-29 10:30"),
        ("Yesterday", "2026-03-28 00:00"),
        ("today", "2026-03-29 00:00"),
        ("2026-01-05", "2026-01-05 00:00"),
        ("2026-01-05 18:30", "2026-01-05 18:30"),
        ("2026-01-05t18:30z", "2026-01-05 19:30"),
    ],
)
def test_times_are_local(zone, text, local):
    zone("CET-1CEST,M3.5.0,M10.5.0/3")
    now_s = datetime(2026, 3, 29, 12).timestamp()

    assert f"{datetime.fromtimestamp(parse_time(text, now_s)):%Y-%m-%d %H:%M}" == local


def test_the_folder_is_the_users_state_folder_or_the_one_named(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)

    assert folder_of("~/kept") == tmp_path / "kept"
    assert folder_of(True).is_relative_to(tmp_path)
    assert folder_of(True).parts[-2:] == ("mcp-otel", "history")


def rewritten(folder, change):
    """Three failing calls, in plain files that `change` has had its way with."""
    with Made(folder) as made:
        for _ in range(3):
            made.call("find", "failed", "no")
    for path in list(folder.iterdir()):
        path.with_suffix("").write_bytes(change(gzip.decompress(path.read_bytes())))
        path.unlink()


BAD_LINES = [b'{"resourceSp', b"\xff\x00", b"[]", b"7", b"{}", b"[" * 5000]
BAD_LINES += [b'{"resourceSpans":[7],"resourceLogs":[7],"resourceMetrics":[7]}']


@pytest.mark.parametrize("line", BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_torn_line_is_counted_and_hides_nothing(folder, command, line):
    rewritten(folder, lambda text: text.replace(b"\n", b"\n" + line + b"\n", 1) + line)

    report = report_of(folder)
    _, out, err = command("history", "--format", "json")

    assert (report.tools[0].calls, report.failures[0].count) == (3, 3)
    assert report.lost.skipped.torn_lines == 6
    assert (len(out.splitlines()), err) == (3, "mcp-otel history: Skipped 4 torn lines.\n")


def test_a_line_past_the_limit_is_skipped_without_being_held(folder, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINE_BYTES", 10_000)
    rewritten(folder, lambda text: b"x" * 10**6 + b"\n" + text)

    report = report_of(folder)

    assert (report.tools[0].calls, report.lost.skipped.torn_lines) == (3, 3)


def test_files_that_an_editor_saved_read_the_same(folder):
    rewritten(folder, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"))

    report = report_of(folder)

    assert (report.tools[0].calls, report.lost.skipped.torn_lines) == (3, 0)


def test_a_cut_archive_gives_what_it_still_has(folder):
    with Made(folder) as made:
        for _ in range(200):
            made.call("find", "failed", "no", closing=False)
    (spans,) = folder.glob("*.traces.*")
    spans.write_bytes(spans.read_bytes()[: spans.stat().st_size // 2])

    report = report_of(folder)

    assert report.tools[0].calls == 200
    assert 50 < report.failures[0].count < 200
    assert report.lost.skipped.damaged_files == [spans.name]


def test_foreign_and_newer_files_are_counted_and_not_read(folder, command):
    with Made(folder) as made:
        made.call("find")
    (metrics,) = folder.glob("*.metrics.*")
    shutil.copy(metrics, folder / metrics.name.replace("-v1-", "-v2-"))
    shutil.copy(metrics, folder / "copy.jsonl.gz")
    (folder / metrics.name.replace("-2.", "-9.")).symlink_to(metrics)

    out = command("report")[1]

    assert "1 tool call," in out
    assert "Skipped 1 file in a newer format" in out
    assert "Skipped 2 files that mcp-otel did not write" in out


def test_a_file_that_is_being_compressed_counts_once(folder):
    with Made(folder) as made:
        made.call("find")
    for path in list(folder.iterdir()):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        shutil.copy(path, path.with_suffix(".77.tmp"))

    report = report_of(folder)

    assert (report.tools[0].calls, report.lost.skipped.foreign_files) == (1, [])


def test_a_narrow_window_opens_no_file_outside_it(folder, command):
    with Made(folder) as old:
        old.call("old", ago=3 * DAY_S)
    for path in folder.iterdir():
        status = path.stat()
        path.write_bytes(b"not gzip, as anyone who opens it will see")
        os.utime(path, (status.st_atime, status.st_mtime))
    with Made(folder) as new:
        new.call("new")

    assert "Could not read" not in command("report", "--since", "1h")[1]
    assert "Could not read" not in command("report", "--until", "4d")[1]
    assert "Could not read all of 2 files" in command("report", "--since", "4d")[1]


def test_the_sample_of_version_1_still_opens(folder, command):
    shutil.copytree(SAMPLE, folder)
    for path in folder.iterdir():
        os.utime(path, (2**31, 2**31))  # Git does not keep these times.
    window = ("--since", "2026-12-01", "--until", "2040-01-01")

    report = json.loads(command("report", "--format", "json", *window)[1])
    requests = command("history", "--failed", *window)[1]

    counts = {tool["tool"]: (tool["calls"], tool["outcomes"]["ok"]) for tool in report["tools"]}
    assert counts == {"crash": (1, 0), "find": (3, 3), "hang": (1, 0)}
    assert [cause["reason"] for cause in report["failures"]] == ["LookupError: no such order"]
    assert [(call["tool"], call["ending"]) for call in report["unfinished"]] == [("hang", "killed")]
    assert not any(report["lost"]["skipped"].values())
    assert "> LookupError: no such order" in requests


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_progress_on_a_terminal_only(monkeypatch, is_terminal):
    reader, writer = pty.openpty() if is_terminal else os.pipe()
    with os.fdopen(writer, "w") as stderr, os.fdopen(reader, "rb", 0) as screen:
        monkeypatch.setattr(sys, "stderr", stderr)
        with terminal.progress("reading") as show:
            show(1, 4)
            later_s = time.monotonic() + 1
            monkeypatch.setattr(terminal.time, "monotonic", lambda: later_s)
            show(2, 4)
        print("end", file=stderr, flush=True)
        shown = screen.readline().rstrip()

    assert shown == (b"\rreading:  50%\r" + b" " * 13 + b"\rend" if is_terminal else b"end")
