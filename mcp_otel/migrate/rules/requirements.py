"""Advise on the dependency and the settings that rewritten code needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcp_otel.migrate.analysis.module import Module
from mcp_otel.migrate.files.source import read_bytes
from mcp_otel.migrate.findings import FileError, Finding, Status

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "requirements*.txt", "Pipfile")
_REQUIREMENT = re.compile(rb"(?im)^[^#\n]*(?<![\w.-])mcp[-_.]otel(?![\w.-])")
_SCRIPT_BLOCK = re.compile(r"(?ms)^# /// script\s*$.*?^# ///\s*$")
_MODELS = (
    "the rewritten calls go to the server's own provider, at its cost. Depend on `mcp-otel[llm]`, "
    "and set MCP_OTEL_MODELS and the provider's key. fastmcp's default of 512 tokens no longer "
    "applies, so set MCP_OTEL_LLM_MAX_TOKENS"
)


def models(first_rewrite: Finding) -> Finding:
    return replace(first_rewrite, status=Status.ADVICE, rule="models", message=_MODELS)


def dependency(root: Path, importers: list[Module]) -> Iterator[Finding]:
    """Advise adding the dependency. `users` are the files that import `mcp_otel`, or will."""
    text = "add `mcp-otel` to the dependencies, since the code imports it"
    scripts = {
        importer: found
        for importer in importers
        if (found := _SCRIPT_BLOCK.search(importer.source.text))
    }
    for module, block in scripts.items():
        if not re.search("mcp[-_.]otel", block.group()):
            line = module.source.text.count("\n", 0, block.start()) + 1
            yield Finding(module.path, line, Status.ADVICE, "dependency", text)
    manifests = [path for pattern in _MANIFESTS for path in sorted(root.glob(pattern))]
    if len(scripts) < len(importers) and not any(map(_declares, manifests)):
        yield Finding([*manifests, importers[0].path][0], 1, Status.ADVICE, "dependency", text)


def _declares(manifest: Path) -> bool:
    with suppress(FileError):
        return _REQUIREMENT.search(read_bytes(manifest)) is not None
    return False
