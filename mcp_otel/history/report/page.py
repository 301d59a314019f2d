"""Render the report as one self-contained HTML file, which fetches nothing."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from mcp_otel.core import names
from mcp_otel.history.report import cells, health
from mcp_otel.history.report.cells import Cell
from mcp_otel.history.report.charts import charts
from mcp_otel.history.report.contents import Report
from mcp_otel.history.report.sections.usage import WORST_FIRST
from mcp_otel.history.report.waterfalls import waterfalls
from mcp_otel.history.views import notices

MAX_ROWS = 500


def render(report: Report) -> str:
    """Return the page."""
    template, style, script = (
        (files(__package__) / f"page.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    shown = waterfalls(report)
    return environment.from_string(template).render(
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        scope=report.scope,
        notes=[*report.unrecorded, *report.notes, *notices.skipped(report.history.skipped)],
        health=health.lines(report.servers.findings, 110),
        figures={} if report.notes else _figures(report),
        charts=charts(report),
        sections=report.tables(MAX_ROWS),
        waterfalls=shown,
        anchors={waterfall.example.span_id: number for number, waterfall in enumerate(shown, 1)},
        losses=report.losses.sentences(),
    )


def _figures(report: Report) -> dict[str, Cell]:
    """Return the headline figures at the top of the page, by their labels."""
    found = report.tools.outcomes()
    figures = {"tool calls": Cell(f"{found.total():,}")}
    for word in WORST_FIRST:
        if found[word] or word in (names.CRASHED, names.FAILED):
            figures[word] = Cell(f"{found[word]:,}", tone=word if found[word] else "")
    if unfinished := report.unfinished.findings:
        figures["unfinished"] = cells.count(len(unfinished), names.CRASHED)
    if costs := [use.cost_usd for use in report.llm.findings if use.cost_usd is not None]:
        is_partial = any(use.unpriced_calls for use in report.llm.findings)
        figures["LLM cost, at least" if is_partial else "LLM cost"] = cells.dollars(sum(costs))
    return figures
