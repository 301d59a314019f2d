"""The report's text, JSON and page on long names, long traces and many causes."""

import random
import re

import pytest

from mcp_otel.core import names
from mcp_otel.history.report import page
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.page import folding, stored_steps
from mcp_otel.history.report.page.folding import Step
from mcp_otel.history.views import formatting
from tests.history import untidy
from tests.history.made import Made, opened, report_of


def test_long_names_are_whole_and_push_no_figure_out_of_view(folder, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    with Made(folder, untidy.LONG_SERVER) as made:
        for tool in (*untidy.LONG_TOOLS, "short"):
            made.call(tool, ms=7)

    out = command("report")[1]

    figures = [line for line in out.splitlines() if "7.0 ms" in line]
    assert (len(figures), len({len(line) for line in figures})) == (3, 1)
    assert len(figures[0]) <= 100
    assert all(name in out for name in (untidy.LONG_SERVER, *untidy.LONG_TOOLS))


@pytest.mark.parametrize("name", ["report", "history"])
def test_right_to_left_names_are_ended_before_their_neighbours(folder, command, name):
    with Made(folder, untidy.HEBREW_SERVER) as made:
        made.call(untidy.HEBREW_TOOL)

    out = command(name)[1]

    assert f"{untidy.HEBREW_TOOL}\u200e" in out
    assert not re.search("[א-ת]  +[א-ת0-9]", out)


def test_a_command_in_a_note_reads_the_same_folder(folder, command):
    with Made(folder) as made:
        made.call("find", fields={names.CONVERSATION: "c1"})
        made.call("find", fields={names.CONVERSATION: "c2"})

    out = command("report", "--dir", str(folder))[1]

    assert re.search(rf"history --conversation ID --dir \S*{folder.name}", out)


def test_the_slowest_call_has_the_time_of_all_its_rounds(folder):
    last = {names.ROUND: 2, names.RESULT_TYPE: "complete", names.DURATION_MS: 3000.0}
    with Made(folder) as made:
        made.call("ask", ms=2000, fields={names.ROUND: 1, names.RESULT_TYPE: "input_required"})
        made.call("ask", ms=1000, fields=last)

    [call] = report_of(folder).slowest_calls

    assert (call.duration_ms, call.rounds) == (3000, 2)


FRAMES = "\n".join(f"    at step{n} (app.js:{n})" for n in range(60))


@pytest.mark.parametrize(
    "text",
    [
        untidy.chained_traceback() + "\nRuntimeError: cannot load",
        f"Error: cannot load\n{FRAMES}\n  [cause]: Error: the disk is full\n{FRAMES}",
        f"a.Failure: cannot load\n{FRAMES}\n"
        + f"Caused by: a.Wrapper\n{FRAMES}\n" * 9
        + f"Caused by: a.Io: the disk is full\n{FRAMES}",
    ],
    ids=["python", "node", "java"],
)
def test_a_cut_traceback_keeps_the_error_and_its_root_cause(text):
    lines = formatting.traceback({"exception.stacktrace": text})

    assert len(lines) < 20
    for shown in (lines, formatting.short_traceback(lines, 4)):
        assert any(line.endswith(": the disk is full") for line in shown)
        assert any(line.endswith(": cannot load") for line in shown)


@pytest.mark.parametrize("seed", range(20))
def test_folding_is_bounded_loses_no_step_and_keeps_the_failed_and_the_slow_one(seed):
    chance = random.Random(seed)
    steps = [Step("request", 0, 10**6)]
    words, depth = chance.choice([1, 4]), chance.choice([1, 5, 1000])
    for start in range(1000):
        text = "".join(chance.choices("ghijklmn", k=words))
        steps.append(Step(text, start, start + 10, parent=chance.choice(steps[:depth])))
    slow, failed = chance.sample(steps[1:], 2)
    slow.end_ns, failed.tone = 900_000, names.CRASHED

    rows = [row for _, row in folding.fold(steps, 40)]

    assert len(rows) <= 2 * 40
    assert sum(map(len, rows)) == len(steps)
    assert [slow] in rows
    assert [failed] in rows


def test_a_trace_too_long_to_read_still_has_its_request_and_its_slow_step(folder, monkeypatch):
    monkeypatch.setattr(stored_steps, "MAX_STEPS", 50)
    with Made(folder) as made:
        made.call("long", ms=30_000, inner=untidy.long_trace())

    html = page.render(Report(opened(folder)))

    assert "<strong>SELECT page 100</strong>" in html
    assert "<strong>tools/call long</strong>" in html
    assert "too many to read: 149" in html


def test_a_page_that_is_too_large_shows_less_of_each_request(folder, monkeypatch):
    monkeypatch.setattr(page, "MAX_BYTES", 150_000)
    with Made(folder) as made:
        for cause in untidy.CAUSES:
            made.call("noisy", "crashed", cause, logs=[letter * 1500 for letter in "ghijklmnop"])

    html = page.render(Report(opened(folder)))

    assert len(html.encode()) <= 150_000
    assert html.count('href="#request-') == len(untidy.CAUSES)
