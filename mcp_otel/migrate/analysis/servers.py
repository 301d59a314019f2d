"""Find the servers that a project builds, and which of them are mounted on another."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.analysis.module import Function, Module, arguments_of, last_name
from mcp_otel.migrate.analysis.values import Defined, External, Resolver, Values

_BUILDER = re.compile(
    r"(fast)?mcp\.(.*\.)?"
    r"((FastMCP(Proxy|OpenAPI)?|MCPServer|Server)(\.from_\w+|\.as_proxy)?|create_proxy)"
)
_MOUNT_METHODS = ("mount", "import_server")
_TAKES_A_SERVER = (*_MOUNT_METHODS, "add_provider", "as_proxy", "create_proxy", "FastMCPProvider")
_RUN_METHOD = re.compile(r"run(_\w*async)?|(streamable_http|http|sse)_app")

Server = Defined
"""A server is identified by the call that builds it, which is its `node`."""


class ProjectServers:
    """The project's servers, and which of them still need `instrument`."""

    def __init__(self, contexts: ContextAnalysis) -> None:
        self._contexts = contexts
        self._resolver = _ServerResolver(contexts)

    @cached_property
    def all(self) -> list[Server]:
        return [
            Server(module, call)
            for module in self._contexts.project.matching("(?i)mcp|server")
            if not module.is_test
            for call in module.nodes(ast.Call)
            if _builds_server(self._contexts.resolver, module, call)
        ]

    @cached_property
    def instrumented(self) -> list[set[Server]]:
        """For each `instrument` call, the servers that its argument may be."""
        return [
            self._argument_servers(module, call)
            for module in self._contexts.project.matching("mcp_otel")
            if not module.is_test
            for call in module.nodes(ast.Call)
            if "mcp_otel.instrument" in self._contexts.resolver.names(module, call.func)
        ]

    @cached_property
    def to_instrument(self) -> list[Server]:
        """The outermost servers without `instrument`, or none if a call's server is unknown."""
        if not all(self.instrumented):
            return []
        return [server for server in self._outermost() if server not in self._already_instrumented]

    @cached_property
    def _already_instrumented(self) -> set[Server]:
        return set().union(*self.instrumented)

    def _outermost(self) -> list[Server]:
        """Return the servers that are not mounted on, or proxied by, another."""
        inner: set[Server] = set()
        outer: set[Server] = set()
        for module, call, name in self._calls(r"mount|import_server|prox|[Pp]rovider"):
            if name in _TAKES_A_SERVER:
                given, hosts = (
                    self._argument_servers(module, call),
                    self._receiver_servers(module, call),
                )
                inner |= given
                if name in _MOUNT_METHODS and not given:
                    outer |= hosts
        candidates = [server for server in self.all if server not in inner]
        if not outer:
            return candidates
        # A server mounts something unknown, which may be any other server that is not run itself.
        for module, call, name in self._calls(r"\.run|_app\b"):
            # A mounted server often has a main block too, so that it can be tried alone.
            if _RUN_METHOD.fullmatch(name) and not module.is_in_main_block(call):
                outer |= self._receiver_servers(module, call)
        return [server for server in candidates if server in outer]

    def _calls(self, text_pattern: str) -> Iterator[tuple[Module, ast.Call, str]]:
        for module in self._contexts.project.matching(text_pattern):
            for call in () if module.is_test else module.nodes(ast.Call):
                yield module, call, last_name(call.func)

    def _argument_servers(self, module: Module, call: ast.Call) -> set[Server]:
        arguments = arguments_of(call)
        return {server for argument in arguments for server in self._servers_in(module, argument)}

    def _receiver_servers(self, module: Module, call: ast.Call) -> set[Server]:
        method = call.func
        return (
            self._servers_in(module, method.value) if isinstance(method, ast.Attribute) else set()
        )

    def _servers_in(self, module: Module, node: ast.expr) -> set[Server]:
        """Return the servers that an expression may be or contain."""
        defined = (value for value in self._resolver.of(module, node) if isinstance(value, Defined))
        return {value for value in defined if isinstance(value.node, ast.Call)}


class _ServerResolver(Resolver):
    """A `Resolver` that resolves a server to the call that built it, instead of to its class."""

    def __init__(self, contexts: ContextAnalysis) -> None:
        super().__init__(contexts.project)
        self._contexts = contexts

    def of(self, module: Module, node: ast.expr) -> Values:
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Dict(values=items):
                return self._of_any(module, items)
            case ast.Subscript(value=container) | ast.Starred(value=container):
                return self.of(module, container)
            case ast.Attribute(ast.Attribute() as home, name) if (
                ast.unparse(home) in module.imports
            ):
                return self._imported(module, f"{ast.unparse(home)}.{name}")
        return super().of(module, node)

    def _of_any(self, module: Module, nodes: list[ast.expr]) -> Values:
        return frozenset(value for node in nodes for value in self.of(module, node))

    def _binding_values(self, module: Module, node: ast.AST) -> Values:
        parent = module.parent[node]
        container = module.parent[parent] if isinstance(parent, ast.Tuple) else parent
        match container:
            case ast.For(iter=source) | ast.comprehension(iter=source) if isinstance(
                node, ast.Name
            ):
                return self.of(module, source)
            case ast.AnnAssign(value=ast.expr() as source):
                return self.of(module, source)
            case ast.arguments() if isinstance(node, ast.arg):
                passed = self._contexts.callers.arguments_for(
                    module, module.parent[container], node
                )
                return (
                    super()
                    ._binding_values(module, node)
                    .union(*(self.of(*given) for given in passed))
                )
        return super()._binding_values(module, node)

    def _call_values(self, module: Module, call: ast.Call) -> Values:
        if _builds_server(self._contexts.resolver, module, call):
            return frozenset({Server(module, call)})
        if last_name(call.func) in ("instrument", "cast", "enumerate", "zip", "list"):
            return self._of_any(module, call.args)
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("items", "values"):
            return self.of(module, call.func.value)
        found = super()._call_values(module, call)
        for callee in self.of(module, call.func):
            if isinstance(callee, Defined) and isinstance(callee.node, Function):
                returns = (node for node in ast.walk(callee.node) if isinstance(node, ast.Return))
                found |= self._of_any(callee.module, [node.value for node in returns if node.value])
        return found


def _builds_server(resolver: Resolver, module: Module, call: ast.Call) -> bool:
    callees = (c for c in resolver.of(module, call.func) if isinstance(c, External | Defined))
    bases = (base for callee in callees for base in resolver.class_and_bases(callee))
    return any(isinstance(base, External) and _BUILDER.fullmatch(base.name) for base in bases)
