"""`mcp-otel stack init DIR`: write the compose file and what it mounts."""

import argparse
import codecs
import shlex
from pathlib import Path

from mcp_otel.core.mistakes import CommandError

_PATTERNS = (
    "docker-compose.yml",
    "collector/*.yaml",
    "grafana/dashboards/*.json",
    "grafana/provisioning/*/*.yaml",
)


def main(argv: list[str]) -> int:
    """Write the files that are missing, or nothing at all if one has been changed."""
    parser = argparse.ArgumentParser(
        prog="mcp-otel stack",
        description="Write the Collector, Prometheus, Loki, Tempo and Grafana files into DIR. "
        "A file that differs from this version's is never overwritten.",
    )
    parser.add_argument("action", choices=["init"])
    parser.add_argument("directory", metavar="DIR", type=Path)
    directory: Path = parser.parse_args(argv).directory

    files = {directory / name: content for name, content in _shipped().items()}
    try:
        missing = [path for path in files if not path.exists() and not path.is_symlink()]
        changed = [path for path in files if path not in missing and _read(path) != files[path]]
        if changed:
            listed = "".join(f"\n  {path}" for path in changed)
            raise CommandError(
                f"nothing was written, because these files differ from this version's:{listed}\n"
                "Move them away, or write to another directory and compare."
            )
        for path in missing:
            _write(path, files[path])
    except OSError as error:
        raise CommandError(
            f"cannot use {error.filename or directory}: {error.strerror}. "
            "Clear that path, or name a directory that you can write to."
        ) from None

    compose_file = shlex.quote(str(directory / "docker-compose.yml"))
    print(
        f"{len(missing)} written, {len(files) - len(missing)} already up to date, in {directory}.\n"
        f"Start the stack:   docker compose -f {compose_file} up -d\n"
        "Point servers at:  OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318\n"
        "Open Grafana:      http://127.0.0.1:3000"
    )
    return 0


def _shipped() -> dict[Path, bytes]:
    """The files in the wheel (see hatch.toml), or those of the checkout that is installed."""
    package = Path(__file__).parents[1]
    root = package / "stack_files"
    if not root.is_dir():
        root = package.parent
    found = [sorted(root.glob(pattern)) for pattern in _PATTERNS]
    if not all(found):
        raise CommandError("this installation lacks the stack's files. Install mcp-otel again.")
    return {path.relative_to(root): _read(path) for paths in found for path in paths}


def _read(path: Path) -> bytes:
    """A file's content, without the BOM or CRLF that an editor or git may have given it."""
    return path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _write(path: Path, content: bytes) -> None:
    """Create a file that the containers' own users can read, whatever the umask."""
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            parent.chmod(0o755)
    with path.open("xb") as file:
        file.write(content)
    path.chmod(0o644)
