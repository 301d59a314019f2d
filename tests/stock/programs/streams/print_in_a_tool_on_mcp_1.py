"""mcp 1.x leaves stdout to tools, though it carries the protocol."""

import subprocess

from suite import instrument, new_server

SDK = "mcp<2"
CALLS = ["work"]
STOCK = {"answers": ["ok"], "stdout": ["printed", "child"]}
INTENDED = {
    "why": "Once a stdio transport has started, stdout goes to stderr.",
    "stdout": [],
    "console": ["printed", "child"],
}

mcp = instrument(new_server(log_level="WARNING"))


@mcp.tool()
def work() -> str:
    print("printed", flush=True)
    subprocess.run(["echo", "child"])
    return "ok"


mcp.run()
