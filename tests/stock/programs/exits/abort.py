"""A tool's last words come before an abort."""

import logging
import os
import resource
import sys

from suite import instrument, new_server

CALLS = ["give_up"]
STOCK = {"status": "SIGABRT", "console": ["logged", "printed", "on stdout"]}

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
mcp = instrument(new_server())


@mcp.tool()
def give_up() -> str:
    logging.critical("logged")
    print("printed", file=sys.stderr, flush=True)
    print("on stdout", flush=True)
    os.abort()


mcp.run()
