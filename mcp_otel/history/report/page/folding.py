"""Fold a long list of steps into a few rows, in which the failed and the slow steps stay apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from statistics import median

MAX_UNFOLDED = 30
_SLOW_SHARE, _SLOW_FACTOR = 0.05, 4
"""A step is slow if it takes this share of the whole, or this many times as long as its like."""
_KEPT_ANCESTORS = 3
_NUMBER_OR_ID = re.compile(r"\b[0-9a-f-]{8,}\b|\d+")


@dataclass(slots=True, eq=False)
class Step:
    """A span or a call or, if it has a `level`, a log. `tone` is empty if it went well."""

    text: str
    start_ns: int
    end_ns: int
    tone: str = ""
    error: str = ""
    level: str = ""
    fields: list[str] = field(default_factory=list)
    traceback: list[str] = field(default_factory=list)
    parent: "Step | None" = None
    is_named: bool = False
    """Whether `text` is made of names, in which even a digit tells steps apart."""

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    @property
    def kind(self) -> tuple[str, ...]:
        """What the repeats of a step have in common."""
        text = self.text if self.is_named else _NUMBER_OR_ID.sub("#", self.text)
        return self.level, self.tone, text, self.error and _NUMBER_OR_ID.sub("#", self.error)


Rows = list[tuple[int, list[Step]]]
"""Each row's depth and its steps, from top to bottom."""


def fold(steps: list[Step], max_rows: int) -> Rows:
    """Return rows, which exceed `max_rows` only to set kept steps apart. Parents come first."""
    if len(steps) <= min(max_rows, MAX_UNFOLDED):
        return _grouped(steps, lambda step: step)
    kinds = {step: step.kind for step in steps}
    kept = {steps[0], *_failed(kinds, max_rows // 2), *_slow(kinds, max_rows // 4)}
    for _ in range(_KEPT_ANCESTORS):
        kept |= {step.parent for step in kept if step.parent}
    rows = _grouped(steps, lambda step: step if step in kept else kinds[step])
    if len(rows) <= max_rows:
        return rows
    # Too few of the steps are alike, so all that lies between two kept steps becomes one row.
    keys: dict[Step, Hashable] = {}
    last_kept = steps[0]
    for step in steps:
        last_kept = step if step in kept else last_kept
        keys[step] = step if step in kept else (last_kept, bool(step.level), step.tone)
    return _grouped(steps, keys.__getitem__, parents=kept)


def _failed(kinds: dict[Step, tuple[str, ...]], limit: int) -> list[Step]:
    """Of too many failures, return the last of each kind. The rest are folded as failures."""
    failed = [step for step in kinds if step.tone or step.traceback]
    if len(failed) > limit:
        failed = list({kinds[step]: step for step in failed}.values())
        failed.sort(key=lambda step: (bool(step.traceback), not step.level))
    return failed[-limit:]


def _slow(kinds: dict[Step, tuple[str, ...]], limit: int) -> list[Step]:
    """Return the slow steps that spent the most time outside their children."""
    own_ns = {step: step.duration_ns for step in kinds if not step.level}
    durations = defaultdict(list)
    for step in own_ns:
        durations[kinds[step]].append(step.duration_ns)
        if step.parent in own_ns:
            own_ns[step.parent] -= step.duration_ns
    whole_ns = max(step.end_ns for step in kinds) - min(step.start_ns for step in kinds)
    slow_ns = {
        kind: min(_SLOW_FACTOR * median(found), _SLOW_SHARE * whole_ns)
        for kind, found in durations.items()
    }
    ranked = sorted(own_ns, key=own_ns.__getitem__, reverse=True)
    return [step for step in ranked if step.duration_ns > slow_ns[kinds[step]]][:limit]


def _grouped(
    steps: list[Step], key: Callable[[Step], Hashable], parents: set[Step] | None = None
) -> Rows:
    """Put siblings with the same key in one row. If given, only `parents` have rows under them."""
    # A row is known by its first step.
    children: defaultdict[Step | None, dict[Hashable, list[Step]]] = defaultdict(dict)
    above: dict[Step | None, Step | None] = {None: None}
    for step in steps:
        row = children[above[step.parent]].setdefault(key(step), [])
        row.append(step)
        above[step] = row[0] if parents is None or step in parents else above[step.parent]

    def under(parent: Step | None, depth: int) -> Iterator[tuple[int, list[Step]]]:
        return ((depth, row) for row in reversed(children[parent].values()))

    rows, stack = [], list(under(None, 0))
    while stack:
        depth, row = stack.pop()
        rows.append((depth, row))
        stack += under(row[0], depth + 1)
    return rows
