"""Audit handlers and senders of `ping`."""

import ast
from collections.abc import Iterator

from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.analysis.features import DeprecatedFeature
from mcp_otel.migrate.analysis.module import Module, last_name
from mcp_otel.migrate.findings import Finding, Status

_FEATURE = DeprecatedFeature(
    "ping",
    "`ping` is gone from protocol 2026-07-28. Use `server/discover`, or an HTTP health route, "
    "to see whether a server is alive",
    methods={"ping", "send_ping"},
    types={"PingRequest"},
    keywords={"on_ping"},
)


def find(contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
    yield from _FEATURE.find(contexts, module)
    # The string "ping" is too common for `wire_names`, so it counts only as a handler's method.
    for call in module.nodes(ast.Call):
        match call.args:
            case [ast.Constant(value="ping"), *_] if last_name(call.func) == "add_request_handler":
                yield module.finding(call, Status.MANUAL, _FEATURE.rule, _FEATURE.message)
