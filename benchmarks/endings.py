"""How long after each kind of ending a live collector has the last call's span, logs and count."""

import signal
import time

from benchmarks.contestants import CONTESTANTS, heading, row, spread
from mcp_otel.core import names
from tests.support.collector import Collector
from tests.support.process import StdioHost

_ENDINGS = (None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_IDLE_S = 0.5


def main(rounds: int) -> None:
    heading("Seconds until all has arrived", "Ending", "After a pause", "With no pause since start")
    for ending in _ENDINGS:
        times = ([_end(ending, idle_s) for _ in range(rounds)] for idle_s in (_IDLE_S, 0))
        row(ending.name if ending else "End of input", *map(spread, times))


def _end(ending: signal.Signals | None, idle_s: float) -> float:
    with Collector() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint}
        host = StdioHost(CONTESTANTS["mcp-otel"].command(), env).handshake()
        time.sleep(idle_s)
        host.call("work", lines=3)
        started = time.perf_counter()
        if ending:
            host.popen.send_signal(ending)
        else:
            host.popen.stdin.close()
        collector.wait_for(
            lambda: (
                collector.named("tools/call work")
                and sum(record.body.startswith("row") for record in collector.logs) == 3
                and collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"})
            )
        )
        taken_s = time.perf_counter() - started
        host.clean_up()
    return taken_s
