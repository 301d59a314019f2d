"""Point out a server that is written for mcp 1.x, which cannot serve 2026-07-28."""

import ast
from collections.abc import Iterator

from mcp_otel.migrate import guide
from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.analysis.module import Module
from mcp_otel.migrate.findings import Finding, Status

_MESSAGE = "this is written for mcp 1.x, which cannot serve 2026-07-28. Move to mcp 2.x: {}"


def find(contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
    if module.is_test or "mcp" not in module.imported_packages:
        return
    for call in module.nodes(ast.Call):
        advice = None
        match call.func:
            case ast.Name(id="FastMCP") | ast.Attribute(attr="FastMCP"):
                names = contexts.resolver.names(module, call.func)
                if names and all(name.startswith("mcp.") for name in names):
                    advice = "`FastMCP` is `mcp.server.mcpserver.MCPServer` there"
            case ast.Attribute(attr="call_tool") if _is_decorator(module, call):
                advice = "handlers are keywords of `Server` there, such as `on_call_tool`"
        if advice:
            finding = module.finding(call, Status.ADVICE, "dependency", _MESSAGE.format(advice))
            yield guide.with_guide_link(finding, guide.NEWER_SDK)


def _is_decorator(module: Module, call: ast.Call) -> bool:
    return call in getattr(module.parent[call], "decorator_list", ())
