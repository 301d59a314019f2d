"""Rewrites that need the name of the package, and so share one import with the logger."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcp_otel.migrate.findings import Finding
from mcp_otel.migrate.logger_binding import bind_package
from mcp_otel.migrate.module import Module
from mcp_otel.migrate.source import Edit


class Rewrite(NamedTuple):
    node: ast.AST
    finding: Finding
    edits: Callable[[str], list[Edit]]
    """Takes the file's name for `mcp_otel`."""


def with_import(module: Module, rewrites: Sequence[Rewrite]) -> list[Edit]:
    """Return the edits for a file that needs no logger."""
    if not rewrites:
        return []
    binding = bind_package(module, [rewrite.node for rewrite in rewrites])
    return [edit for rewrite in rewrites for edit in rewrite.edits(binding.package)] + binding.edits
