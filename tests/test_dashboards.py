"""The generated dashboards and alerts. tests/stack runs their queries."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.metrics import METRICS

ROOT = Path(__file__).parents[1]
BOARDS = {
    path.stem: json.loads(path.read_text()) for path in (ROOT / "grafana/dashboards").glob("*.json")
}
every_board = pytest.mark.parametrize("board", BOARDS.values(), ids=list(BOARDS))


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def variables(board):
    return {variable["name"]: variable for variable in board["templating"]["list"]}


def panel_of(board, title):
    (panel,) = (panel for panel in BOARDS[board]["panels"] if panel["title"] == title)
    return panel


def overrides(panel):
    """Each column's or line's settings, by its name."""
    return {
        entry["matcher"]["options"]: {one["id"]: one["value"] for one in entry["properties"]}
        for entry in panel["fieldConfig"]["overrides"]
    }


def targets(board, kind):
    found = (target for panel in panels(board) for target in panel.get("targets", ()))
    return [target for target in found if target["datasource"]["type"] == kind]


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_files_are_what_the_generator_writes():
    assert version("grafana-foundation-sdk").lstrip("v") == "0.0.21", (
        "pin grafana-foundation-sdk==0.0.21 in pyproject.toml: older releases sort above it"
    )
    from grafana.generator.files import generate, unknown_digests

    generated = generate()

    stale = [name for name, text in generated.items() if (ROOT / name).read_text() != text]
    assert not stale + unknown_digests(), "run `python -m grafana.generator`"
    assert set(BOARDS) == {Path(name).stem for name in generated if name.endswith(".json")}


def test_every_metric_is_on_a_dashboard():
    text = json.dumps(BOARDS)
    assert [metric.name for metric in METRICS if metric.name.replace(".", "_") not in text] == []


@every_board
def test_every_panel_has_a_description_and_every_figure_a_unit_and_an_empty_state(board):
    for panel in panels(board):
        assert panel["description"], panel["title"]
        if panel["type"] in ("text", "logs"):
            continue
        config = panel["fieldConfig"]
        assert config["defaults"]["noValue"], panel["title"]
        if panel["type"] == "table":
            units = [column for column in overrides(panel).values() if "unit" in column]
            assert len(units) >= len(panel["targets"]), panel["title"]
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
def test_a_variable_enters_a_query_only_quoted_or_as_an_escaped_pattern_in_a_raw_string(board):
    known = variables(board)
    queries = [one["query"] for one in known.values() if one["type"] == "query"] + [
        target.get("expr") or target["query"]
        for panel in panels(board)
        for target in panel.get("targets", ())
    ]
    queries += [mark["expr"] for mark in board["annotations"]["list"]]
    for query in queries:
        for index, piece in enumerate(query.split("`")):
            for name, form in re.findall(r"\$\{?(?!__)(\w+)(:\w+)?", piece):
                fixed_choice = known[name]["type"] == "custom"
                is_escaped = (index % 2, form) == (1, ":regex") or form == ":doublequote"
                assert fixed_choice or is_escaped, query
    for variable in known.values():
        if variable["type"] == "query":
            offered = re.compile(variable["regex"].strip("/"))
            assert offered.search('a.b "c" \\d')
            assert not offered.search("a`b")


@every_board
def test_a_rows_link_keeps_the_time_and_every_variable_that_it_does_not_set(board):
    by_uid = {other["uid"]: other for other in BOARDS.values()}
    for uid, arguments in re.findall(r'"/d/([\w-]+)\?([^"]*)"', json.dumps(board)):
        given = dict(re.findall(r"var-(\w+)=([^&]*)", arguments))
        kept = re.findall(r"\$\{(\w+):queryparam\}", arguments)
        assert sorted([*given, *kept]) == sorted(variables(by_uid[uid]))
        from_cells = set(given.values()) - {"All", "", "mcp_otel.caller"}
        assert all(value.endswith(":percentencode}") for value in from_cells)
        assert "${__url_time_range}" in arguments


@every_board
def test_every_page_links_to_the_others_in_plain_sight_and_keeps_the_selection(board):
    (link,) = board["links"]
    assert (link["type"], link["keepTime"], link["includeVars"]) == ("dashboards", True, True)
    assert "placement" not in link
    assert all(other["tags"] == link["tags"] for other in BOARDS.values())
    assert variables(board).keys() == variables(BOARDS["overview"]).keys()


@every_board
def test_every_data_source_is_a_variable(board):
    sources = map(
        json.loads, re.findall(r'"datasource": (\{[^{]*\{\w*\}"\}|\{[^}]*\})', json.dumps(board))
    )
    for kind, uid in {(source["type"], source["uid"]) for source in sources}:
        variable = variables(board)[kind]
        assert (uid, variable["type"], variable["query"]) == (f"${{{kind}}}", "datasource", kind)


@every_board
def test_every_column_is_on_screen_in_a_window_of_1440_px(board):
    for table in (panel for panel in panels(board) if panel["type"] == "table"):
        shown = [column for column in overrides(table).values() if "custom.hidden" not in column]
        least = [column["custom.minWidth"] for column in shown if "custom.width" not in column]
        # Those without a width get equal shares, so each takes as much as the widest needs.
        needed_px = sum(column.get("custom.width", 0) for column in shown) + len(least) * max(least)
        # Less the page's margins, the gap between panels, and a scroll bar.
        assert needed_px <= (1440 - 24) * table["gridPos"]["w"] / 24 - 8 - 15, table["title"]


def test_the_overview_opens_on_alerts_and_the_worst_tools_which_link_to_the_cause():
    alerts, tools = panel_of("overview", "Alerts"), panel_of("overview", "Tools")

    assert alerts["gridPos"]["y"] == 0
    assert tools["gridPos"]["y"] == alerts["gridPos"]["h"]
    assert tools["options"]["sortBy"][0] == {"displayName": "Errors", "desc": True}
    for table in (alerts, tools):
        assert overrides(table)["Tool"]["links"][0]["url"].startswith("/d/mcp-otel-tool?")
    assert variables(BOARDS["tool"])["tool"]["current"]["value"] == ["$__all"]


def test_a_slow_caller_is_two_clicks_from_the_overview_and_no_metric_names_a_caller():
    callers = panel_of("tool", "Slow callers")
    (only,) = overrides(callers)["Caller"]["links"]

    assert callers["gridPos"]["y"] + callers["gridPos"]["h"] <= 16  # It needs no scrolling.
    assert "var-value=${__data.fields.Caller:percentencode}" in only["url"]
    assert "var-field=mcp_otel.caller" in only["url"]
    assert "caller" not in json.dumps([targets(board, "prometheus") for board in BOARDS.values()])


def test_a_conversation_opens_on_every_server_and_in_order():
    calls = panel_of("agents", "Calls by conversation")
    (whole,) = overrides(calls)["Conversation"]["links"]

    assert all(f"var-{name}=All" in whole["url"] for name in ("server", "tool", "version"))
    assert calls["options"]["sortBy"][-1] == {"displayName": "Start time", "desc": False}
    assert panel_of("agents", "Logs of the conversation")["options"]["sortOrder"] == "Ascending"


@every_board
def test_deploys_are_marked_with_no_name_where_grafana_reads_html(board):
    (marks,) = board["annotations"]["list"]

    assert marks["enable"]
    assert "service_version" in marks["tagKeys"].split(",")
    assert "{{" not in marks["titleFormat"] + marks.get("textFormat", "")


@pytest.mark.parametrize(
    ("title", "line"),
    [
        ("Log records", "error"),
        ("Requests by outcome", "crashed"),
        ("Requests by outcome", "error"),
    ],
)
def test_trouble_is_drawn_red(title, line):
    colours = [
        settings["color"]["fixedColor"]
        for pattern, settings in overrides(panel_of("overview", title)).items()
        if re.search(pattern.strip("/"), line)
    ]
    assert colours in (["red"], ["dark-red"])


def test_only_a_week_of_requests_without_a_use_is_green():
    """A cell is the greater of the uses and minus the days. tests/stack checks those two."""
    table = panel_of("migration", "Can I delete this yet?")
    _, _, *formulas, _ = (step["options"] for step in table["transformations"])
    verdict = overrides(table)["Sampling"]

    def colour(value):
        for mapping in (entry["options"] for entry in verdict["mappings"]):
            if "to" in mapping and (mapping["from"] or -1000) <= value <= mapping["to"]:
                return mapping["result"]["color"]
        return verdict["color"]["fixedColor"]

    assert [formula["reduce"] for formula in formulas] == [
        {"reducer": "max", "include": ["Value #A", f"Value #{target['refId']}"]}
        for target in table["targets"][1:]
    ]
    assert list(map(colour, (-30, -7, -6, 0, 1))) == ["green", "green", "orange", "orange", "red"]
    assert [name for name, board in BOARDS.items() if '"green"' in json.dumps(board)] == [
        "migration"
    ]


@every_board
def test_log_lines_are_formatted_and_traces_are_the_newest(board):
    for panel in (panel for panel in panels(board) if panel["type"] == "logs"):
        assert "| line_format" in panel["targets"][0]["expr"]
    assert all("most_recent=true" in target["query"] for target in targets(board, "tempo"))


def test_what_was_released_keeps_its_name():
    rules = (ROOT / "collector/alerts.yaml").read_text()
    uids = {board["uid"].removeprefix("mcp-otel-") for board in BOARDS.values()}

    assert uids >= {"overview", "tool", "llm", "migration"}
    assert set(re.findall(r"alert: Mcp(\w+)", rules)) >= {
        *("HighErrorRatio", "SlowTool", "LlmCostSpike"),
        *("FlaggedPrompt", "TelemetryDropped", "CollectorDown"),
    }


@pytest.mark.parametrize("name", BOARDS)
def test_a_dashboard_fits_the_annotation_in_which_kubectl_apply_keeps_its_config_map(name):
    quoted = json.dumps((ROOT / f"grafana/dashboards/{name}.json").read_text())
    longer_in_go = 5 * len(re.findall("[<>&]", quoted))
    assert len(quoted) + longer_in_go < 255 * 1024
