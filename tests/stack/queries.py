"""The dashboards' queries, with variables filled in as Grafana fills them in."""

import json
import re
from pathlib import Path
from typing import NamedTuple

BOARDS = {
    path.stem: json.loads(path.read_text(encoding="utf-8-sig"))
    for path in sorted((Path(__file__).parents[2] / "grafana/dashboards").glob("*.json"))
}


class Query(NamedTuple):
    board: str
    panel: str
    column: str  # A table's heading, a graph's legend, or empty.
    source: str
    template: str
    over_time: bool
    labels: set  # Those that the table or the legend shows.

    def text(self, range_s=3600, **choices):
        return fill(self.template, self.board, range_s, **choices)

    def __str__(self):
        return "/".join(filter(None, (self.board, self.panel, self.column)))


def fill(template, board, range_s=3600, **choices):
    """A variable that is not among the choices has its default: for most, All."""
    variables = {it["name"]: it for it in BOARDS[board]["templating"]["list"]}
    built_in = {"__range": f"{range_s}s", "__range_s": str(range_s), "__rate_interval": "1m"}

    def value(match):
        name = match[1] or match[2]
        if name in built_in:
            return built_in[name]
        variable = variables[name]
        if name not in choices and variable.get("includeAll"):
            return variable["allValue"]
        if name in choices:
            chosen = choices[name]
        else:
            chosen = (
                variable["query"] if variable["type"] == "textbox" else variable["current"]["value"]
            )
        if not match[3]:
            return chosen
        texts = [chosen] if isinstance(chosen, str) else chosen
        escaped = [re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", text) for text in texts]
        return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"

    return re.sub(r"\$(\w+)|\$\{(\w+)(:regex)?\}", value, template)


def _queries():
    for name, board in BOARDS.items():
        for panel in board["panels"]:
            steps = [step for step in panel.get("transformations", ()) if step["id"] == "organize"]
            headings = steps[0]["options"]["renameByName"] if steps else {}
            for target in panel.get("targets", ()):
                heading = headings.get(f"Value #{target['refId']}") or headings.get("Value")
                yield Query(
                    name,
                    panel["title"],
                    heading or target.get("legendFormat", ""),
                    target["datasource"]["uid"],
                    target.get("expr") or target["query"],
                    target.get("range", False),
                    {field for field in headings if not field.startswith("Value")}
                    | set(re.findall(r"\{\{(\w+)", target.get("legendFormat", ""))),
                )


ALL = list(_queries())
PROMQL, LOGQL, TRACEQL = (
    [query for query in ALL if query.source == source] for source in ("prometheus", "loki", "tempo")
)
assert PROMQL and LOGQL and TRACEQL
assert len(PROMQL + LOGQL + TRACEQL) == len(ALL)


def find(name):
    """The query of `board/panel` or `board/panel/column`."""
    (query,) = (query for query in ALL if str(query) == name)
    return query
