"""`mcp-otel migrate`: rewrite context log calls, and list the other deprecated uses."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import json
import os
import stat
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mcp_otel.cli.terminal import output
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import counted, printable
from mcp_otel.migrate.findings import Finding, Status

if TYPE_CHECKING:
    from mcp_otel.migrate.run import MigrationResult

_REQUIRED_PACKAGES = ("libcst", "pathspec", "rich")
_NOUN_BY_RULE = {"log-call": "log call", "sampling": "sampling call", "instrument": "server"}
_MAX_REPEATS = 20
_REPEATS_SHOWN = 3


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    if not all(map(find_spec, _REQUIRED_PACKAGES)):
        raise CommandError(
            "this command needs the extra mcp-otel[migrate]. Install it from the same path or "
            "URL as before, as in: pip install '/path/to/mcp-otel[migrate]'"
        )
    from mcp_otel.migrate.run import Options, migrate

    paths = [_existing_path(name) for name in options.paths]
    writes = not (options.check or options.diff)
    chosen = Options(writes, options.force, options.sampling, options.instrument, options.strict)
    # The syntax trees are millions of objects that stay alive, so frequent collection is wasted.
    gc.set_threshold(200_000)
    with _progress() as progress:
        result = migrate(paths, chosen, progress)

    with output():
        if options.format == "json":
            _print_json(result, written=writes, with_diff=options.diff)
        elif options.diff:
            _print_diff(result)
            _print_report(result, sys.stderr, written=False)
        else:
            _print_report(result, sys.stdout, written=writes)

    statuses = {finding.status for finding in result.findings}
    if Status.ERROR in statuses:
        return 2
    return int(options.check and bool(statuses - {Status.ADVICE}))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcp-otel migrate",
        description="Rewrite `await ctx.info(...)` and its relatives to calls on an mcp-otel "
        "logger, and list what else is deprecated or cannot work on protocol 2026-07-28. A line "
        "marked `# mcp-otel: ignore` is neither rewritten nor listed. The exit status is 1 if "
        "--check finds work, and 2 if a file could not be read, parsed or written.",
        epilog="example: mcp-otel migrate --instrument --diff src",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a Python file, or a directory to search")
    add("--check", action="store_true", help="write nothing; exit 1 if there is work")
    add("--diff", action="store_true", help="write nothing; print a patch, and report on stderr")
    add("--instrument", action="store_true", help="also instrument the outermost server")
    add("--sampling", action="store_true", help="also rewrite plain `ctx.sample` to `generate`")
    add("--strict", action="store_true", help="what cannot work on 2026-07-28 fails --check too")
    add("--force", action="store_true", help="also rewrite a project that wraps its context")
    add("--format", type=str.lower, choices=("text", "json"), default="text", help="default: text")
    return parser


def _existing_path(name: str) -> Path:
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


def _patch(result: MigrationResult) -> bytes:
    return b"".join(change.patch(_name(change.path)) for change in result.changes)


def _print_diff(result: MigrationResult) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(_patch(result))
        sys.stdout.buffer.flush()
        return
    for line in _patch(result).splitlines():
        print(printable(line.decode(errors="backslashreplace").expandtabs()))


def _print_json(result: MigrationResult, *, written: bool, with_diff: bool) -> None:
    report = {
        "files": result.files,
        "changed": [_name(change.path) for change in result.changes],
        "written": written,
        "findings": [
            dataclasses.asdict(finding) | {"path": _name(finding.path)}
            for finding in result.findings
        ],
    }
    if with_diff:
        report["diff"] = _patch(result).decode(errors="surrogateescape")
    print(json.dumps(report, indent=2))


def _print_report(result: MigrationResult, stream: TextIO, *, written: bool) -> None:
    verb = "rewrote" if written else "would rewrite"
    rewrites = [finding for finding in result.findings if finding.status is Status.REWRITE]
    # Rewrites get one line for each file. Remaining work is printed last, where it stays in view.
    lines = []
    for path, group in groupby(rewrites, key=lambda finding: finding.path):
        done = list(group)
        lines.append(f"{_name(path)}:{done[0].line}: {verb} {_counts(done)}")
    lines += _remaining_work(
        [finding for finding in result.findings if finding.status != Status.REWRITE]
    )
    totals = Counter(finding.status for finding in result.findings)
    lines.append(
        f"Read {counted(result.files, 'file')}: {verb} {_counts(rewrites)} "
        f"in {counted(len(result.changes), 'file')}; {totals[Status.MANUAL]:,} manual, "
        f"{totals[Status.ADVICE]:,} advice, {counted(totals[Status.ERROR], 'error')}."
    )
    print(*map(printable, lines), sep="\n", file=stream)


def _counts(rewrites: list[Finding]) -> str:
    rules = Counter(rewrite.rule for rewrite in rewrites) or {"log-call": 0}
    return " and ".join(
        counted(rules[rule], _NOUN_BY_RULE[rule]) for rule in _NOUN_BY_RULE if rule in rules
    )


def _remaining_work(findings: list[Finding]) -> Iterator[str]:
    """Yield a line for each finding, but summarise a finding that repeats many times."""
    repeats = defaultdict(list)
    for finding in findings:
        repeats[finding.rule, finding.message].append(finding)
    for finding in findings:
        group = repeats[finding.rule, finding.message]
        start = f"{_name(finding.path)}:{finding.line}: {finding.status} [{finding.rule}]"
        is_many = len(group) > _MAX_REPEATS and finding.status is not Status.ERROR
        if not is_many or any(finding is shown for shown in group[:_REPEATS_SHOWN]):
            yield f"{start} {finding.message}."
        elif finding is group[_REPEATS_SHOWN]:
            files = counted(len({member.path for member in group}), "file")
            yield (
                f"{start} the same again: {len(group):,} times in all, in {files}. "
                "--format json lists each."
            )
