"""The report's page in a real browser. It needs `chromium` on the PATH."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.commands import run
from tests.history.day import write_day
from tests.history.made import Made
from tests.support.environments import python_with

pytestmark = pytest.mark.timeout(600)

MARKUP = '"><img src=x onerror=injected=1></script><b>{{7*7}}$x^$'
TOOL = "<b>$\\x{$注文</svg>"


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    assert shutil.which("chromium"), "install Chromium, such as Debian's package `chromium`"
    folder, page = tmp_path_factory.mktemp("history"), tmp_path_factory.mktemp("page") / "day.html"
    write_day(folder)
    with Made(folder, MARKUP) as made:
        made.call(
            TOOL,
            "crashed",
            f"reason {MARKUP}",
            ms=60_000,
            logs=[f"line {MARKUP}", "w" * 3000],
            inner=[(f"span {MARKUP}", 0.5, 0.75)],
            traceback=f"frame {MARKUP}",
            fields={MARKUP: MARKUP},
        )
    (folder / "<img src=x onerror=injected=1>").touch()
    assert run("report", "--dir", folder, "--output", page).returncode == 0
    driver = [python_with("playwright", ours=False), Path(__file__).with_name("report_browser.py")]
    done = subprocess.run([*driver, page], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"page": page}


def test_it_fetches_nothing_and_has_no_errors(seen):
    assert (seen["requests"], seen["errors"]) == ([seen["page"].as_uri()], [])
    assert "://" not in seen["page"].read_text()


def test_markup_is_text_everywhere(seen):
    assert seen["injected"] == [None, 0]
    assert TOOL in seen["chart_text"]
    for place in ("reason", "line", "span", "frame"):
        assert f"{place} {MARKUP}" in seen["text"]


def test_the_keyboard_sorts_a_table_by_number_both_ways(seen):
    down, up = seen["calls"]

    assert len(down) == 7
    assert (down, up) == (sorted(up, reverse=True), sorted(down))
    assert seen["sorted"] == "ascending"


def test_the_keyboard_opens_the_slowest_calls_waterfall_with_its_log_lines(seen):
    whole, quarter = seen["bars"]

    assert f"line {MARKUP}" in seen["waterfall"]
    assert quarter == pytest.approx(whole / 4, abs=1)


def test_it_follows_light_and_dark_in_the_charts_too(seen):
    light, dark = seen["looks"]["desktop light"], seen["looks"]["desktop dark"]

    assert light["background"] != dark["background"]
    assert light["chart_text"] != dark["chart_text"]


def test_nothing_runs_off_a_phones_screen_or_is_too_small_for_it(seen):
    for look in seen["looks"].values():
        assert (look["overflow"], look["charts"]) == (0, 2)
        assert look["smallest_chart_text"] >= 11
