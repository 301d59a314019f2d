"""The dashboards' queries, with variables filled in as Grafana fills them in."""

import json
import re
from typing import NamedTuple

from tests.stack.programs import ROOT, load

SCRAPE_S = 15
PANEL_WIDTH_PX = 700  # Grafana asks for a point for each pixel, unless the panel says otherwise.
# Grafana rounds a step to the first of these whose bound it is under, in seconds.
STEPS_S = {
    **{17.5: 15, 25: 20, 45: 30, 90: 60, 210: 120, 450: 300, 750: 600, 1050: 900, 1500: 1200},
    **{2700: 1800, 5400: 3600, 9000: 7200, 16200: 10800, 32400: 21600, 86400: 43200},
}


class Query(NamedTuple):
    board: str
    panel: str
    column: str  # A table's heading, a graph's legend, or empty.
    source: str
    template: str
    over_time: bool
    labels: set  # Those that the table or the legend shows.
    points: int
    variables: dict

    def step_s(self, range_s=3600):
        return next(step for bound, step in STEPS_S.items() if range_s / self.points < bound)

    def window(self, end, range_s=3600):
        """The start, end and step of a range query. Grafana rounds both ends down."""
        step = self.step_s(range_s)
        return {"start": (end - range_s) // step * step, "end": end // step * step, "step": step}

    def text(self, range_s=3600, **choices):
        return fill(self.template, self.variables, range_s, self.step_s(range_s), **choices)

    def __str__(self):
        return "/".join(filter(None, (self.board, self.panel, self.column)))


def fill(template, variables, range_s=3600, step_s=SCRAPE_S, **choices):
    """A variable that is not among the choices has its default: for most, All."""
    built_in = {
        "__range": f"{range_s}s",
        "__range_s": str(range_s),
        "__interval": f"{step_s}s",
        "__rate_interval": f"{max(step_s + SCRAPE_S, 4 * SCRAPE_S)}s",
    }

    def value(match):
        name = match[1] or match[2]
        if name in built_in:
            return built_in[name]
        variable = variables[name]
        if name in choices:
            chosen = choices[name]
        elif variable.get("includeAll"):
            return variable["allValue"]
        elif variable["type"] == "textbox":
            chosen = variable["query"]
        else:
            chosen = variable["current"]["value"]
        if match[3] == "doublequote":
            return '"{}"'.format(chosen.replace('"', '\\"'))
        if not match[3]:
            return chosen
        texts = [chosen] if isinstance(chosen, str) else chosen
        escaped = [re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", text) for text in texts]
        return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"

    return re.sub(r"\$([a-z_]\w*)|\$\{(\w+)(?::(regex|doublequote))?\}", value, template)


def read_boards(root):
    paths = sorted((root / "grafana/dashboards").glob("*.json"))
    return {path.stem: json.loads(path.read_text(encoding="utf-8-sig")) for path in paths}


def variables_of(board):
    return {variable["name"]: variable for variable in board["templating"]["list"]}


def queries_of(boards):
    for name, board in boards.items():
        for panel in board["panels"]:
            steps = [step for step in panel.get("transformations", ()) if step["id"] == "organize"]
            renamed = steps[0]["options"]["renameByName"] if steps else {}
            headings = {field.removesuffix(" calculated"): to for field, to in renamed.items()}
            for target in panel.get("targets", ()):
                source = target["datasource"]["type"]
                heading = headings.get(f"Value #{target['refId']}") or headings.get("Value")
                shown = {field for field in headings if not field.startswith("Value")}
                yield Query(
                    name,
                    panel["title"],
                    heading or target.get("legendFormat", ""),
                    source,
                    target.get("expr") or target["query"],
                    target.get("range", False),
                    shown | set(re.findall(r"\{\{(\w+)", target.get("legendFormat", ""))),
                    panel.get("maxDataPoints", PANEL_WIDTH_PX),
                    variables_of(board),
                )


def deploys_of(board):
    """The query of the marks, which is the same on every page."""
    (marks,) = board["annotations"]["list"]
    tags = set(marks["tagKeys"].split(","))
    query = ("prometheus", marks["expr"], True, tags, PANEL_WIDTH_PX, variables_of(board))
    return Query("overview", marks["name"], "", *query)


BOARDS = read_boards(ROOT)
ALL = [*queries_of(BOARDS), deploys_of(BOARDS["overview"])]
PROMQL, LOGQL, TRACEQL = (
    [query for query in ALL if query.source == source] for source in ("prometheus", "loki", "tempo")
)
assert PROMQL and LOGQL and TRACEQL
assert len(PROMQL + LOGQL + TRACEQL) == len(ALL)
ALERTS = {
    rule["alert"]: rule
    for group in load("collector/alerts.yaml")["groups"]
    for rule in group["rules"]
}


def find(name):
    """The query of `board/panel` or `board/panel/column`."""
    (query,) = (query for query in ALL if str(query) == name)
    return query
