"""Add the `instrument` call to each outermost server, or say where it belongs."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from mcp_otel.migrate.analysis.module import Module
from mcp_otel.migrate.analysis.servers import ProjectServers, Server
from mcp_otel.migrate.editing.rewrites import PlannedRewrite
from mcp_otel.migrate.files.source import Edit
from mcp_otel.migrate.findings import Finding, Status

RULE = "instrument"
_END_OF_LINE = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?=[\r\n]|\Z)")
_UNTIL_THEN = (
    "Until then, or unless it is started by `mcp-otel run`, the logger writes only to stderr"
)


def plan(servers: ProjectServers, module: Module) -> Iterator[PlannedRewrite]:
    """Yield a rewrite for each server in this file that needs `instrument`."""
    for server in servers.to_instrument:
        call = server.node
        if (
            server.module is module
            and isinstance(call, ast.Call)
            and not module.is_ignored(call.lineno)
        ):
            finding = module.finding(call, Status.REWRITE, RULE, "this server is instrumented")
            yield PlannedRewrite(call, finding, partial(_edits, module, call))


def advise(servers: ProjectServers, done: set[ast.AST], fallback: Module) -> Iterator[Finding]:
    """Yield advice for each server that needs `instrument` and whose call is not in `done`."""
    for server in servers.to_instrument:
        if server.node not in done:
            yield _advice(server)
    if not (servers.to_instrument or servers.instrumented):
        text = (
            "no `instrument` call was found. Add `mcp_otel.instrument(server)` where the server "
            f"is built. {_UNTIL_THEN}"
        )
        yield fallback.finding(fallback.tree, Status.ADVICE, RULE, text)


def _advice(server: Server) -> Finding:
    if target := _target(server.module, server.node):
        advice = f"Add `mcp_otel.instrument({ast.unparse(target)})` after this statement"
    else:
        advice = "Wrap this server in `mcp_otel.instrument(...)`"
    text = f"no `instrument` call was found. {advice}, as --instrument does. {_UNTIL_THEN}"
    return server.module.finding(server.node, Status.ADVICE, RULE, text)


def _target(module: Module, call: ast.AST) -> ast.expr | None:
    """Return the variable or attribute that the server is assigned to, if it is a plain one."""
    match module.parent[call]:
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
            is_plain = re.fullmatch(r"[\w.]+", ast.unparse(target))
            return target if is_plain else None
    return None


def _edits(module: Module, call: ast.Call, package: str) -> list[Edit]:
    """Add `instrument(name)` on a new line where one fits, or else wrap the call in it."""
    source, statement = module.source, module.parent[call]
    if (target := _target(module, call)) and isinstance(statement, ast.stmt):
        start, end = source.span(statement)
        indent = source.text[source.offset(statement.lineno) : start]
        in_class_body = isinstance(module.parent[statement], ast.ClassDef)
        if not (indent.strip() or in_class_body) and (rest := _END_OF_LINE.match(source.text, end)):
            line = f"{source.newline}{indent}{package}.instrument({ast.unparse(target)})"
            return [Edit(rest.end(), rest.end(), line)]
    start, end = source.span(call)
    return [Edit(start, start, f"{package}.instrument("), Edit(end, end, ")")]
