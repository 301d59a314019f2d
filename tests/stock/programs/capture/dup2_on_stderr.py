"""While descriptor 2 is a file, the file gets what is printed then, and nothing from before."""

import logging
import os
import subprocess
import sys
from pathlib import Path

from suite import instrument

STOCK = {
    "console": ["logged before", "printed before", "printed after", "logged after"],
    "files": {"captured": ["python", "raw", "child"]},
}

instrument()
logging.warning("logged before")
print("printed before", file=sys.stderr, flush=True)
saved = os.dup(2)
with Path("captured").open("w") as file:
    os.dup2(file.fileno(), 2)
    print("python", file=sys.stderr, flush=True)
    os.write(2, b"raw\n")
    subprocess.run("echo child >&2", shell=True)
    os.dup2(saved, 2)
print("printed after", file=sys.stderr, flush=True)
logging.warning("logged after")
