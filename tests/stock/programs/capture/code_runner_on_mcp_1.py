"""A tool captures output first by swapping `sys.stdout`, and then by descriptor."""

import io
import logging
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout

from suite import instrument, new_server

SDK = "mcp<2"
CALLS = ["by_object", "by_descriptor"]
STOCK = {"answers": ["printed\nlogged\n", "printed\nchild\n"]}

mcp = instrument(new_server(log_level="WARNING"))


@mcp.tool()
def by_object() -> str:
    log = logging.getLogger("snippet")
    log.propagate = False
    with redirect_stdout(io.StringIO()) as buffer:
        log.addHandler(logging.StreamHandler(sys.stdout))
        print("printed")
        log.warning("logged")
    return buffer.getvalue()


@mcp.tool()
def by_descriptor() -> str:
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        print("printed", flush=True)
        subprocess.run(["echo", "child"])
        os.dup2(saved, 1)
        file.seek(0)
        return file.read()


mcp.run()
