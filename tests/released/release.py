"""The first release's manual and examples, and which parts of them the tests run.

A shallow clone lacks that commit, so its files are kept here. They were packed with:

    git archive --format=tar.gz -9 -o tests/released/f00ed1f.tar.gz f00ed1f README.md docs examples
"""

import re
import tarfile
from pathlib import Path

import pytest

with tarfile.open(Path(__file__).with_name("f00ed1f.tar.gz")) as archive:
    FILES = {
        file.name: archive.extractfile(file).read().decode() for file in archive if file.isfile()
    }

_INLINE = (
    r"`((?:mcp-otel (?!hit )|make |docker[ -]compose |pytest |python -m |tests/stack/run)[^`]*)`"
)


def _parts():
    """Yield each command under its own text, and each other block as `page language number`."""
    for path, text in FILES.items():
        if path.endswith(".py"):
            yield path, text
            continue
        blocks = {}
        for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
            blocks.setdefault(language, []).append(block)
        lines = "".join(blocks.pop("sh", [])).splitlines()
        for line in [*lines, *re.findall(_INLINE, text)]:
            command = line.partition(" #")[0].strip()
            yield command, command
        for language in blocks.keys() - {"", "text"}:  # Those are drawings and sample output.
            for number, block in enumerate(blocks[language], 1):
                yield f"{Path(path).name} {language} {number}", block


PARTS = dict(_parts())
RUN = set()
NOT_RUN = {
    "need Docker": [
        "docker compose up",
        "docker compose up -d",
        "docker compose down --volumes",
        "docker-compose config",
    ],
    "need Grafana or the stack's programs": [
        ".venv/bin/python -m tests.stack.smoke http://127.0.0.1:3000",
        "tests/stack/run",
    ],
    "needs pre-commit and a published address": ["migrate-command.md yaml 1"],
    "are this repository's own checks and tools": [
        *("make lint", "make demo", "make test", "make bench"),
        *("make test-sdks", "make test-ecosystem", "make test-stack"),
        "pytest tests/ecosystem/test_migrate_published.py",
        "python -m benchmarks calls",
        "python -m benchmarks.migrate",
        "python -m tests.flags.score",
        ".venv/bin/python -m grafana.generator",
    ],
    "only name a command": ["mcp-otel run", "mcp-otel run --", "mcp-otel migrate"],
}


def runs(*keys):
    """Hand a test the text of these parts, as `parts`, and count them as run."""
    RUN.update(keys)
    return pytest.mark.parametrize("parts", [[PARTS[key] for key in keys]], ids=[""])
