"""The figures that a release is held to. Each part reports its own, and the table comes last."""

from collections.abc import Sequence
from statistics import median

from benchmarks.contestants import heading, row, spread

_rows: list[tuple[str, str, float, str]] = []


def report(figure: str, rounds: Sequence[float], *, limit: float, digits: int = 2) -> None:
    """Take a figure's value in each round, and the value that it must not exceed."""
    if not rounds:
        verdict = "not measured"
    elif min(rounds) <= limit < max(rounds):
        side = "met" if median(rounds) <= limit else "missed"
        verdict = f"{side} in {sum((value <= limit) == (side == 'met') for value in rounds)}"
        verdict += f" of {len(rounds)} rounds"
    else:
        verdict = "met" if max(rounds) <= limit else "missed"
    _rows.append((figure, spread(rounds, digits), limit, verdict))


def print_table() -> None:
    if _rows:
        heading("Targets", "", "Measured", "At most", "")
    for cells in _rows:
        row(*cells)
