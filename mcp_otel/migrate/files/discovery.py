"""Find the Python files under a path, and the project that each belongs to."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from mcp_otel.migrate.findings import FileError

_SKIPPED_DIRECTORIES = {".git", ".hg", ".svn", "__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_PROJECT_MARKERS = ("pyproject.toml", "setup.cfg", ".git")

_IgnoreRules = tuple[tuple[Path, GitIgnoreSpec], ...]


class FileFinder:
    """Finds files for one run, and caches each directory's ignore rules and project root."""

    def __init__(self) -> None:
        self._ignore_rules = cache(self._read_ignore_rules)
        self._project_root = cache(self._find_project_root)

    def under(
        self, directory: Path, on_problem: Callable[[Path, FileError], None] | None = None
    ) -> Iterator[Path]:
        """Yield the `.py` files below, skipping environments, symlinks and what git ignores."""

        def on_error(error: OSError) -> None:
            if on_problem:
                problem = FileError(f"it cannot be listed ({error.strerror})")
                on_problem(Path(error.filename), problem)

        for name, directories, names in os.walk(directory, onerror=on_error):
            here = Path(name)
            directories[:] = sorted(
                child for child in directories if not self._is_skipped(here / child)
            )
            yield from self._python_files(here, names)

    def _python_files(self, directory: Path, names: list[str]) -> Iterator[Path]:
        for path in (directory / name for name in sorted(names) if name.endswith(".py")):
            if (
                _check_or_false(path.is_file)
                and not path.is_symlink()
                and not self._is_ignored(path, "")
            ):
                yield path

    def root_of(self, file: Path, named: Path) -> Path:
        """Return the directory of the project of `file`, which was found through `named`."""
        root = self._project_root(file.parent) or (file.parent if named == file else named)
        while _is_package(root.parent) and root != root.parent and self._project_root(root) is None:
            root = root.parent
        return root

    def in_project(self, root: Path) -> list[Path]:
        """Return all files of the project at `root`, including those the user did not name."""
        project_root = self._project_root(root)
        if project_root or _is_package(root):
            return [
                file for file in self.under(root) if self._project_root(file.parent) == project_root
            ]
        # A directory that is no project may be a home directory, so subdirectories are skipped.
        return list(self._python_files(root, [file.name for file in root.glob("*.py")]))

    def _find_project_root(self, directory: Path) -> Path | None:
        if _is_project_root(directory):
            return directory
        if directory == directory.parent or self._is_skipped(directory):
            return None
        return self._project_root(directory.parent)

    def _is_skipped(self, directory: Path) -> bool:
        return (
            directory.name in _SKIPPED_DIRECTORIES
            or _has_any(directory, _ENVIRONMENT_MARKERS)
            or self._is_ignored(directory, "/")
        )

    def _is_ignored(self, path: Path, suffix: str) -> bool:
        for base, spec in self._ignore_rules(path.parent):
            is_ignored = spec.check_file(path.relative_to(base).as_posix() + suffix).include
            if is_ignored is not None:
                return is_ignored
        return False

    def _read_ignore_rules(self, directory: Path) -> _IgnoreRules:
        """Return the ignore files in force in a directory, the nearest first."""
        own = _ignore_file(directory, ".gitignore")
        if _has_any(directory, (".git",)):
            return own + _ignore_file(directory, ".git/info/exclude")
        # An ignored directory is entered only if the user named it, so outer rules do not apply.
        if directory == directory.parent or self._is_ignored(directory, "/"):
            return own
        return own + self._ignore_rules(directory.parent)


def _is_package(directory: Path) -> bool:
    return _has_any(directory, ("__init__.py",))


def _is_project_root(directory: Path) -> bool:
    """Whether a directory is a project's root.

    An unpacked wheel counts as a project. A `setup.py` counts only if it mentions setuptools.
    """
    return (
        _has_any(directory, _PROJECT_MARKERS)
        or _check_or_false(lambda: any(directory.glob("*.dist-info")))
        or _check_or_false(lambda: b"setuptools" in (directory / "setup.py").read_bytes())
    )


def _has_any(directory: Path, names: tuple[str, ...]) -> bool:
    return any(_check_or_false((directory / name).exists) for name in names)


def _check_or_false(check: Callable[[], bool]) -> bool:
    """Run a check on the file system, and treat an `OSError` as False."""
    try:
        return check()
    except OSError:
        return False


def _ignore_file(directory: Path, name: str) -> _IgnoreRules:
    try:
        lines = (directory / name).read_text("utf-8-sig", "surrogateescape").split("\n")
    except OSError:
        return ()
    return ((directory, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))),)


def _is_pattern(line: str) -> bool:
    """Whether pathspec accepts a line. Git skips a malformed one, but pathspec would raise."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
