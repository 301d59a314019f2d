"""The files of one project, parsed on demand, and how they import each other.

A verdict on one file depends on others: the context's type may be imported, and a class in a
file that the user did not name may filter every message.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mcp_otel.migrate.analysis.module import Module
from mcp_otel.migrate.files.source import Source, read_bytes
from mcp_otel.migrate.findings import FileError

SDK_PACKAGES = frozenset({"mcp", "mcp_types", "fastmcp"})
_SERVER_PART = re.compile(r"(fast)?mcp\.server\b.*|fastmcp(\.(FastMCP|Context|\*))?")
_SERVER_CLASS = re.compile(r"(fast)?mcp\.(.*\.)?(FastMCP|MCPServer|Server|Context)")
_TEST_SUITE = re.compile(r"(^|/)(tests?/|conftest\.py$)")
_TEST_NAME = re.compile(r"test_.*|.*_test|tests")
_TEST_CODE = re.compile(rb"\b(pytest|unittest|assert)\b")


class Project:
    """The Python files under one project root."""

    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self.root = root
        self.paths = sorted(set(paths))
        self._known = set(self.paths)
        self._packages = {path.parent for path in self.paths if path.name == "__init__.py"}
        self._directories = {parent for path in self.paths for parent in path.parents}
        self._modules: dict[Path, Module | FileError] = {}
        self._contents: dict[Path, bytes] = {}

    def module(self, path: Path) -> Module:
        """Return the parsed file, or raise `FileError`."""
        if path not in self._modules:
            try:
                source = Source(self._content(path))
                self._modules[path] = Module(path, source, is_test=self._is_test(path))
            except FileError as problem:
                self._modules[path] = problem
        found = self._modules[path]
        if isinstance(found, FileError):
            raise found
        return found

    def _is_test(self, path: Path) -> bool:
        # A server may have a tool in `test_runner.py`, so the file's content must look like a test
        # too.
        return bool(
            _TEST_SUITE.search(path.relative_to(self.root).as_posix())
            or (_TEST_NAME.fullmatch(path.stem) and _TEST_CODE.search(self._content(path)))
        )

    def _content(self, path: Path) -> bytes:
        if path not in self._contents:
            self._contents[path] = read_bytes(path)
        return self._contents[path]

    def paths_matching(self, pattern: str) -> Iterator[Path]:
        search = re.compile(pattern.encode()).search
        for path in self.paths:
            with suppress(FileError):
                if search(self._content(path)):
                    yield path

    def matching(self, pattern: str) -> Iterator[Module]:
        """Yield the modules whose text matches, without parsing the others."""
        return self._readable(self.paths_matching(pattern))

    def _readable(self, paths: Iterable[Path]) -> Iterator[Module]:
        for path in paths:
            with suppress(FileError):
                yield self.module(path)

    def locate(self, importer: Module, dotted: str) -> tuple[Module | None, list[str]] | None:
        """Split an imported name into a module of this project and the attributes after it.

        Return None if the name belongs to another distribution. The module is None if it belongs to
        this project but cannot be found or read.
        """
        name = dotted.lstrip(".")
        parts, level = name.split("."), len(dotted) - len(name)
        directory = importer.path.parts[:-1]
        if level:
            bases = [directory[: max(0, len(directory) - level + 1)]]
        elif parts[0] in SDK_PACKAGES or parts[0] in sys.stdlib_module_names:
            return None
        else:
            # A script's own directory is on `sys.path`, and any directory above it may be.
            depths = range(len(directory), len(self.root.parts) - 2, -1)
            bases = [*self._import_roots, *(directory[:depth] for depth in depths)]
        for base in bases:
            for end in range(len(parts), -1 if level else 0, -1):
                if path := self._importable.get((*base, *parts[:end])):
                    return next(self._readable([path]), None), parts[end:]
        return (None, []) if level else None

    @cached_property
    def _importable(self) -> dict[tuple[str, ...], Path]:
        modules = {path.with_suffix("").parts: path for path in self.paths}
        return modules | {
            path.parent.parts: path for path in self.paths if path.name == "__init__.py"
        }

    @cached_property
    def _import_roots(self) -> list[tuple[str, ...]]:
        tops = {self.top_package(package / "__init__.py") for package in self._packages}
        roots = {self.root, self.root / "src", *(top.parent for top in tops)}
        return sorted(root.parts for root in roots)

    def top_package(self, path: Path) -> Path:
        """Return the outermost package around a file, or its directory if there is none."""
        packages = [parent for parent in path.parents if parent in self._packages]
        return packages[-1] if packages else path.parent

    @cached_property
    def sdk_importers(self) -> list[Module]:
        candidates = self.matching(r"(from\s|import\s|,)\s*(fast)?mcp(_types)?\b")
        return [module for module in candidates if module.imported_packages & SDK_PACKAGES]

    @cached_property
    def _sdk_packages(self) -> set[Path]:
        return {self.top_package(module.path) for module in self.sdk_importers}

    def uses_sdk(self, module: Module) -> bool:
        """Whether the module's package imports an MCP SDK, or a server imports the module."""
        return self.top_package(module.path) in self._sdk_packages or module in self.server_modules

    @cached_property
    def server_modules(self) -> set[Module]:
        """The modules that import an SDK's server side, and the project modules they import."""
        pending = [
            importer
            for importer in self.sdk_importers
            if not importer.is_test and _is_server_side(importer)
        ]
        reached = set(pending)
        for module in pending:
            for name in module.imports:
                imported, _ = self.locate(module, name) or (None, [])
                if imported and imported not in reached and not _is_command_line(imported):
                    reached.add(imported)
                    pending.append(imported)
        return reached

    @cached_property
    def star_imported(self) -> set[Module]:
        """The modules whose public names another module takes with `import *`."""
        found = (
            self.locate(module, name)
            for module in self.matching(r"import\s*\*")
            for name in module.imports
            if name.endswith("*")
        )
        return {place[0] for place in found if place and place[0]}

    def has_submodule(self, module: Module, name: str) -> bool:
        directory = module.path.parent
        return module.path.name == "__init__.py" and (
            directory / f"{name}.py" in self._known or directory / name in self._directories
        )


def _is_server_side(module: Module) -> bool:
    pattern = _SERVER_CLASS if _is_command_line(module) else _SERVER_PART
    return any(map(pattern.fullmatch, module.imports))


def _is_command_line(module: Module) -> bool:
    return not module.imported_packages.isdisjoint({"argparse", "click", "typer"})
