"""A made-up month of metrics, written into a real Prometheus through remote write.

With its histogram buckets, a month of 15 s scrapes is three billion samples, which would take
hours. So a month is either dense, without buckets, or sparse, with a sample an hour for each.
"""

import itertools
import struct
from collections.abc import Iterator

import requests

from mcp_otel.core import names

HOUR_S, DAYS = 3600, 30
DENSE_S, SPARSE_S = 15, 240  # Between two scrapes.
END_S = 1_769_860_800  # Noon in UTC.
START_S = END_S - DAYS * 24 * HOUR_S
_DURATION = "mcp_server_operation_duration_seconds"
_EVERY_S = (15, 60, 300, 1800, 7200, 86400, 604800)  # From a busy tool to a weekly one.

_Labels = dict[str, str]


def write(url: str, scrape_s: int) -> None:
    """Send the month, six hours at a time."""
    counters = [(_labels(labels), every_s) for labels, every_s in _counters()]
    buckets = [(_labels(labels), every_s) for labels, every_s in _buckets()]
    if scrape_s == DENSE_S:
        buckets = []
    up = _labels({"__name__": "up", "job": "mcp-servers", "instance": "collector:8889"})
    for start_s in range(START_S, END_S, 6 * HOUR_S):
        scrapes = range(start_s + scrape_s, start_s + 6 * HOUR_S + 1, scrape_s)
        hours = range(start_s + HOUR_S, scrapes.stop, HOUR_S)
        series = [up + b"".join(_sample(1, at_s) for at_s in scrapes)]
        for group, times in ((counters, scrapes), (buckets, hours)):
            samples = {
                every_s: b"".join(_sample((at_s - START_S) // every_s, at_s) for at_s in times)
                for every_s in _EVERY_S
            }
            series += [labels + samples[every_s] for labels, every_s in group]
        body = b"".join(_field(1, one) for one in series)
        # Snappy's format, as one literal.
        packed = _varint(len(body)) + b"\xfc" + struct.pack("<I", len(body) - 1) + body
        requests.post(f"{url}/api/v1/write", packed, timeout=600).raise_for_status()


def _peers() -> Iterator[_Labels]:
    """Six servers with two clients each. Two of the servers lack the newer labels."""
    clients = (("old-host", "2025-11-25"), ("new-host", "2026-07-28"))
    for server, (client, revision) in itertools.product(range(6), clients):
        yield {
            "job": f"server-{server}",
            "instance": "collector:8889",
            "counted_since": f"{START_S}000000000",
            names.SERVER: f"server-{server}",
            names.CLIENT: client,
            names.PROTOCOL: revision,
            "deployment.environment.name": "production" if server >= 2 else "",
            "service.version": "1.0" if server >= 2 else "",
        }


def _requests() -> Iterator[tuple[_Labels, int]]:
    """1,200 series: each peer's 50 tools, succeeding and failing."""
    for peer, tool, failed in itertools.product(_peers(), range(50), (False, True)):
        outcome = names.CRASHED if failed else names.OK
        labels = peer | {
            names.METHOD: "tools/call",
            names.TOOL: f"tool-{tool}",
            names.ERROR_TYPE: "tool_error" if failed else "",
            names.OUTCOME: outcome if peer["service.version"] else "",
        }
        yield labels, _EVERY_S[tool % 5 + 2 * failed]


def _counters() -> Iterator[tuple[_Labels, int]]:
    for labels, every_s in _requests():
        yield labels | {"__name__": f"{_DURATION}_count"}, every_s
    others = (
        ("deprecated_uses", names.FEATURE, ("logging", "sampling", "ping")),
        ("bridge_messages", names.BRIDGE_OUTCOME, ("sent", "not_requested")),
        ("bridge_opt_ins", names.OPT_IN, ("request",)),
    )
    for peer, (name, attribute, values) in itertools.product(_peers(), others):
        for value, every_s in zip(values, _EVERY_S[1::2], strict=False):
            yield peer | {"__name__": f"mcp_otel_{name}_total", attribute: value}, every_s


def _buckets() -> Iterator[tuple[_Labels, int]]:
    bounds = (*map(str, names.OPERATION_DURATION.buckets), "+Inf")
    for (labels, every_s), bound in itertools.product(_requests(), bounds):
        yield labels | {"__name__": f"{_DURATION}_bucket", "le": bound}, every_s


def _labels(labels: _Labels) -> bytes:
    pairs = sorted((name.replace(".", "_"), value) for name, value in labels.items() if value)
    return b"".join(
        _field(1, _field(1, name.encode()) + _field(2, value.encode())) for name, value in pairs
    )


def _sample(value: int, at_s: int) -> bytes:
    return _field(2, b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(at_s * 1000))


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
