"""`python -m benchmarks [--rounds N] [PART ...]` prints the tables of docs/performance.md."""

import argparse
import compileall
import os
import platform
from importlib import import_module

import mcp_otel
from benchmarks import targets

PARTS = (
    *("calls", "startup", "memory", "proxy"),  # These have targets.
    *("peers", "endings", "big_result", "micro", "instructions"),
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
parser.add_argument("--rounds", type=int, default=5)
options = parser.parse_args()
if unknown := set(options.parts).difference(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
compileall.compile_dir(mcp_otel.__path__[0], quiet=1)  # As an installer has for the others.
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for part in options.parts or PARTS:
    import_module(f"benchmarks.{part}").main(options.rounds)
targets.print_table()
