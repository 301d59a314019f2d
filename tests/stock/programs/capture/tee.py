"""`sys.stderr` is replaced by an object that copies what is printed to a file."""

import sys
from pathlib import Path

from suite import instrument

STOCK = {
    "console": ["printed", "ValueError: bad"],
    "files": {"copy": ["printed", "ValueError: bad"]},
    "status": 1,
}


class Tee:
    def __init__(self, stream):
        self.stream = stream

    def write(self, text):
        with Path("copy").open("a") as copy:
            copy.write(text)
        return self.stream.write(text)

    def __getattr__(self, name):
        return getattr(self.stream, name)


sys.tracebacklimit = 0
sys.stderr = Tee(sys.stderr)
instrument()
print("printed", file=sys.stderr)
raise ValueError("bad")
