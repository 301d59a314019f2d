"""Terminal output, progress and argument types that several commands share."""

import argparse
import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

MAX_SECONDS = 86_400
_PROGRESS_DELAY_S, _PROGRESS_INTERVAL_S = 0.5, 0.1


@contextmanager
def output() -> Iterator[None]:
    """Make stdout line-buffered UTF-8, and exit quietly if its reader, such as `head`, exits."""
    stdout = cast(io.TextIOWrapper, sys.stdout)
    stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    try:
        yield
    except BrokenPipeError:
        # Python flushes stdout once more at exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        raise SystemExit(1) from None


def seconds(text: str) -> float:
    """Parse a number of seconds from the command line."""
    value = float(text.strip().lower().removesuffix("s"))
    if not 0 < value <= MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"give more than 0 and at most {MAX_SECONDS} seconds")
    return value


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that shows the progress of long work, if stderr is a terminal.

    The line is erased when the work is done, so that output can follow it.
    """
    next_s, shown = time.monotonic() + _PROGRESS_DELAY_S, ""

    def show(done: int, total: int) -> None:
        nonlocal next_s, shown
        if done >= total:
            erase()
        elif time.monotonic() >= next_s and sys.stderr.isatty():
            next_s, shown = time.monotonic() + _PROGRESS_INTERVAL_S, f"{label}: {done / total:4.0%}"
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    def erase() -> None:
        nonlocal shown
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
        shown = ""

    try:
        yield show
    finally:
        erase()
