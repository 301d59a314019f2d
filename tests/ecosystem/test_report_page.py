"""The report's page in a real browser. It needs `chromium` on the PATH."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from mcp_otel.history.report import health, page
from mcp_otel.history.report.contents import Report
from tests.cli.commands import run
from tests.history import untidy
from tests.history.made import Made, opened
from tests.history.untidy import MARKUP
from tests.support.environments import python_with

pytestmark = pytest.mark.timeout(600)

SPREADS_S = (0, 49, 700, 44 * 3600, 29 * 86_400)
"""The times between the first call and the last, on pages whose axes are looked at."""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    assert shutil.which("chromium"), "install Chromium, such as Debian's package `chromium`"
    folder, pages = tmp_path_factory.mktemp("a history"), [tmp_path_factory.mktemp("p") / "a.html"]
    untidy.write_untidy_day(folder)
    assert run("report", "--dir", folder, "--output", pages[0]).returncode == 0
    for spread_s in SPREADS_S:
        with Made(other := tmp_path_factory.mktemp("history")) as made:
            if spread_s:
                made.call("slow", ago=60 + spread_s, ms=spread_s * 10)
            made.call("quick", ms=0.02)
        pages.append(pages[0].with_name(f"{spread_s}.html"))
        pages[-1].write_text(page.render(Report(opened(other, days=30))), encoding="utf-8")
    driver = [python_with("playwright", ours=False), Path(__file__).with_name("report_browser.py")]
    done = subprocess.run([*driver, "use", *pages], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"pages": pages, "report": Report(opened(folder))}


def test_it_fetches_nothing_and_has_no_errors(seen):
    fetched = {url.partition("?")[0] for url in seen["requests"]}

    assert (fetched, seen["errors"]) == ({path.as_uri() for path in seen["pages"]}, [])
    assert "://" not in seen["pages"][0].read_text(encoding="utf-8")


def test_markup_is_text_everywhere(seen):
    assert seen["injected"] == [None, 0]
    assert untidy.MARKUP_TOOL in seen["chart"]
    for place in ("reason", "line", "span", "frame"):
        assert f"{place} {MARKUP}" in seen["markup"]


def test_it_opens_with_the_health_lines_of_the_text_report(seen):
    lines = health.lines(seen["report"].servers.findings, 2000)
    heads = [line.partition(': "')[0] for line in lines if not line.startswith((" ", "working"))]

    assert len(heads) == 10
    assert [line.startswith(head) for head in heads for line in seen["health"]].count(True) == 10


@pytest.mark.parametrize(
    ("line", "evidence"),
    [
        ("broken:", "reading\nno licence"),
        ("unlock crashed 9", "api_token"),
        ("crasher:", "only_once"),
        ("search was rejected", "Field required"),
    ],
)
def test_a_health_line_leads_to_its_evidence(seen, line, evidence):
    assert evidence in seen["evidence"][line]


def test_every_section_is_there_and_has_a_link(seen):
    report = seen["report"]
    titles = [section.title for section in report.sections if report.table(section).rows]

    assert seen["sections"][: len(titles)] == titles
    assert (seen["menu"], seen["dead_links"]) == (seen["sections"], [])


def test_a_long_trace_folds_its_repeats_and_keeps_the_slow_and_the_failed_step(seen):
    lines = [" ".join(line.split()) for line in seen["long"]]

    assert "SELECT page 100 24.03 s" in lines
    assert "SELECT page 1 and the like 199 steps, added up 5.97 s" in lines
    assert "ERROR row 7 is bad at 10.00 s" in lines


def test_causes_that_differ_in_a_key_have_their_own_counts(seen):
    text = " ".join(seen["by_search"]["text"].split())

    assert "9 crashed vault unlock KeyError: 'api_token'" in text
    assert "1 crashed vault unlock KeyError: 'region'" in text


def test_a_tool_that_was_killed_in_its_only_call_is_unfinished_and_not_uncalled(seen):
    assert "was killed" in seen["evidence"]["crasher:"]
    assert "crasher" not in [one.server for one in seen["report"].as_dict()["never_called"]]


def test_long_names_push_no_column_out_of_view(seen):
    assert {view: look["overflow"] for view, look in seen["looks"][0].items()} == dict.fromkeys(
        ("desktop", "laptop", "dark", "phone", "print"), 0
    )


def test_names_that_differ_at_their_ends_have_different_labels(seen):
    assert set(untidy.LONG_TOOLS) <= set(seen["chart"])


def test_the_twentieth_cause_leads_to_one_of_its_requests(seen):
    assert f"before {untidy.CAUSES[19]}" in seen["twentieth"]


def test_the_command_beside_a_request_prints_it(seen):
    command = shlex.split(re.search(r"mcp-otel (history --trace .*)", seen["twentieth"])[1])

    assert f"before {untidy.CAUSES[19]}" in run(*command).stdout


def test_a_long_traceback_keeps_its_root_cause(seen):
    assert "OSError: the disk is full" in seen["chained"]
    assert " lines]" in seen["chained"]


def test_going_back_returns_the_focus_to_the_link(seen):
    assert seen["focus_came_back"]


def test_right_to_left_names_keep_their_places(seen):
    (server, tool, verb), (server_cell, tool_cell, outcome_cell) = seen["places"]

    assert server < tool < verb
    assert outcome_cell < server_cell < tool_cell


def test_the_labels_of_an_axis_never_overlap(seen):
    for look in (look for views in seen["looks"] for look in views.values()):
        assert min(look["time_gaps"]) >= 4
        assert min(look["latency_gaps"]) >= 4


def test_one_call_is_singular(seen):
    assert seen["looks"][1]["desktop"]["figure"] == ["tool call", "1"]


def test_the_keyboard_sorts_by_calls_and_by_total_errors_both_ways(seen):
    for down, up in seen["sorted"].values():
        assert (down, up) == (sorted(up, reverse=True), sorted(down))
    assert seen["sorted"]["Errors"][0][:5] == [30, 26, 19, 10, 2]


def test_a_bar_is_as_long_as_its_span(seen):
    whole, quarter = seen["bars"]

    assert quarter == pytest.approx(whole / 4, abs=1)


def test_a_conversation_is_one_timeline_across_its_servers(seen):
    calls = [" ".join(line.split()[:3]) for line in seen["conversation"]]
    first, second, third = seen["conversation_marks"]

    assert calls == ["flights · find_flight", "hotels · find_hotel", "flights · book"]
    assert first < second < third
    assert "sold out" in seen["conversation"][2]


def test_the_server_filter_narrows_the_whole_page(seen):
    found = seen["by_server"]

    assert (found["address"], found["figures"][:3]) == ("?server=vault", ["12", "11", "0"])
    assert sorted(found["tools"]) == sorted(found["chart"]) == ["chained", "long", "unlock"]
    assert int(found["tallest"][0]) <= 12
    assert not re.search("shop|docs|flights|many-causes|broken", found["text"])


def test_a_search_for_a_cause_finds_its_tool_and_is_kept_in_the_address(seen):
    found = seen["by_search"]

    assert (found["tools"], found["chart"], found["figures"][0]) == (["unlock"], ["unlock"], "10")
    assert seen["reloaded"] == found
    assert seen["nothing"]["status"] == "Nothing matches “no such thing”."


def test_without_scripts_all_is_there_and_links_open_requests(seen):
    text = seen["without_scripts"]["text"]

    assert all(cause in text for cause in untidy.CAUSES)
    assert f"before {untidy.CAUSES[19]}" in text
    assert seen["without_scripts"]["controls"] == []


def test_it_follows_dark_mode_in_the_charts_too(seen):
    light, dark = seen["looks"][0]["desktop"], seen["looks"][0]["dark"]

    assert light["background"] != dark["background"]
    assert light["chart_text"] != dark["chart_text"]


def test_print_is_light_and_has_every_row_and_request(seen):
    screen, paper = seen["looks"][0]["desktop"], seen["looks"][0]["print"]

    assert paper["background"] == screen["background"]
    assert (screen["causes"], paper["causes"]) == (20, len(seen["report"].failures.findings))
    assert paper["requests"] >= paper["causes"]
