"""Records, prints, C code and children reach the console in the order in which they wrote."""

import logging
import os
import subprocess
import sys

from suite import instrument

STOCK = {"console": ["record", "raw", "print", "child", "original"] * 10}

instrument()
for _ in range(10):
    logging.warning("record")
    os.write(2, b"raw\n")
    print("print", file=sys.stderr, flush=True)
    subprocess.run("echo child >&2", shell=True)
    print("original", file=sys.__stderr__, flush=True)
