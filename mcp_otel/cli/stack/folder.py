"""Compare a user's folder with the stack's files, and write those the user has not edited."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path

from mcp_otel.cli.stack.files import DIGESTS, digest, read


class Folder:
    """Sorts `files` into missing, current, outdated and edited. It touches no other file."""

    def __init__(self, directory: Path, files: Mapping[str, bytes]) -> None:
        self._wanted = {directory / name: content for name, content in files.items()}
        self.missing: list[Path] = []
        self.current: list[Path] = []
        self.outdated: list[Path] = []
        """The files that another version wrote and the user has not edited."""
        self.edited: list[Path] = []
        known = set(DIGESTS.read_text(encoding="utf-8").splitlines())
        for name, content in files.items():
            path = directory / name
            if not path.exists() and not path.is_symlink():
                self.missing.append(path)
            elif (found := read(path)) == content:
                self.current.append(path)
            else:
                (self.outdated if digest(name, found) in known else self.edited).append(path)

    def write(self) -> None:
        """Create the missing files, and replace the outdated ones, which keep their mode."""
        for path in self.missing:
            _create(path, self._wanted[path])
        for path in self.outdated:
            path.write_bytes(self._wanted[path])

    def diff(self, path: Path) -> Iterator[str]:
        """Return the lines of a unified diff from the user's file to this version's."""
        theirs, ours = (
            content.decode(errors="replace").split("\n")[:-1]
            for content in (read(path), self._wanted[path])
        )
        return difflib.unified_diff(theirs, ours, str(path), str(path), "yours", "new", lineterm="")


def _create(path: Path, content: bytes) -> None:
    """Create a file that the containers' own users can read, whatever the umask."""
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            parent.chmod(0o755)
    with path.open("xb") as file:
        file.write(content)
    path.chmod(0o644)
