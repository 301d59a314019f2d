"""What measuring a result of 10 MB adds to serving it."""

from benchmarks.contestants import CONTESTANTS, Running, heading, row, spread

_SIZE, _CALLS = 10_000_000, 3


def main(rounds: int) -> None:
    servers = [Running(CONTESTANTS[name], "stdio") for name in ("bare", "mcp-otel")]
    heading("A result of 10 MB", "Characters a line", "Bare CPU, ms", "Added, as a share of that")
    try:
        for width in (80, 10):  # JSON escapes each line break.
            results = [[_cpu_s(server, width) for server in servers] for _ in range(3 * rounds)]
            bare_ms = spread([bare * 1e3 for bare, _ in results], 0)
            row(width, bare_ms, spread([ours / bare - 1 for bare, ours in results]))
    finally:
        for server in servers:
            server.stop()


def _cpu_s(server: Running, width: int) -> float:
    before_s, (host,) = server.cpu_s(), server.hosts
    for _ in range(_CALLS):
        assert len(host.call("big", size=_SIZE, width=width).text) == _SIZE
        host.received.clear()
    return (server.cpu_s() - before_s) / _CALLS
