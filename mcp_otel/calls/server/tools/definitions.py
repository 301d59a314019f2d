"""Measure the tool definitions that a server lists, and keep their digests in the history.

The report compares the digests between listings. `docs/history.md` describes the record.
"""

import time
from itertools import islice
from typing import Any

from mcp_otel.calls.call import Call
from mcp_otel.core import names
from mcp_otel.core.digests import digest_of
from mcp_otel.core.limits import TokenBucket, drop_oldest
from mcp_otel.core.record import Record
from mcp_otel.core.redact.values import clean_name
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import metrics, records
from mcp_otel.telemetry.sizes import as_object, json_bytes

MAX_TOOLS, MAX_FIELDS, MAX_DEPTH, MAX_OPEN_LISTINGS = 2000, 16, 32, 8
_REPEAT_AFTER_S = 86_400  # Old files are pruned, and the record with them.
_DEFAULT_ANNOTATIONS = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}

Digests = dict[str, dict[str, str | int]]
"""For each tool, its size and the digest of each of its fields."""


class Definitions:
    """What one server has listed to its clients."""

    def __init__(self) -> None:
        self._written: Digests = {}
        self._is_written_whole = False
        self._written_s = 0.0
        self._open: dict[str, Digests] = {}
        """The pages so far of each listing that is under way, by the cursor of its next page."""
        # A server may list other tools to each caller.
        self._budget = TokenBucket(100, 1 / 60)

    def take_page(self, call: Call, tools: dict[str, Any], next_cursor: object) -> None:
        """Count one page of the answer to `tools/list`, and record it if it says something new."""
        page: Digests = {}
        for name, tool in tools.items():
            labels, size = (call.server.label, clean_name(name)), len(json_bytes(tool))
            metrics.count(names.LISTED_TOOLS, labels)
            metrics.count(names.DEFINITION_SIZE, labels, size)
            if runtime.sinks.telemetry_sinks and len(page) <= MAX_TOOLS:
                page[labels[1]] = _digests(tool) | {names.DEFINITION_BYTES_KEY: size}
        if not runtime.sinks.telemetry_sinks:
            return

        cursor = call.params.get("cursor")
        earlier = self._open.pop(str(cursor), None) if cursor else {}
        if earlier is None or len(earlier) + len(page) > MAX_TOOLS:
            self._write(call, dict(islice(page.items(), MAX_TOOLS)), is_whole=False)
        elif next_cursor:
            drop_oldest(self._open, MAX_OPEN_LISTINGS - 1)
            self._open[str(next_cursor)] = earlier | page
            if not earlier:  # Many clients never ask for a second page.
                self._write(call, page, is_whole=False)
        else:
            self._write(call, earlier | page, is_whole=True)

    def _write(self, call: Call, tools: Digests, *, is_whole: bool) -> None:
        known = tools if is_whole else self._written | tools
        is_same = known == self._written and (self._is_written_whole or not is_whole)
        if (is_same and time.time() - self._written_s < _REPEAT_AFTER_S) or not self._budget.take():
            return
        self._written = known if len(known) <= 5 * MAX_TOOLS else tools
        self._is_written_whole, self._written_s = is_whole, time.time()
        text, version = json_bytes(tools).decode(), call.server.version
        attributes = {
            "logger": names.SCOPE,
            names.SERVER: call.server.label,
            names.METHOD: call.method,
            names.LISTING_IS_WHOLE: is_whole,
            names.LISTING: text,
        } | ({names.SERVER_VERSION: clean_name(version)} if version else {})
        span = call.span.get_span_context()
        record = Record(time.time_ns(), "debug", "tools listed", attributes, span)
        records.copy(record, len(text) + records.OVERHEAD_BYTES)


def _digests(tool: Any) -> dict[str, str | int]:
    fields = dict(as_object(tool))
    fields["annotations"] = {
        key: value
        for key, value in as_object(fields.get("annotations")).items()
        if value is not None and value is not _DEFAULT_ANNOTATIONS.get(key)
    }
    descriptions: list[str] = []
    for key in ("inputSchema", "outputSchema"):
        fields[key] = _in_order(fields.get(key), descriptions, MAX_DEPTH)
    fields[names.SCHEMA_DESCRIPTIONS_KEY] = sorted(descriptions)
    # The protocol's own fields come first, so that no number of others can crowd them out.
    keys = dict.fromkeys(("description", "title", "inputSchema", "outputSchema", "annotations"))
    keys |= dict.fromkeys((names.SCHEMA_DESCRIPTIONS_KEY, "icons", *sorted(fields)))
    return {
        clean_name(key): digest_of(json_bytes(fields[key], sorts=True), 12)
        for key in islice(keys, MAX_FIELDS)
        if key != "name" and fields.get(key)
    }


def _in_order(node: Any, descriptions: list[str], depth: int) -> Any:
    """Copy a schema with its sets sorted, and add the descriptions in it to `descriptions`."""
    if depth and isinstance(node, list):
        return [_in_order(item, descriptions, depth - 1) for item in node]
    if not (depth and isinstance(node, dict)):
        return node
    copy = {key: _in_order(node[key], descriptions, depth - 1) for key in sorted(node, key=str)}
    for key in ("required", "enum"):
        if isinstance(copy.get(key), list):
            copy[key].sort(key=repr)
    if isinstance(copy.get("description"), str):
        descriptions.append(copy["description"])
    return copy
