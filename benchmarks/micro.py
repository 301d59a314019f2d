"""A log call below every threshold, and how redaction grows with text that is made to be slow."""

from functools import partial
from timeit import repeat

import mcp_otel
from benchmarks.contestants import heading, row
from mcp_otel.core.redact.redactor import Redactor

_SLOW = [
    "a",
    "a=",
    "a:",
    "://a:",
    "://a:b@",
    "eyJaaaaaa.",
    "token=[",
    "password='",
    "-----BEGIN PRIVATE KEY-----",
    "Bearer ",
    "'a', '",
    "--a ",
    "a ",
    "Basic aaaa",
    'cookie:="',
]


def main(rounds: int) -> None:
    def plain(event: object, /, *args: object, **fields: object) -> None:
        pass

    heading("Below every threshold", "Call", "ns")
    for name, call in (("a plain function", plain), ("log.debug", mcp_otel.get_logger().debug)):
        best_s = min(repeat("call('rows read', rows=3)", repeat=rounds, globals={"call": call}))
        row(name, f"{best_s * 1000:.0f}")

    heading(
        "Redaction of the slowest of the repeated fragments", "Characters", "Fragment", "ns each"
    )
    for size in (10_000, 100_000, 1_000_000):
        times = {
            fragment: min(
                repeat(
                    partial(Redactor().text, "@_:" + fragment * (size // len(fragment))),
                    number=1,
                    repeat=2,
                )
            )
            for fragment in _SLOW
        }
        slowest = max(times, key=times.__getitem__)
        row(f"{size:,}", f"`{slowest}`", f"{times[slowest] / size * 1e9:.0f}")
