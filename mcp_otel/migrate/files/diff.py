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


class ChangedLines(NamedTuple):
    """A run of changed lines: old lines `start` to `end`, from 0, grow by `gain` lines."""

    start: int
    end: int
    added: int


@dataclass(frozen=True)
class FileChange:
    """One file's content before and after the rewrite."""

    path: Path
    before: bytes
    after: bytes
    blocks: list[ChangedLines]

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
        for group in _group_into_hunks(self.blocks):
            first = done = max(0, group[0].start - _CONTEXT_LINES)
            last = min(len(old), group[-1].end + _CONTEXT_LINES)
            new_length = last - first + sum(block.added for block in group)
            yield b"@@ -%d,%d +%d,%d @@\n" % (
                first + 1,
                last - first,
                first + shift + 1,
                new_length,
            )
            for start, end, added in group:
                yield from (b" " + line for line in old[done:start])
                yield from (b"-" + line for line in old[start:end])
                yield from (b"+" + line for line in new[start + shift : end + shift + added])
                done, shift = end, shift + added
            yield from (b" " + line for line in old[done:last])


def _group_into_hunks(blocks: list[ChangedLines]) -> list[list[ChangedLines]]:
    """Group blocks into hunks: merge those that touch, and group those whose context overlaps."""
    groups: list[list[ChangedLines]] = []
    for block in blocks:
        previous = groups[-1][-1] if groups else None
        if previous is None or block.start - previous.end > 2 * _CONTEXT_LINES:
            groups.append([block])
        elif block.start <= previous.end:
            groups[-1][-1] = ChangedLines(previous.start, block.end, previous.added + block.added)
        else:
            groups[-1].append(block)
    return groups
