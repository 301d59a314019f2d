"""What the commands share in talking to a person."""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

MAX_SECONDS = 86_400


@contextmanager
def output() -> Iterator[None]:
    """Print UTF-8 a line at a time, and end quietly when the reader, such as `head`, has gone."""
    stdout = cast(io.TextIOWrapper, sys.stdout)
    stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    try:
        yield
    except BrokenPipeError:
        # Python flushes stdout once more at exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        raise SystemExit(1) from None


def seconds(text: str) -> float:
    """Read a duration from the command line."""
    value = float(text.strip().lower().removesuffix("s"))
    if not 0 < value <= MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"give more than 0 and at most {MAX_SECONDS} seconds")
    return value
