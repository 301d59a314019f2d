"""A tool runs Python code in a forked child on a terminal, and reads what it prints."""

import os
import pty
import sys
from contextlib import suppress

from suite import instrument, new_server

CALLS = ["run_in_terminal"]
STOCK = {"answers": ["stdout True stderr True"]}

mcp = instrument(new_server())


@mcp.tool()
def run_in_terminal() -> str:
    pid, terminal = pty.fork()
    if not pid:
        print("stdout", sys.stdout.isatty(), flush=True)
        print("stderr", sys.stderr.isatty(), file=sys.stderr, flush=True)
        os._exit(0)
    output = b""
    with suppress(OSError):  # How Linux says that the other side has closed.
        while chunk := os.read(terminal, 1024):
            output += chunk
    os.waitpid(pid, 0)
    return " ".join(output.decode().split())


mcp.run()
