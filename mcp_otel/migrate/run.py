"""Apply every rule to the files that the user named, one project at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mcp_otel.migrate.contexts import Contexts
from mcp_otel.migrate.diff import Change
from mcp_otel.migrate.files import Files
from mcp_otel.migrate.findings import FileProblem, Finding, Status
from mcp_otel.migrate.module import Module
from mcp_otel.migrate.project import Project
from mcp_otel.migrate.rules import (
    adoption,
    include_context,
    log_calls,
    log_messages,
    mocks,
    ping,
    roots,
    roots_changed,
    sampling,
    set_level,
    stand_ins,
    stdout,
    wrappers,
)
from mcp_otel.migrate.source import TOO_DEEP, write_atomically

_AUDITS = (log_messages, sampling, include_context, roots, roots_changed, set_level, ping, stdout)


@dataclass
class Outcome:
    files: int = 0
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def migrate(
    paths: Sequence[Path], *, write: bool, force: bool, progress: Callable[[int, int], None]
) -> Outcome:
    """Migrate files and directories. `progress` is told how many files are done, of how many."""
    outcome, files = Outcome(), Files()
    roots: dict[Path, Path] = {}

    def on_problem(path: Path, problem: FileProblem) -> None:
        outcome.findings.append(problem.finding(path))

    # Outer directories first, so that a file named twice belongs to the wider project.
    for named in sorted(path.resolve() for path in paths):
        for path in files.under(named, on_problem) if named.is_dir() else [named]:
            roots.setdefault(path, files.root_of(path, named))
    projects = defaultdict(list)
    for path, root in roots.items():
        projects[root].append(path)

    for root, targets in projects.items():
        run = _ProjectRun(Project(root, [*files.in_project(root), *targets]), write, force)
        for path in targets:
            progress(outcome.files, len(roots))
            outcome.files += 1
            try:
                run.migrate(path)
            except FileProblem as problem:
                on_problem(path, problem)
        outcome.changes += run.changes
        outcome.findings += run.findings()
    outcome.findings.sort()
    return outcome


class _ProjectRun:
    def __init__(self, project: Project, write: bool, force: bool) -> None:
        self.changes: list[Change] = []
        self._project, self._write, self._force = project, write, force
        self._contexts = Contexts(project)
        self._findings: list[Finding] = []
        self._users: list[Module] = []
        self._held = False
        self._movers: dict[Path, Callable[[int], int]] = {}

    @cached_property
    def _wrappers(self) -> list[Finding]:
        return [] if self._force else self._unexempt(wrappers.find(self._contexts))

    def migrate(self, path: Path) -> None:
        module = self._project.module(path)
        try:
            edits, findings = log_calls.rewrite(self._contexts, module)
            self._findings += self._unexempt(self._audit(module))
            is_held = bool(edits and self._wrappers)
        except RecursionError:
            raise FileProblem(TOO_DEEP) from None
        if is_held:
            self._held = True
            findings = [_held_back(it) for it in findings if it.rule not in log_calls.NOTES]
        elif edits:
            source = module.source
            change = Change(path, source.data, source.edited(edits), source.blocks(edits))
            if self._write:
                write_atomically(path, change.before, change.after)
                self._movers[path] = source.line_mover(edits)
            self.changes.append(change)
            self._users.append(module)
        elif "mcp_otel" in module.imported_packages and not module.is_test:
            self._users.append(module)
        self._findings += [
            it for it in findings if it.status is Status.REWRITE or not module.is_exempt(it.line)
        ]

    def _audit(self, module: Module) -> Iterator[Finding]:
        if self._project.uses_sdk(module):
            for rule in _AUDITS:
                yield from rule.find(self._contexts, module)
        yield from mocks.find(module) if self._project.sdk_importers else ()

    def findings(self) -> list[Finding]:
        """Lines are those of the files as they are now, which is after any write."""
        found = self._findings + (self._wrappers if self._held else [])
        if self._users:
            found += adoption.find(self._contexts, self._users)
        if self.changes:
            found += self._unexempt(stand_ins.find(self._contexts))
            # The tests that will fail are usually outside the directory that was named.
            listed = set(found)
            for module in self._project.matching(mocks.WORTH_PARSING):
                found += [it for it in self._unexempt(mocks.find(module)) if it not in listed]
        return [
            replace(it, line=self._movers[it.path](it.line)) if it.path in self._movers else it
            for it in found
        ]

    def _unexempt(self, findings: Iterator[Finding]) -> list[Finding]:
        unique = dict.fromkeys(findings)
        return [it for it in unique if not self._project.module(it.path).is_exempt(it.line)]


def _held_back(finding: Finding) -> Finding:
    if finding.status is not Status.REWRITE:
        return finding
    text = "left: this project wraps its context (see wrapped-context)"
    return replace(finding, status=Status.MANUAL, message=text)
