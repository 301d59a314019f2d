"""Make a large history from copies of a real server's, each with its own ids, time and name."""

import gzip
import os
import re
from pathlib import Path

from mcp_otel.history.files import layout
from tests.history.made import Made

STEP_S = 1000
"""A copy is moved back by a multiple of this, which changes only the first digits of a time."""


def write_copies(
    source: Path, folder: Path, *, processes: int, repeats: int, days: int, servers: int = 10
) -> None:
    """Spread processes of `servers` over `days`. Each has `repeats` copies of the source.

    The servers run at the same times, as under one host, unless each has only one process.
    """
    folder.mkdir()
    files = [
        (file, gzip.decompress(file.path.read_bytes())) for file in layout.listing(source).files
    ]
    together = servers if processes > servers else 1
    steps_between = days * 86_400 / STEP_S / (processes // together)
    for process in range(processes):
        first_step = int(process // together * steps_between)
        steps = range(first_step + repeats - 1, first_step - 1, -1)
        for number, (file, text) in enumerate(files):
            named = text.replace(b'"bench"', b'"server-%d"' % (process % servers))
            copies = (
                _moved(named, file, step, process * repeats + step - first_step) for step in steps
            )
            start_s, end_s = file.start_s - steps[0] * STEP_S, file.end_s - steps[-1] * STEP_S
            name = layout.data_name(start_s, f"{process:012x}", number, file.signal)
            path = layout.compressed(folder / name)
            path.write_bytes(gzip.compress(b"".join(copies), 3))
            os.utime(path, (end_s, end_s))


def write_trouble(folder: Path, *, calls: int, days: int) -> str:
    """Add a server whose calls are slow and fail, for searches to find. Return one's trace."""
    for day in reversed(range(days)):
        with Made(folder, "troubled") as made:
            for call in reversed(range(day, calls, days)):
                ago = day * 86_400 + 60 + call
                trace = made.call("pay", "failed", "no card", ago=ago, ms=2000, logs=["paying"] * 3)
    return str(trace)


def _moved(text: bytes, file: layout.HistoryFile, steps: int, copy: int) -> bytes:
    for digits in range(int(file.start_s) // STEP_S - 1, int(file.end_s) // STEP_S + 1):
        text = text.replace(b'Nano":"%d' % digits, b'Nano":"%d' % (digits - steps))
    return re.sub(rb'"traceId":"....', b'"traceId":"%04x' % copy, text)
