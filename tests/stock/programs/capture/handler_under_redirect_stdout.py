"""A code runner gathers what is printed and what is logged in one buffer."""

import io
import logging
from contextlib import redirect_stdout

from suite import instrument, new_server

CALLS = ["run_code"]
STOCK = {"answers": ["printed\nlogged\n"], "console": ["logged"]}

mcp = instrument(new_server())


@mcp.tool()
def run_code() -> str:
    buffer = io.StringIO()
    handler = logging.StreamHandler(buffer)
    logging.root.addHandler(handler)
    with redirect_stdout(buffer):
        print("printed")
        logging.warning("logged")
    logging.root.removeHandler(handler)
    return buffer.getvalue()


mcp.run()
