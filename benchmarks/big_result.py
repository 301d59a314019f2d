"""What measuring a result of 10 MB adds to serving it."""

from benchmarks.contestants import CONTESTANTS, Running, heading, row, spread

_SIZE, _CALLS = 10_000_000, 3


def main(rounds: int) -> None:
    servers = [Running(CONTESTANTS[name], "stdio") for name in ("bare", "mcp-otel")]
    try:
        results = [[_cpu_s(server) for server in servers] for _ in range(1 + 3 * rounds)][1:]
    finally:
        for server in servers:
            server.stop()
    heading("A result of 10 MB", "Bare CPU, ms", "Added, as a share of that")
    bare_ms = spread([bare * 1e3 for bare, _ in results], 0)
    row(bare_ms, spread([ours / bare - 1 for bare, ours in results]))


def _cpu_s(server: Running) -> float:
    before_s, (host,) = server.cpu_s(), server.hosts
    for _ in range(_CALLS):
        assert len(host.call("big", size=_SIZE).text) == _SIZE
        host.received.clear()
    return (server.cpu_s() - before_s) / _CALLS
