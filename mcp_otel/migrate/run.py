"""Apply every rule to the files that the user named, one project at a time."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mcp_otel.migrate import guide
from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.analysis.module import Module
from mcp_otel.migrate.analysis.project import Project
from mcp_otel.migrate.analysis.servers import ProjectServers
from mcp_otel.migrate.editing.rewrites import PlannedRewrite, edits_with_import
from mcp_otel.migrate.files.diff import FileChange
from mcp_otel.migrate.files.discovery import FileFinder
from mcp_otel.migrate.files.source import TOO_DEEP, Edit, write_atomically
from mcp_otel.migrate.findings import FileError, Finding, Status
from mcp_otel.migrate.rules import (
    include_context,
    instrument,
    log_calls,
    log_messages,
    mocked_context,
    old_sdk,
    ping,
    requirements,
    revision,
    roots,
    roots_changed,
    sample_calls,
    sampling,
    set_level,
    stand_ins,
    stdout,
    wrapped_context,
)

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
class MigrationResult:
    files: int = 0
    changes: list[FileChange] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def migrate(
    paths: Sequence[Path], options: Options, progress: Callable[[int, int], None]
) -> MigrationResult:
    """Migrate files and directories. `progress` is called with the files done and the total."""
    result, files = MigrationResult(), FileFinder()
    roots: dict[Path, Path] = {}

    def on_problem(path: Path, problem: FileError) -> None:
        result.findings.append(problem.finding(path))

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
            progress(result.files, len(roots))
            result.files += 1
            try:
                run.migrate(path)
            except FileError as problem:
                on_problem(path, problem)
        result.changes += run.changes
        result.findings += run.findings()
    result.findings.sort()
    return result


class _ProjectRun:
    """Migrates the named files of one project, and collects their changes and findings."""

    def __init__(self, project: Project, options: Options) -> None:
        self.changes: list[FileChange] = []
        self._project, self._options = project, options
        self._contexts = ContextAnalysis(project)
        self._servers = ProjectServers(self._contexts)
        self._findings: list[Finding] = []
        self._importers: list[Module] = []
        self._first_module: Module | None = None
        self._rewritten: set[ast.AST] = set()
        self._is_blocked_by_wrapper = False
        self._line_mappers: dict[Path, Callable[[int], int]] = {}

    @cached_property
    def _wrapper_findings(self) -> list[Finding]:
        return (
            [] if self._options.force else self._not_ignored(wrapped_context.find(self._contexts))
        )

    def migrate(self, path: Path) -> None:
        module = self._project.module(path)
        self._first_module = self._first_module or module
        try:
            edits, findings, rewrites = self._plan(module)
        except RecursionError:
            raise FileError(TOO_DEEP) from None
        if edits:
            source = module.source
            change = FileChange(path, source.data, source.edited(edits), source.blocks(edits))
            if self._options.write:
                write_atomically(path, change.before, change.after)
                self._line_mappers[path] = source.line_mapper(edits)
            self.changes.append(change)
            self._rewritten.update(rewrite.node for rewrite in rewrites)
        if edits or ("mcp_otel" in module.imported_packages and not module.is_test):
            self._importers.append(module)
        self._findings += [
            finding
            for finding in findings
            if finding.status is Status.REWRITE or not module.is_ignored(finding.line)
        ]

    def _plan(self, module: Module) -> tuple[list[Edit], list[Finding], list[PlannedRewrite]]:
        servers = list(instrument.plan(self._servers, module)) if self._options.instrument else []
        planned = list(self._audit(module))
        samples = [step for step in planned if isinstance(step, PlannedRewrite)]
        edits, findings = log_calls.rewrite(self._contexts, module, [*samples, *servers])
        self._findings += self._not_ignored(step for step in planned if isinstance(step, Finding))
        findings += [sample.finding for sample in samples]
        if any(finding.status is Status.REWRITE for finding in findings) and self._wrapper_findings:
            self._is_blocked_by_wrapper = True
            kept = (finding for finding in findings if finding.rule not in log_calls.REMARK_RULES)
            edits, findings = edits_with_import(module, servers), list(map(_as_blocked, kept))
        return edits, findings + [server.finding for server in servers], servers

    def _audit(self, module: Module) -> Iterator[Finding | PlannedRewrite]:
        if self._project.uses_sdk(module):
            find_sampling = sample_calls.plan if self._options.sampling else sampling.find
            yield from find_sampling(self._contexts, module)
            for rule in _AUDITS:
                yield from rule.find(self._contexts, module)
        yield from mocked_context.find(module) if self._project.sdk_importers else ()

    def findings(self) -> list[Finding]:
        """Return all findings, with the line numbers that hold after any rewrite was written."""
        found = self._findings + (self._wrapper_findings if self._is_blocked_by_wrapper else [])
        rewrites = [finding for finding in found if finding.status is Status.REWRITE]
        samples = [rewrite for rewrite in rewrites if rewrite.rule == sample_calls.RULE]
        found += [requirements.models(min(samples))] if samples else []
        found += self._setup_advice()
        if any(rewrite.rule == log_calls.RULE for rewrite in rewrites):
            found += self._not_ignored(stand_ins.find(self._contexts))
            # The tests that the rewrite breaks are usually outside the directory that was named.
            listed = set(found)
            for module in self._project.matching(mocked_context.TEXT_PATTERN):
                mocked = self._not_ignored(mocked_context.find(module))
                found += [finding for finding in mocked if finding not in listed]
        return list(map(self._finalize, found))

    def _setup_advice(self) -> Iterator[Finding]:
        """Yield advice on the dependency and the `instrument` call that the project still lacks."""
        if self._importers:
            yield from requirements.dependency(self._project.root, self._importers)
        is_wanted = self._options.instrument or (self._importers and not self._servers.instrumented)
        if is_wanted and (fallback := [*self._importers, self._first_module][0]):
            yield from self._not_ignored(
                instrument.advise(self._servers, self._rewritten, fallback)
            )

    def _finalize(self, finding: Finding) -> Finding:
        """Correct a finding's line for the edits, apply `--strict`, and link it to the guide."""
        if finding.path in self._line_mappers:
            finding = replace(finding, line=self._line_mappers[finding.path](finding.line))
        if self._options.strict and finding.rule in revision.RULES:
            finding = replace(finding, status=Status.MANUAL)
        return guide.with_guide_link(finding)

    def _not_ignored(self, findings: Iterator[Finding]) -> list[Finding]:
        """Drop duplicates, and findings on lines marked `# mcp-otel: ignore`."""
        unique = dict.fromkeys(findings)
        return [
            finding
            for finding in unique
            if not self._project.module(finding.path).is_ignored(finding.line)
        ]


def _as_blocked(finding: Finding) -> Finding:
    """Turn a rewrite into a manual finding, for a project that wraps its context."""
    if finding.status is not Status.REWRITE:
        return finding
    text = "left: this project wraps its context (the wrapped-context finding)"
    return replace(finding, status=Status.MANUAL, message=text)
