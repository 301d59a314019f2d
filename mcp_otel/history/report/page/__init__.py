"""Render the report as one self-contained HTML file, which fetches nothing."""

import base64
import hashlib
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.page import charts, health_lines, waterfalls
from mcp_otel.history.report.page.tables import tables
from mcp_otel.history.report.page.waterfalls import Detail
from mcp_otel.history.report.points import TOOL_CALL
from mcp_otel.history.report.sections.usage import WORST_FIRST
from mcp_otel.history.views import notices

MAX_BYTES = 4_800_000
_DETAILS = (Detail(100, 2100, 40), Detail(30, 400, 20), Detail(12, 160, 8), Detail(4, 80, 4))
"""The waterfalls have the first of these with which the page is small enough."""
_FIRST_SCRIPT = """
document.documentElement.className = "loading";
addEventListener("load", () => document.documentElement.classList.remove("loading"));
"""
"""This hides the long lists until the main script has cut them, so they are not laid out whole."""


class _Figure(NamedTuple):
    """A headline figure. The filters recount it by `outcome`, and hide it if that is None."""

    label: str
    value: Cell
    outcome: str | None = None


def render(report: Report) -> str:
    """Return the page."""
    source, style, script = (
        (files(__name__) / f"page.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    shown, timeline = tables(report), report.totals.timeline
    requests = waterfalls.of_requests(report, shown)
    conversations = waterfalls.of_conversations(report, shown)
    servers = {cells.name(health.server).text for health in report.servers.findings}
    servers |= {name for table in shown.values() for row in table.rows for name in row.servers}
    timed = [usage for usage in report.tools.findings if usage.p95_ms is not None]
    parts = {
        "style": style,
        "scripts": (_FIRST_SCRIPT, script),
        "script_digests": [_digest(text) for text in (_FIRST_SCRIPT, script)],
        "scope": report.scope,
        "notes": [*report.unrecorded, *report.notes, *notices.skipped(report.history.skipped)],
        "servers": {name: number for number, name in enumerate(sorted(servers, key=str.casefold))},
        "health": health_lines.of_servers(report, shown),
        "figures": [] if report.notes else _figures(report),
        "outcomes": charts.OUTCOMES,
        "calls": charts.calls(timeline) if timeline.counts else None,
        "latency": charts.latency(timed) if timed else None,
        "unfinished": [
            (cells.name(one.server).text, cells.target(one.method, one.tool).text, one.unfinished)
            for one in report.totals.usages
            if one.unfinished and one.method == TOOL_CALL
        ],
        "tables": shown.values(),
        "requests": requests,
        "conversations": conversations,
        "links": {row: one.id for one in (*requests, *conversations) for row in one.row_ids},
        "losses": report.losses.sentences(),
    }
    template = environment.from_string(source)
    for detail in _DETAILS:
        page = template.render(parts, detail=detail)
        if len(page.encode(errors="backslashreplace")) <= MAX_BYTES:
            break
    return page


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _figures(report: Report) -> list[_Figure]:
    found = report.tools.outcomes()
    label = "tool call" if found.total() == 1 else "tool calls"
    figures = [_Figure(label, Cell(f"{found.total():,}"), "all")]
    for word in (*WORST_FIRST, "unfinished"):
        if found[word] or word in (names.CRASHED, names.FAILED):
            value = Cell(f"{found[word]:,}", tone=word if found[word] else "")
            figures.append(_Figure(word, value, word))
    if costs := [use.cost_usd for use in report.llm.findings if use.cost_usd is not None]:
        is_partial = any(use.unpriced_calls for use in report.llm.findings)
        label = "LLM cost, at least" if is_partial else "LLM cost"
        figures.append(_Figure(label, cells.dollars(sum(costs))))
    return figures
