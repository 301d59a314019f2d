"""Where no stdio transport starts, as in an HTTP server or a command, stdout is left alone."""

import subprocess

from suite import instrument

STOCK = {"stdout": ["printed", "child", "left in the buffer"]}

instrument()
print("printed", flush=True)
subprocess.run(["echo", "child"])
print("left in the buffer")
