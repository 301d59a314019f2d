"""`mcp-otel migrate`: rewrite context log calls, and list the other deprecated uses."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import json
import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mcp_otel.cli.terminal import output
from mcp_otel.core.mistakes import CommandError
from mcp_otel.core.text import counted, printable
from mcp_otel.migrate.findings import Status

if TYPE_CHECKING:
    from mcp_otel.migrate.run import Outcome

_EXTRA = ("libcst", "pathspec", "rich")


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    if not all(map(find_spec, _EXTRA)):
        raise CommandError(
            "this command needs the extra mcp-otel[migrate]. Install it from the same path or "
            "URL as before, as in: pip install '/path/to/mcp-otel[migrate]'"
        )
    from mcp_otel.migrate.run import migrate

    paths = [_checked(name) for name in options.paths]
    writes = not (options.check or options.diff)
    # Syntax trees are millions of objects that all stay alive, so collecting often is wasted.
    gc.set_threshold(200_000)
    with _progress() as progress:
        outcome = migrate(paths, write=writes, force=options.force, progress=progress)

    with output():
        if options.format == "json":
            _print_json(outcome, written=writes, with_diff=options.diff)
        elif options.diff:
            _print_diff(outcome)
            _print_report(outcome, sys.stderr, written=False)
        else:
            _print_report(outcome, sys.stdout, written=writes)

    statuses = {finding.status for finding in outcome.findings}
    if Status.ERROR in statuses:
        return 2
    return int(options.check and bool(statuses - {Status.ADVICE}))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcp-otel migrate",
        description="Rewrite `await ctx.info(...)` and its relatives to calls on an mcp-otel "
        "logger, and list the other uses of deprecated MCP features.",
        epilog="Exit status: 0; 1 if --check finds work; 2 if a file could not be read, parsed "
        "or written. A line marked `# mcp-otel: ignore` is neither rewritten nor listed.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a Python file, or a directory to search")
    add("--check", action="store_true", help="write nothing; exit 1 if there is work")
    add("--diff", action="store_true", help="write nothing; print a patch, and report on stderr")
    add("--force", action="store_true", help="also rewrite a project that wraps its context")
    add("--format", type=str.lower, choices=("text", "json"), default="text", help="default: text")
    return parser


def _checked(name: str) -> Path:
    try:
        mode = os.stat(name).st_mode  # noqa: PTH116 - `Path("")` would mean this directory.
    except OSError as error:
        raise CommandError(f"{printable(name)}: {error.strerror}.") from None
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        raise CommandError(f"{printable(name)} is neither a file nor a directory.")
    return Path(name)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = "Migrating", BarColumn(), MofNCompleteColumn(), "files"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _name(path: Path) -> str:
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def _patch(outcome: Outcome) -> bytes:
    return b"".join(it.patch(_name(it.path)) for it in outcome.changes)


def _print_diff(outcome: Outcome) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(_patch(outcome))
        sys.stdout.buffer.flush()
        return
    for line in _patch(outcome).splitlines():
        print(printable(line.decode(errors="backslashreplace").expandtabs()))


def _print_json(outcome: Outcome, *, written: bool, with_diff: bool) -> None:
    report = {
        "files": outcome.files,
        "changed": [_name(change.path) for change in outcome.changes],
        "written": written,
        "findings": [dataclasses.asdict(it) | {"path": _name(it.path)} for it in outcome.findings],
    }
    if with_diff:
        report["diff"] = _patch(outcome).decode(errors="surrogateescape")
    print(json.dumps(report, indent=2))


def _print_report(outcome: Outcome, stream: TextIO, *, written: bool) -> None:
    verb = "rewrote" if written else "would rewrite"
    rewrites = [it for it in outcome.findings if it.status is Status.REWRITE]
    # One line a file says enough of what is done, and what is to do comes last, in view.
    first_lines = {it.path: it.line for it in reversed(rewrites)}
    lines = [
        f"{_name(path)}:{first_lines[path]}: {verb} {counted(calls, 'log call')}"
        for path, calls in Counter(it.path for it in rewrites).items()
    ]
    for status in Status.ADVICE, Status.MANUAL, Status.ERROR:
        lines += [
            f"{_name(it.path)}:{it.line}: {status} [{it.rule}] {it.message}."
            for it in sorted(outcome.findings, key=lambda it: it.rule)
            if it.status is status
        ]
    totals = Counter(it.status for it in outcome.findings)
    lines.append(
        f"Read {counted(outcome.files, 'file')}: {verb} {counted(len(rewrites), 'log call')} "
        f"in {counted(len(outcome.changes), 'file')}; {totals[Status.MANUAL]:,} manual, "
        f"{totals[Status.ADVICE]:,} advice, {counted(totals[Status.ERROR], 'error')}."
    )
    print(*map(printable, lines), sep="\n", file=stream)
