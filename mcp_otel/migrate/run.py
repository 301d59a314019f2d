"""Apply every rule to the files that the user named, one project at a time."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mcp_otel.migrate import guide
from mcp_otel.migrate.contexts import Contexts
from mcp_otel.migrate.diff import Change
from mcp_otel.migrate.discovery import Files
from mcp_otel.migrate.findings import FileProblem, Finding, Status
from mcp_otel.migrate.module import Module
from mcp_otel.migrate.project import Project
from mcp_otel.migrate.rewrites import Rewrite, with_import
from mcp_otel.migrate.rules import (
    adoption,
    include_context,
    instrument,
    log_calls,
    log_messages,
    mocks,
    old_sdk,
    ping,
    revision,
    roots,
    roots_changed,
    sample_calls,
    sampling,
    set_level,
    stand_ins,
    stdout,
    wrappers,
)
from mcp_otel.migrate.servers import Servers
from mcp_otel.migrate.source import TOO_DEEP, Edit, write_atomically

_AUDITS = (
    *(log_messages, include_context, roots, roots_changed, set_level, ping),
    *(stdout, revision, old_sdk),
)


@dataclass(frozen=True)
class Options:
    write: bool
    force: bool = False
    sampling: bool = False
    instrument: bool = False
    strict: bool = False


@dataclass
class Outcome:
    files: int = 0
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def migrate(
    paths: Sequence[Path], options: Options, progress: Callable[[int, int], None]
) -> Outcome:
    """Migrate files and directories. `progress` is called with the files done and the total."""
    outcome, files = Outcome(), Files()
    roots: dict[Path, Path] = {}

    def on_problem(path: Path, problem: FileProblem) -> None:
        outcome.findings.append(problem.finding(path))

    # Outer directories sort first, so a file that is named twice belongs to the wider project.
    for named in sorted(path.resolve() for path in paths):
        for path in files.under(named, on_problem) if named.is_dir() else [named]:
            roots.setdefault(path, files.root_of(path, named))
    projects = defaultdict(list)
    for path, root in roots.items():
        projects[root].append(path)

    for root, targets in projects.items():
        run = _ProjectRun(Project(root, [*files.in_project(root), *targets]), options)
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
    """Migrates the named files of one project, and collects their changes and findings."""

    def __init__(self, project: Project, options: Options) -> None:
        self.changes: list[Change] = []
        self._project, self._options = project, options
        self._contexts = Contexts(project)
        self._servers = Servers(self._contexts)
        self._findings: list[Finding] = []
        self._users: list[Module] = []
        self._first: Module | None = None
        self._rewritten: set[ast.AST] = set()
        self._held = False
        self._movers: dict[Path, Callable[[int], int]] = {}

    @cached_property
    def _wrappers(self) -> list[Finding]:
        return [] if self._options.force else self._unexempt(wrappers.find(self._contexts))

    def migrate(self, path: Path) -> None:
        module = self._project.module(path)
        self._first = self._first or module
        try:
            edits, findings, rewrites = self._plan(module)
        except RecursionError:
            raise FileProblem(TOO_DEEP) from None
        if edits:
            source = module.source
            change = Change(path, source.data, source.edited(edits), source.blocks(edits))
            if self._options.write:
                write_atomically(path, change.before, change.after)
                self._movers[path] = source.line_mover(edits)
            self.changes.append(change)
            self._rewritten.update(rewrite.node for rewrite in rewrites)
        if edits or ("mcp_otel" in module.imported_packages and not module.is_test):
            self._users.append(module)
        self._findings += [
            finding
            for finding in findings
            if finding.status is Status.REWRITE or not module.is_exempt(finding.line)
        ]

    def _plan(self, module: Module) -> tuple[list[Edit], list[Finding], list[Rewrite]]:
        servers = list(instrument.plan(self._servers, module)) if self._options.instrument else []
        planned = list(self._audit(module))
        samples = [step for step in planned if isinstance(step, Rewrite)]
        edits, findings = log_calls.rewrite(self._contexts, module, [*samples, *servers])
        self._findings += self._unexempt(step for step in planned if isinstance(step, Finding))
        findings += [sample.finding for sample in samples]
        if any(finding.status is Status.REWRITE for finding in findings) and self._wrappers:
            self._held = True
            kept = (finding for finding in findings if finding.rule not in log_calls.NOTES)
            edits, findings = with_import(module, servers), list(map(_held_back, kept))
        return edits, findings + [server.finding for server in servers], servers

    def _audit(self, module: Module) -> Iterator[Finding | Rewrite]:
        if self._project.uses_sdk(module):
            find_sampling = sample_calls.plan if self._options.sampling else sampling.find
            yield from find_sampling(self._contexts, module)
            for rule in _AUDITS:
                yield from rule.find(self._contexts, module)
        yield from mocks.find(module) if self._project.sdk_importers else ()

    def findings(self) -> list[Finding]:
        """Return all findings, with the line numbers that hold after any rewrite was written."""
        found = self._findings + (self._wrappers if self._held else [])
        rewrites = [finding for finding in found if finding.status is Status.REWRITE]
        samples = [rewrite for rewrite in rewrites if rewrite.rule == sample_calls.RULE]
        found += [adoption.models(min(samples))] if samples else []
        found += self._set_up()
        if any(rewrite.rule == log_calls.RULE for rewrite in rewrites):
            found += self._unexempt(stand_ins.find(self._contexts))
            # The tests that the rewrite breaks are usually outside the directory that was named.
            listed = set(found)
            for module in self._project.matching(mocks.WORTH_PARSING):
                mocked = self._unexempt(mocks.find(module))
                found += [finding for finding in mocked if finding not in listed]
        return list(map(self._finished, found))

    def _set_up(self) -> Iterator[Finding]:
        """Yield advice on the dependency and the `instrument` call that the project still lacks."""
        if self._users:
            yield from adoption.dependency(self._project.root, self._users)
        is_wanted = self._options.instrument or (self._users and not self._servers.instrumented)
        if is_wanted and (fallback := [*self._users, self._first][0]):
            yield from self._unexempt(instrument.advise(self._servers, self._rewritten, fallback))

    def _finished(self, finding: Finding) -> Finding:
        """Correct a finding's line for the edits, apply `--strict`, and link it to the guide."""
        if finding.path in self._movers:
            finding = replace(finding, line=self._movers[finding.path](finding.line))
        if self._options.strict and finding.rule in revision.RULES:
            finding = replace(finding, status=Status.MANUAL)
        return guide.linked(finding)

    def _unexempt(self, findings: Iterator[Finding]) -> list[Finding]:
        """Drop duplicates, and findings on lines marked `# mcp-otel: ignore`."""
        unique = dict.fromkeys(findings)
        return [
            finding
            for finding in unique
            if not self._project.module(finding.path).is_exempt(finding.line)
        ]


def _held_back(finding: Finding) -> Finding:
    """Turn a rewrite into a manual finding, for a project that wraps its context."""
    if finding.status is not Status.REWRITE:
        return finding
    text = "left: this project wraps its context (the wrapped-context finding)"
    return replace(finding, status=Status.MANUAL, message=text)
