"""The standard streams are what libraries take them for."""

import io
import subprocess
import sys

from suite import instrument, new_server, note

CALLS = ["describe"]
STOCK = {
    "answers": ["ok"],
    "console": ["through raw", "through buffer", "through writelines", "from a child"],
    "notes": [
        "<stdout> w 1 utf-8 False True True",
        "<stderr> w 2 utf-8 False True True",
        "backslashreplace True",
    ],
}

mcp = instrument(new_server())


@mcp.tool()
def describe() -> str:
    for stream in (sys.stdout, sys.stderr):
        kinds = isinstance(stream, io.TextIOWrapper), isinstance(stream.buffer.raw, io.RawIOBase)
        note(stream.name, stream.mode, stream.fileno(), stream.encoding, stream.isatty(), *kinds)
    note(sys.stderr.errors, sys.stderr.line_buffering)
    sys.stderr.buffer.raw.write(b"through raw\n")
    sys.stderr.buffer.write(b"through buffer\n")
    sys.stderr.buffer.flush()
    sys.stderr.writelines(["through ", "writelines\n"])
    sys.stderr.flush()
    subprocess.run(["echo", "from a child"], stdout=sys.stderr)
    return "ok"


mcp.run()
