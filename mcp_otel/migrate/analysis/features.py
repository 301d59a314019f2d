"""Describe a protocol feature by the names that code uses for it, and find those uses."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from mcp_otel.migrate.analysis.contexts import ContextAnalysis, ContextKind
from mcp_otel.migrate.analysis.module import Module, last_name
from mcp_otel.migrate.analysis.project import SDK_PACKAGES
from mcp_otel.migrate.findings import Finding, Status

_PEER_NAME = re.compile(r"(^|_)(session|connection)$")


@dataclass(frozen=True)
class DeprecatedFeature:
    """A deprecated or removed part of the protocol, and the names by which code uses it."""

    rule: str
    message: str
    methods: Collection[str] = ()
    """Methods of a context, session, client or server of an SDK."""
    unique_methods: Collection[str] = ()
    """Method names that only an SDK has, which count on any receiver."""
    types: Collection[str] = ()
    keywords: Collection[str] = ()
    """Keyword arguments that count in a call into an SDK."""
    wire_names: Collection[str] = ()

    def find(self, contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
        for node in self.uses(contexts, module):
            yield self.finding(module, node)

    def finding(self, module: Module, node: ast.AST) -> Finding:
        return module.finding(node, Status.MANUAL, self.rule, self.message)

    def uses(self, contexts: ContextAnalysis, module: Module) -> Iterator[ast.AST]:
        words = (*self.methods, *self.unique_methods, *self.types, *self.keywords, *self.wire_names)
        if not any(word in module.source.text for word in words):
            return
        for node in module.nodes(ast.Attribute):
            is_unique = node.attr in self.unique_methods and module.call_of(node)
            if is_unique or (node.attr in self.methods and _is_sdk_method(contexts, module, node)):
                yield node
        renamed = (alias.asname for alias in module.nodes(ast.alias) if alias.name in self.types)
        local_names = {*self.types, *renamed}
        for name in *module.nodes(ast.Name), *module.nodes(ast.Attribute):
            if last_name(name) in local_names:
                found = _from_sdk(contexts.resolver.names(module, name))
                if any(dotted.rpartition(".")[2] in self.types for dotted in found):
                    yield name
        for call in module.nodes(ast.Call):
            for keyword in call.keywords:
                if keyword.arg in self.keywords and _calls_sdk(contexts, module, call):
                    yield keyword
        yield from (
            constant for constant in module.nodes(ast.Constant) if constant.value in self.wire_names
        )


def _from_sdk(names: set[str]) -> list[str]:
    return [name for name in names if name.partition(".")[0] in SDK_PACKAGES]


def _calls_sdk(contexts: ContextAnalysis, module: Module, call: ast.Call) -> bool:
    match call.func:
        case ast.Attribute(value=ast.Call(func=ast.Name(id="super"))):
            return bool(module.imported_packages & SDK_PACKAGES)
    return bool(_from_sdk(contexts.resolver.classes(module, call)))


def _is_sdk_method(contexts: ContextAnalysis, module: Module, method: ast.Attribute) -> bool:
    if isinstance(module.parent[method], ast.Attribute) or not isinstance(method.ctx, ast.Load):
        return False  # The code configures or inspects a mock, and does not call the method.
    owner = method.value
    if classes := contexts.resolver.classes(module, owner):
        if _from_sdk(classes):
            return True
        if contexts.classify(module, owner).kind is ContextKind.OTHER:
            return False
    if not module.call_of(method):
        return False
    if contexts.classify(module, owner).kind is not ContextKind.OTHER:
        return True
    # Database and socket connections have `ping` too, so the receiver's name does not prove it.
    return method.attr != "ping" and _PEER_NAME.search(last_name(owner)) is not None
