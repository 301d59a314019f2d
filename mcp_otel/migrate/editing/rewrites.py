"""A planned rewrite whose text depends on the name under which the file imports `mcp_otel`."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcp_otel.migrate.analysis.module import Module
from mcp_otel.migrate.editing.logger_binding import bind_package
from mcp_otel.migrate.files.source import Edit
from mcp_otel.migrate.findings import Finding


class PlannedRewrite(NamedTuple):
    node: ast.AST
    finding: Finding
    edits: Callable[[str], list[Edit]]
    """Returns the edits, given the file's name for `mcp_otel`."""


def edits_with_import(module: Module, rewrites: Sequence[PlannedRewrite]) -> list[Edit]:
    """Return the edits of `rewrites` and the import they need, for a file that needs no logger."""
    if not rewrites:
        return []
    binding = bind_package(module, [rewrite.node for rewrite in rewrites])
    return [edit for rewrite in rewrites for edit in rewrite.edits(binding.package)] + binding.edits
