"""Say what a project still needs before its rewritten calls reach anyone."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcp_otel.migrate.contexts import Contexts
from mcp_otel.migrate.findings import FileProblem, Finding, Status
from mcp_otel.migrate.module import Module
from mcp_otel.migrate.source import read_bytes
from mcp_otel.migrate.values import Defined, External

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "requirements*.txt", "Pipfile")
_REQUIREMENT = re.compile(rb"(?im)^[^#\n]*(?<![\w.-])mcp[-_.]otel(?![\w.-])")
_SCRIPT_BLOCK = re.compile(r"(?ms)^# /// script\s*$.*?^# ///\s*$")
_SERVER_CLASS = re.compile(r"(fast)?mcp\.(.*\.)?(FastMCP|MCPServer|Server)(\.from_\w+|\.as_proxy)?")
_UNTIL_THEN = (
    "Until then, or unless it is started by `mcp-otel run`, the logger writes only to stderr"
)


def find(contexts: Contexts, users: list[Module]) -> Iterator[Finding]:
    """`users` are the files that import `mcp_otel`, or will."""
    yield from _dependency(contexts.project.root, users)
    if not _is_instrumented(contexts):
        yield from _instrument(contexts, users[0])


def _dependency(root: Path, users: list[Module]) -> Iterator[Finding]:
    text = "add `mcp-otel` to the dependencies, since the code imports it"
    scripts = {it: found for it in users if (found := _SCRIPT_BLOCK.search(it.source.text))}
    for module, block in scripts.items():
        if not re.search("mcp[-_.]otel", block.group()):
            line = module.source.text.count("\n", 0, block.start()) + 1
            yield Finding(module.path, line, Status.ADVICE, "dependency", text)
    manifests = [path for pattern in _MANIFESTS for path in sorted(root.glob(pattern))]
    if len(scripts) < len(users) and not any(map(_declares, manifests)):
        yield Finding([*manifests, users[0].path][0], 1, Status.ADVICE, "dependency", text)


def _declares(manifest: Path) -> bool:
    with suppress(FileProblem):
        return _REQUIREMENT.search(read_bytes(manifest)) is not None
    return False


def _is_instrumented(contexts: Contexts) -> bool:
    return any(
        "mcp_otel.instrument" in contexts.resolver.names(module, call.func)
        for module in contexts.project.matching("mcp_otel")
        if not module.is_test
        for call in module.nodes(ast.Call)
    )


def _instrument(contexts: Contexts, fallback: Module) -> Iterator[Finding]:
    places = [
        (module, call)
        for module in contexts.project.matching("MCP|Server")
        if not module.is_test
        for call in module.nodes(ast.Call)
        if _builds_server(contexts, module, call)
    ]
    for module, call in places:
        match module.parent[call]:
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                advice = f"Add `mcp_otel.instrument({ast.unparse(target)})` after this statement"
            case _:
                advice = "Wrap this server in `mcp_otel.instrument(...)`"
        text = f"no `instrument` call was found. {advice}. {_UNTIL_THEN}"
        yield module.finding(call, Status.ADVICE, "instrument", text)
    if not places:
        text = (
            "no `instrument` call was found. Add `mcp_otel.instrument(server)` where the server "
            f"is built. {_UNTIL_THEN}"
        )
        yield fallback.finding(fallback.tree, Status.ADVICE, "instrument", text)


def _builds_server(contexts: Contexts, module: Module, call: ast.Call) -> bool:
    resolver = contexts.resolver
    for callee in resolver.of(module, call.func):
        if isinstance(callee, External | Defined):
            bases = resolver.lineage(callee)
            if any(isinstance(it, External) and _SERVER_CLASS.fullmatch(it.name) for it in bases):
                return True
    return False
