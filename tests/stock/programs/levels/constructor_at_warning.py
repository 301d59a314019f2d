"""The level is named through the server's constructor."""

import logging

from suite import instrument, new_server

CALLS = ["look_up"]
HIDDEN = ["Lovelace"]
STOCK = {"answers": ["found"], "console": ["slow answer"]}

mcp = instrument(new_server(log_level="WARNING"))


@mcp.tool()
def look_up() -> str:
    logging.getLogger("app").info("looking up Lovelace")
    logging.getLogger("app").warning("slow answer")
    return "found"


mcp.run()
