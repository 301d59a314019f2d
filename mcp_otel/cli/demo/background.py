"""Run a program beside the demo. It stops when its stdin closes, so it cannot outlive us."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mcp_otel.cli.demo.client import failure, server_stderr


@contextmanager
def running(program: str, variables: Mapping[str, str]) -> Iterator[None]:
    """Run a module of this package during the block, as the service `demo-PROGRAM`."""
    with server_stderr() as stderr:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.{program}"],
            env={**os.environ, **variables, "OTEL_SERVICE_NAME": f"demo-{program}"},
            stdin=subprocess.PIPE,
            stderr=stderr,
        ) as process:
            try:
                yield
            finally:
                process.communicate()
        if process.returncode:
            raise failure(f"program {program}", stderr)


def end_of_input() -> threading.Event:
    """In such a program, return an event that is set when it is to stop."""
    ended = threading.Event()

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=wait, daemon=True).start()
    return ended
