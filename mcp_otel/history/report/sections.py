"""A report as a person reads it: a few sentences, and then tables, the worst first."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from mcp_otel.core import names
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.report import cells, model
from mcp_otel.history.report.building import FEATURES, WORST_FIRST
from mcp_otel.history.report.cells import Cell, Row, Section
from mcp_otel.history.report.model import Report
from mcp_otel.history.views import notices

T = TypeVar("T")

_ITEMS = {"spans": "span", "logs": "log record", "metrics": "metric point", "stderr": "line"}
_OUTPUTS = {"stderr": " of stderr", "history": " of this history"}
_ENDINGS = {
    "killed": Cell("was killed", tone=names.CRASHED),
    "exited": Cell("exited", tone=names.FAILED),
    "running": Cell("is still running"),
}


def scope(report: Report) -> str:
    """Say which time, server and tool a report is about."""
    only = (("server", report.server), ("tool", report.tool))
    span = f"{report.since:%Y-%m-%d %H:%M} to {report.until:%Y-%m-%d %H:%M %Z}"
    return ", ".join([span, *(f"{kind} {one_line(name)}" for kind, name in only if name)])


def outcomes(report: Report) -> Counter[str]:
    """Count the tool calls by how they ended."""
    return sum((Counter(usage.outcomes) for usage in report.tools), Counter())


def sections(report: Report, most_rows: int) -> list[Section]:
    """Return the tables that have something in them."""

    def section(title: str, note: str, things: Sequence[T], row: Callable[[T], Row]) -> Section:
        shown = [row(thing) for thing in things[:most_rows]]
        return Section(title, note, shown, len(things) - len(shown))

    handled = "Handled: calls that logged an error and then reported success."
    has_handled = any(usage.handled_failures for usage in report.tools)
    has_costs = any(use.cost_usd is not None for use in report.llm)
    verdicts = [list(found) for _, found in groupby(report.migration, lambda one: one.server)]
    every = [
        section("Tools", handled * has_handled, report.tools, _usage),
        section("Failures by cause", "", report.failures, _cause),
        section("Unfinished calls", "", report.unfinished, _unfinished),
        section("Other errors in the logs", "", report.logged_errors, _cause),
        section("Loops", "The same tool and arguments, again and again.", report.loops, _loop),
        section("Slowest calls", "", report.slowest_calls, _call),
        section("Largest results", "", report.largest_results, _call),
        section("Other requests", "", list(filter(_matters, report.other_requests)), _usage),
        section("Tools that were never called", "", report.never_called, _never_called),
        section("LLM calls", "Costs are list prices." * has_costs, report.llm, _model),
        section(
            "Deprecated features",
            f"'Not used' takes requests on {names.ENOUGH_DAYS} whole days, so try --since 30d."
            * any(one.verdict == model.TOO_LITTLE_DATA for one in report.migration),
            [row for found in verdicts for row in _verdicts(found)],
            lambda row: row,
        ),
    ]
    return [found for found in every if found.rows]


def losses(report: Report) -> list[str]:
    """Say why the report may be short of something."""
    lost = report.lost
    sentences = [
        one_line(
            f"{found.service} dropped {counted(found.count, _ITEMS.get(found.signal, 'item'))}"
            f"{_OUTPUTS.get(found.signal, '')} ({found.reason})."
        )
        for found in lost.dropped[:20]
    ]
    if killed := lost.killed_processes:
        who = "1 process was" if killed == 1 else f"{killed:,} processes were"
        sentences.append(f"{who} killed, which can lose the last second of telemetry.")
    if lost.failures_without_a_cause:
        sentences.append(
            f"{counted(lost.failures_without_a_cause, 'request')} that did not end well left no "
            "span or record to give the cause; see the trace sampler and the log level."
        )
    return sentences + notices.skipped(lost.skipped)


def _matters(usage: model.Usage) -> bool:
    is_work = usage.method in ("resources/read", "prompts/get")
    return is_work or usage.outcomes[names.OK] < usage.calls


def _where(thing: model.Usage | model.Example) -> Row:
    return {"Server": cells.name(thing.server), "Request": cells.target(thing.method, thing.tool)}


def _usage(usage: model.Usage) -> Row:
    return {
        "Server": cells.name(usage.server),
        "Tool" if usage.tool else "Method": cells.target(usage.method, usage.tool),
        "Calls": cells.count(usage.calls),
        "OK": cells.count(usage.outcomes[names.OK]),
        **{word.title(): cells.count(usage.outcomes[word], word) for word in WORST_FIRST},
        "Handled": cells.count(usage.handled_failures, names.FAILED),
        "p50": cells.duration(usage.p50_ms),
        "p95": cells.duration(usage.p95_ms),
        "Result": cells.size(usage.result_p50_bytes),
        "Largest": cells.size(usage.result_max_bytes),
    }


def _cause(cause: model.Cause) -> Row:
    return {
        "Count": cells.count(cause.count),
        "Outcome": cells.outcome(cause.outcome),
        **_where(cause),
        "Cause": cells.prose(cause.reason),
        "First seen": cells.time(cause.first_seen),
        "Last seen": cells.time(cause.last_seen),
        "Trace": cells.trace(cause.trace_id, cause.span_id),
    }


def _unfinished(call: model.Unfinished) -> Row:
    return {
        **_where(call),
        "Began": cells.time(call.time),
        "Its process": _ENDINGS[call.ending],
        "PID": cells.name(call.pid),
        "Trace": cells.trace(call.trace_id, call.span_id),
    }


def _loop(loop: model.Loop) -> Row:
    return {
        "Server": cells.name(loop.server),
        "Tool": cells.target(None, loop.tool),
        "Repeats": cells.count(loop.repeated_calls),
        "Longest run": cells.count(loop.longest_run),
        "At": cells.time(loop.time),
        "Trace": cells.trace(loop.trace_id),
    }


def _call(call: model.Call) -> Row:
    return {
        **_where(call),
        "Duration": cells.duration(call.duration_ms),
        "Result": cells.size(call.result_bytes),
        "Outcome": cells.outcome(None if call.outcome == names.OK else call.outcome),
        "At": cells.time(call.time),
        "Trace": cells.trace(call.trace_id, call.span_id),
    }


def _never_called(idle: model.NeverCalled) -> Row:
    return {
        "Server": cells.name(idle.server),
        "Never called": cells.count(len(idle.tools)),
        "Listed": cells.count(idle.listed),
        "Size of the list": cells.size(idle.list_bytes),
        "Tools": cells.prose(", ".join(idle.tools), 2000),
    }


def _model(use: model.ModelUse) -> Row:
    is_sampling = use.source == "sampling"
    return {
        "Server": cells.name(use.server),
        "Tool": cells.target(None, use.tool),
        "Provider": Cell("(the client)") if is_sampling else cells.name(use.provider),
        "Model": cells.name(use.model),
        "Calls": cells.count(use.calls),
        "Unanswered": cells.count(use.calls - use.outcomes.get("answered", 0), names.FAILED),
        "Tokens in": cells.count(use.input_tokens),
        "Tokens out": cells.count(use.output_tokens),
        "Cost": cells.dollars(use.cost_usd),
        "Unpriced": cells.count(use.unpriced_calls),
    }


def _verdicts(verdicts: list[model.Verdict]) -> Iterator[Row]:
    """One row for each feature that a server uses, and one for the rest."""
    unused = [one for one in verdicts if one.verdict != model.USED]
    groups = [[one] for one in verdicts if one.verdict == model.USED] + [unused] * bool(unused)
    for first, *others in groups:
        if first.verdict == model.USED:
            verdict = Cell("Used", tone=names.CRASHED)
        elif first.verdict == model.NOT_USED:
            verdict = Cell("Not used", tone=names.OK)
        else:
            days = f"{first.days_with_requests} of {names.ENOUGH_DAYS} days"
            verdict = Cell(f"Too little data ({days})", tone=names.FAILED)
        yield {
            "Server": cells.name(first.server),
            "Verdict": verdict,
            "Uses": cells.count(first.uses),
            "By": cells.name(", ".join(first.clients)),
            "Feature": cells.prose(", ".join(FEATURES[one.feature] for one in (first, *others))),
        }
