"""Find tests that expect log calls on a mocked context, and so fail after the rewrite."""

import ast
from collections.abc import Iterator

from mcp_otel.migrate.analysis.contexts import LOG_METHODS, has_context_word, log_methods_of
from mcp_otel.migrate.analysis.module import Module, last_name
from mcp_otel.migrate.findings import Finding, Status

RULE = "mocked-context"
TEXT_PATTERN = r"\.(debug|info|warning|error|log)\.(assert_|call|await|mock_)|def (info|error)\("
_MOCK_ASSERTIONS = ("assert_", "call_args", "call_count", "called", "await_", "mock_calls")
_REMEDY = "which rewritten code no longer calls. Assert on the records of `mcp_otel.testing`"


def find(module: Module) -> Iterator[Finding]:
    for node in module.nodes(ast.Attribute):
        match node:
            case ast.Attribute(ast.Attribute(value=mock, attr=method), attr=record) if (
                method in LOG_METHODS
                and record.startswith(_MOCK_ASSERTIONS)
                and _is_mocked_context(module, mock)
            ):
                text = f"this test asserts on a mocked `ctx.{method}`, {_REMEDY}"
                yield module.finding(node, Status.ADVICE, RULE, text)
    for cls in module.nodes(ast.ClassDef) if module.is_test else ():
        calls = (node for method in log_methods_of(cls) for node in ast.walk(method))
        if has_context_word(cls.name) and any(last_name(call) == "append" for call in calls):
            text = f"`{cls.name}` records the messages given to a context, {_REMEDY}"
            yield module.finding(cls, Status.ADVICE, RULE, text)


def _is_mocked_context(module: Module, mock: ast.expr) -> bool:
    if has_context_word(last_name(mock)):
        return True
    bindings = module.bindings(mock.id, mock) if isinstance(mock, ast.Name) else []
    values = (getattr(module.parent[binding], "value", None) for binding in bindings)
    return any(
        last_name(node) == "Context" for value in values if value for node in ast.walk(value)
    )
