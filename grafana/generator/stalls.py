"""What blocked the event loop, and where a hung request waits."""

from dataclasses import replace

from grafana_foundation_sdk.builders import logs, table

from mcp_otel.core import names

from .calls import ALL_CLIENTS
from .panels import RECORD, SECONDS, log_lines
from .promql import ENVIRONMENT, count, equals, label, nonzero
from .selection import chosen, records, selected
from .tables import Column, breakdown, coloured


def blocked_loop(*, tool: bool, width: int) -> table.Panel:
    """The tools to blame."""
    blocks, by = selected(names.LOOP_BLOCKED, tool=tool), (ENVIRONMENT, names.SERVER, names.TOOL)
    seconds = nonzero(count(replace(blocks, part="sum"), by))
    return breakdown(
        "Blocked event loop",
        "Time for which a tool held the loop, so that every other request waited. A long block "
        f"counts once in each 5 s. A row with no tool is other code. {ALL_CLIENTS}",
        by,
        [
            Column("Blocked for", seconds, SECONDS, coloured(orange=1e-9)),
            Column("Blocks", nonzero(count(blocks, by))),
        ],
        empty="No block was recorded",
        width=width,
        height=6,
    )


def stacks() -> logs.Panel:
    """The records of both kinds of stall."""
    events = f"^({names.LOOP_BLOCKED_EVENT}|{names.STILL_RUNNING_EVENT})$"
    return log_lines(
        "Stacks of stalls",
        "The newest 200 requests that blocked the event loop or hung, each with where it was.",
        records(equals("logger", names.SCOPE), chosen(names.TOOL, "tool"), line=events),
        RECORD + f'{{{{"\\n"}}}}{{{{.{label(names.STACKTRACE)}}}}}',
    )
