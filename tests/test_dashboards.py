"""The generated dashboards and alerts. tests/stack runs their queries."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.metrics import SERVER_METRICS

ROOT = Path(__file__).parents[1]
BOARDS = {
    path.stem: json.loads(path.read_text()) for path in (ROOT / "grafana/dashboards").glob("*.json")
}
every_board = pytest.mark.parametrize("board", BOARDS.values(), ids=list(BOARDS))


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def variables(board):
    return {variable["name"]: variable for variable in board["templating"]["list"]}


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_files_are_what_the_generator_writes():
    assert version("grafana-foundation-sdk").lstrip("v") == "0.0.21", (
        "pin grafana-foundation-sdk==0.0.21 in pyproject.toml: older releases sort above it"
    )
    from grafana.generator.files import generate

    generated = generate()

    stale = [name for name, text in generated.items() if (ROOT / name).read_text() != text]
    assert not stale, "run `python -m grafana.generator`"
    assert set(BOARDS) == {Path(name).stem for name in generated if name.endswith(".json")}


def test_every_metric_of_a_server_is_on_a_dashboard():
    text = json.dumps(BOARDS)
    assert [name for name in SERVER_METRICS if name.replace(".", "_") not in text] == []


@every_board
def test_every_panel_has_a_description_and_every_figure_a_unit_and_an_empty_state(board):
    for panel in panels(board):
        assert panel["description"], panel["title"]
        if panel["type"] in ("text", "logs"):
            continue
        config = panel["fieldConfig"]
        assert config["defaults"]["noValue"], panel["title"]
        if panel["type"] == "table":
            settings = [it["id"] for column in config["overrides"] for it in column["properties"]]
            assert settings.count("unit") == len(panel["targets"]), panel["title"]
        else:
            assert config["defaults"]["unit"], panel["title"]


@every_board
def test_panels_have_their_own_id_title_and_place(board):
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in board["panels"])
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) == 23
    for key in ("id", "title"):
        assert len({panel[key] for panel in panels(board)}) == len(panels(board))


@every_board
def test_a_variable_enters_a_query_only_as_an_escaped_pattern_in_a_raw_string(board):
    known = variables(board)
    queries = [it["query"] for it in known.values() if it["type"] == "query"] + [
        target.get("expr") or target["query"]
        for panel in panels(board)
        for target in panel.get("targets", ())
    ]
    for query in queries:
        for index, piece in enumerate(query.split("`")):
            for name, form in re.findall(r"\$\{?(?!__)(\w+)(:\w+)?", piece):
                fixed_choice = known[name]["type"] == "custom"
                assert fixed_choice or (index % 2, form) == (1, ":regex"), query
    for variable in known.values():
        if variable["type"] == "query":
            offered = re.compile(variable["regex"].strip("/"))
            assert offered.search('a.b "c" \\d')
            assert not offered.search("a`b")


@every_board
def test_links_lead_to_dashboards_and_variables_that_exist(board):
    by_uid = {other["uid"]: other for other in BOARDS.values()}
    for uid, arguments in re.findall(r'"/d/([\w-]+)\?([^"]*)"', json.dumps(board)):
        for name, value in re.findall(r"var-(\w+)=([^&]*)", arguments):
            assert name in variables(by_uid[uid])
            assert value.endswith(":percentencode}")
