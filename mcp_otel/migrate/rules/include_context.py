"""Audit sampling requests that ask the client to add context."""

import ast
from collections.abc import Iterator

from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.analysis.module import Module, last_name
from mcp_otel.migrate.findings import Finding, Status
from mcp_otel.migrate.rules import sampling

_NAMES = ("include_context", "includeContext")
_DEPRECATED_VALUES = ("thisServer", "allServers")
_MESSAGE = "`includeContext` is deprecated. Put what the model needs into the messages, and omit it"


def find(contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
    if not any(name in module.source.text for name in _NAMES):
        return
    requests = {module.call_of(use) for use in sampling.FEATURE.uses(contexts, module)}
    for call in module.nodes(ast.Call):
        is_request = call in requests or last_name(call.func) == "CreateMessageRequestParams"
        for keyword in call.keywords:
            if keyword.arg in _NAMES and _asks_for_context(keyword.value, is_request=is_request):
                yield module.finding(keyword, Status.MANUAL, "include-context", _MESSAGE)
    for literal in module.nodes(ast.Dict):
        for key, value in zip(literal.keys, literal.values, strict=True):
            named = isinstance(key, ast.Constant) and key.value in _NAMES
            if named and _asks_for_context(value, is_request=False):
                yield module.finding(value, Status.MANUAL, "include-context", _MESSAGE)


def _asks_for_context(value: ast.expr, *, is_request: bool) -> bool:
    return value.value in _DEPRECATED_VALUES if isinstance(value, ast.Constant) else is_request
