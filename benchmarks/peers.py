"""CPU per call beside Logfire, Sentry and FastMCP's own telemetry."""

from benchmarks import calls
from benchmarks.contestants import heading, row, spread

_PEERS = ("Logfire", "Sentry", "fastmcp telemetry")


def main(rounds: int) -> None:
    for transport in calls.WORK:
        results = calls.measure(transport, ["bare", "bare fastmcp", calls.OURS, *_PEERS], rounds)
        heading("Added CPU of mcp-otel with 3 lines", "Over", transport)
        for name in _PEERS:
            row(name, spread(calls.added_over(results[3], name)))
