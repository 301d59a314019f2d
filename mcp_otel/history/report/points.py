"""Add up a file's metric points, so that the report handles each series once for each file.

A call that comes alone has a point of its own in each metric.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from mcp_otel.core import names
from mcp_otel.history.files.reading import MALFORMED_LINE_ERRORS, Skipped
from mcp_otel.history.otlp.items import ItemOrigin, Json, batches_in
from mcp_otel.history.report.percentiles import Percentiles

TOOL_CALL = "tools/call"


class RequestTarget(NamedTuple):
    """What a request asked for. The report groups its figures by this."""

    server: str
    method: str
    tool: str | None


@dataclass(slots=True)
class MetricPoint:
    """The sum of one file's delta points that have the same metric and labels."""

    metric: str
    server: str
    version: str
    """The `service.version` of the process that wrote them, or an empty text."""
    labels: dict[str, str]
    is_earlier: bool
    """Whether they are from before the time range."""
    times_ns: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    """For each of those times, the number of values in a histogram or the amount in a counter."""
    fractions: float = 0
    """The amounts that are not whole numbers, which `counts` leaves out."""
    last_start_ns: int = 0
    values: Percentiles = field(default_factory=Percentiles)

    @property
    def target(self) -> RequestTarget:
        """The points' target. A metric with no method label is about tool calls."""
        method = self.labels.get(names.METHOD, TOOL_CALL)
        return RequestTarget(self.server, method, self.labels.get(names.TOOL))

    @property
    def count(self) -> int:
        return sum(self.counts)

    def add(self, source: Json, time_ns: int) -> None:
        """Add a point in OTLP's JSON form."""
        start_ns = int(source.get("startTimeUnixNano", 0))
        if "count" in source:
            self.values.add(source, count := int(source["count"]))
        elif "asDouble" in source:
            self.fractions, count = round(self.fractions + source["asDouble"], 12), 0
        else:
            count = int(source["asInt"])
        self.times_ns.append(time_ns)
        self.counts.append(count)
        if start_ns > self.last_start_ns:
            self.last_start_ns = start_ns


def summed(
    metrics: Collection[str], range_ns: range, lines: Iterable[bytes], skipped: Skipped
) -> Iterator[MetricPoint]:
    """Yield the sums of these metrics, up to the end of the time range."""
    sums: dict[tuple[str, str, bytes, bool], MetricPoint] = {}
    last_origin, process = None, ""
    for line in lines:
        try:
            for origin, found in batches_in(line, "metrics"):
                if origin is not last_origin:
                    last_origin, process = origin, f"{origin.service}\n{origin.version}"
                for metric in found:
                    if (name := metric["name"]) not in metrics:
                        continue
                    data = metric.get("sum") or metric["exponentialHistogram"]
                    for source in data["dataPoints"]:
                        if (time_ns := int(source["timeUnixNano"])) >= range_ns.stop:
                            continue
                        is_earlier = time_ns < range_ns.start
                        key = name, process, orjson.dumps(source["attributes"]), is_earlier
                        if not (point := sums.get(key)):
                            point = sums[key] = _empty(name, origin, source, is_earlier)
                        point.add(source, time_ns)
        except MALFORMED_LINE_ERRORS:
            skipped.torn_lines += 1
    return (point for point in sums.values() if point.counts)


def _empty(metric: str, origin: ItemOrigin, source: Json, is_earlier: bool) -> MetricPoint:
    labels = {pair["key"]: str(pair["value"]["stringValue"]) for pair in source["attributes"]}
    server = labels.get(names.SERVER, origin.service)
    return MetricPoint(metric, server, origin.version, labels, is_earlier)
