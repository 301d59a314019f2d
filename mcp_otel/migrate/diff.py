"""Show a change as a patch that `git apply` and `patch -p1` accept.

The edits say which lines changed. `difflib` would search for them again, in quadratic time.
"""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_CONTEXT_LINES = 3


class Block(NamedTuple):
    """A run of changed lines: old lines `start` to `end`, from 0, grow by `gain` lines."""

    start: int
    end: int
    gain: int


@dataclass(frozen=True)
class Change:
    """One file's content before and after the rewrite."""

    path: Path
    before: bytes
    after: bytes
    blocks: list[Block]

    def patch(self, name: str) -> bytes:
        """Return the patch as bytes, so that it keeps the file's encoding and line ends."""
        label = os.fsencode(name) + (b"\t" if " " in name else b"")
        lines = [b"--- a/%s\n+++ b/%s\n" % (label, label), *self._hunks()]
        return b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            for line in lines
        )

    def _hunks(self) -> Iterator[bytes]:
        old, new = io.BytesIO(self.before).readlines(), io.BytesIO(self.after).readlines()
        shift = 0
        for group in _groups(self.blocks):
            first = done = max(0, group[0].start - _CONTEXT_LINES)
            last = min(len(old), group[-1].end + _CONTEXT_LINES)
            grown = last - first + sum(block.gain for block in group)
            yield b"@@ -%d,%d +%d,%d @@\n" % (first + 1, last - first, first + shift + 1, grown)
            for start, end, gain in group:
                yield from (b" " + line for line in old[done:start])
                yield from (b"-" + line for line in old[start:end])
                yield from (b"+" + line for line in new[start + shift : end + shift + gain])
                done, shift = end, shift + gain
            yield from (b" " + line for line in old[done:last])


def _groups(blocks: list[Block]) -> list[list[Block]]:
    """Group blocks into hunks: merge those that touch, and group those whose context overlaps."""
    groups: list[list[Block]] = []
    for block in blocks:
        previous = groups[-1][-1] if groups else None
        if previous is None or block.start - previous.end > 2 * _CONTEXT_LINES:
            groups.append([block])
        elif block.start <= previous.end:
            groups[-1][-1] = Block(previous.start, block.end, previous.gain + block.gain)
        else:
            groups[-1].append(block)
    return groups
