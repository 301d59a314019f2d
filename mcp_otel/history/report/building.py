"""Read the history once, and put what was found in order, the worst first."""

import gc
from collections import Counter
from collections.abc import Iterator

import orjson

from mcp_otel.core import names
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import History
from mcp_otel.history.report import model
from mcp_otel.history.report.counts import LOG_OPT_INS, TOOL_CALL, TOOL_LIST, Counts, Target, Totals
from mcp_otel.history.report.details import Details
from mcp_otel.history.report.model import Cause, Loop, Report, Unfinished, Usage, Verdict
from mcp_otel.history.views import notices
from mcp_otel.history.views.requests import is_named
from mcp_otel.history.window import DAY_S, local

FEATURES = {LOG_OPT_INS: "Log opt-ins", **names.FEATURES}
WORST_FIRST = (names.CRASHED, names.FAILED, names.CANCELLED, names.REJECTED)
_OUTCOME = names.OUTCOME.encode()


def build(history: History, server: str | None = None, tool: str | None = None) -> Report:
    """Report on the history's window. `server` and `tool` are in lower case."""
    counts, details = Counts(history.window, server, tool), Details(history.window, server, tool)
    _read(history, counts, details)
    totals = {target: found for target, found in counts.totals.items() if is_named(target[2], tool)}
    usages = [_usage(target, found) for target, found in totals.items() if found.outcomes]
    usages.sort(key=_badness)
    failures = sorted(details.failures.found(), key=_weight)
    unfinished, killed = _unclosed(history, server, tool)
    unfinished += [call for call in details.cut_short if not _is_among(call, unfinished)]
    models = [use for use in counts.models.values() if is_named(use.tool, tool)]
    dropped = [model.Dropped(*key, count) for key, count in counts.dropped.most_common()]
    report = Report(
        since=local(history.window.since_s),
        until=local(max([history.window.shown_until_s, *counts.timeline])),
        server=server,
        tool=tool,
        notes=[],
        tools=[usage for usage in usages if usage.method == TOOL_CALL],
        other_requests=[usage for usage in usages if usage.method != TOOL_CALL],
        failures=failures,
        logged_errors=sorted(details.logged_errors.found(), key=_weight),
        unfinished=sorted(unfinished, key=lambda call: call.time, reverse=True),
        loops=sorted(_loops(totals, details), key=lambda loop: -loop.repeated_calls),
        slowest_calls=details.slowest(),
        largest_results=details.largest(),
        never_called=list(_never_called(counts, tool)),
        llm=sorted(models, key=lambda use: (-(use.cost_usd or 0), -use.calls, use.model)),
        migration=list(_verdicts(counts, history.window.shown_until_s, tool)),
        lost=model.Lost(dropped, killed, _unexplained(usages, failures), history.skipped),
        timeline=counts.timeline,
    )
    if counts.sent_requests and not usages:
        report.notes = [
            f"Clients sent {counted(counts.sent_requests, 'request')}, which `mcp-otel history` "
            "shows. The report counts what servers answered, and none of those keeps its history "
            "here."
        ]
    elif not (usages or failures or unfinished or models or report.logged_errors):
        report.notes = notices.nothing_found(history, is_filtered=bool(server or tool))
        report.notes += _choices(counts, server, tool)
    return report


def _read(history: History, counts: Counts, details: Details) -> None:
    # Parsed lines hold no cycles, and looking for some would take as long as the parsing.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for file in history.files("traces", "logs", "metrics"):
            for line in history.lines(file):
                with history.skipping_a_torn_line():
                    if file.signal == "metrics":
                        counts.add(orjson.loads(line))
                    elif file.signal == "traces":
                        details.add_spans(orjson.loads(line))
                    else:
                        details.add_logs(orjson.loads(line), has_closing_records=_OUTCOME in line)
    finally:
        if was_collecting:
            gc.enable()


def _usage(target: Target, totals: Totals) -> Usage:
    seconds, sizes = totals.seconds, totals.sizes
    p50, p95, longest = (
        None if value is None else round(value * 1000, 3)
        for value in (seconds.percentile(50), seconds.percentile(95), seconds.largest)
    )
    usual, largest = (
        None if value is None else round(value) for value in (sizes.percentile(50), sizes.largest)
    )
    outcomes = {outcome: totals.outcomes[outcome] for outcome in names.OUTCOMES}
    calls = totals.outcomes.total()
    return Usage(
        *target, calls, outcomes, p50, p95, longest, usual, largest, totals.handled_failures
    )


def _badness(usage: Usage) -> tuple[object, ...]:
    crashed, failed, cancelled, rejected = (usage.outcomes[outcome] for outcome in WORST_FIRST)
    counts = (crashed + failed, crashed, usage.handled_failures, cancelled + rejected)
    return (*(-count for count in counts), -(usage.p95_ms or 0), usage.server, usage.tool or "")


def _weight(cause: Cause) -> tuple[object, ...]:
    is_failure = cause.outcome in (names.CRASHED, names.FAILED)
    return not is_failure, -cause.count, cause.outcome != names.CRASHED, cause.server, cause.reason


def _unexplained(usages: list[Usage], failures: list[Cause]) -> int:
    counted: Counter[tuple[str | None, ...]] = Counter()
    for usage in usages:
        for outcome in WORST_FIRST:
            counted[usage.server, usage.method, usage.tool, outcome] += usage.outcomes[outcome]
    for cause in failures:
        counted[cause.server, cause.method, cause.tool, cause.outcome] -= cause.count
    return (+counted).total()


def _loops(totals: dict[Target, Totals], details: Details) -> Iterator[Loop]:
    for target, found in totals.items():
        server, tool, run = target[0], target[2] or names.OTHER, details.runs.get(target)
        if found.repeated_calls and run:
            when, trace_id = local(run.seen.time_ns / 1e9), run.seen.trace_id
            yield Loop(server, tool, found.repeated_calls, run.length, run.caller, when, trace_id)
        elif found.repeated_calls:
            yield Loop(server, tool, found.repeated_calls, None, None, None, None)


def _unclosed(
    history: History, server: str | None, tool: str | None
) -> tuple[list[Unfinished], int]:
    """Return the calls that processes left in flight, and how many processes were killed."""
    calls, killed = [], 0
    for facts, is_alive, last_seen_s in history.unclosed():
        with history.skipping_a_torn_line():
            killed += not is_alive and is_named(facts["service"], server)
            seen = local(min(history.window.until_s, last_seen_s))
            for call in facts["in_flight"]:
                began_s = float(call["start_s"])
                is_wanted = is_named(call["server"], server) and is_named(call["tool"], tool)
                if is_wanted and began_s < history.window.until_s:
                    ending = "running" if is_alive else "killed"
                    what = (str(call["server"]), call["method"], call["tool"], local(began_s))
                    ids = (call["trace_id"], call["span_id"])
                    calls.append(Unfinished(*what, *ids, ending, facts["pid"], seen))
    return calls, killed


def _is_among(call: Unfinished, others: list[Unfinished]) -> bool:
    """An instrumented server that is killed behind the proxy is reported by both, in two traces."""
    return any(
        (other.server, other.tool, other.ending) == (call.server, call.tool, call.ending)
        and abs((other.time - call.time).total_seconds()) < 1
        for other in others
    )


def _never_called(counts: Counts, tool: str | None) -> Iterator[model.NeverCalled]:
    called = {(target[0], target[2]) for target, found in counts.totals.items() if found.outcomes}
    for server in sorted(counts.days):
        listed = counts.listed[server] - {names.OTHER}
        idle = [name for name in listed if (server, name) not in called and is_named(name, tool)]
        if idle:
            size = counts.totals.get((server, TOOL_LIST, None), Totals()).sizes.largest
            yield model.NeverCalled(server, sorted(idle), len(listed), int(size) if size else None)


def _verdicts(counts: Counts, until_s: float, tool: str | None) -> Iterator[Verdict]:
    """Silence is an answer only after requests on enough whole days, in UTC."""
    servers = {*counts.days, *(server for server, _ in counts.uses)}
    if tool:
        servers &= {target[0] for target in counts.totals if is_named(target[2], tool)}
    for server in sorted(servers):
        days = sum((day + 1) * DAY_S <= until_s for day in counts.days.get(server, ()))
        silence = model.NOT_USED if days >= names.ENOUGH_DAYS else model.TOO_LITTLE_DATA
        for feature in FEATURES:
            uses = counts.uses[server, feature]
            verdict, clients = model.USED if uses.total() else silence, uses.most_common()
            yield Verdict(server, feature, verdict, uses.total(), [c for c, _ in clients], days)


def _choices(counts: Counts, server: str | None, tool: str | None) -> list[str]:
    """Name what a filter that matched nothing could have been."""
    tools = {target[2] for target in counts.totals if target[2]} - {names.OTHER}
    kind, choices = (
        ("Tools that were called", tools) if tool and tools else ("Servers", counts.servers)
    )
    if not (choices and (server or tool)):
        return []
    return [f"{kind}: {one_line(', '.join(sorted(choices)), 500)}."]
