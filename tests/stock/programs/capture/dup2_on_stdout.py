"""A tool points descriptor 1 at a file, to catch what Python, C code and children print."""

import os
import subprocess
import tempfile

from suite import instrument, new_server

CALLS = ["run_code", "run_code"]
STOCK = {"answers": ["python\nraw\nchild\n"] * 2}

mcp = instrument(new_server())


@mcp.tool()
def run_code() -> str:
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        print("python", flush=True)
        os.write(1, b"raw\n")
        subprocess.run(["echo", "child"])
        os.dup2(saved, 1)
        os.close(saved)
        file.seek(0)
        return file.read()


mcp.run()
