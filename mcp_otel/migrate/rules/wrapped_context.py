"""Find code that wraps a context to filter what is logged.

A rewritten call goes straight to the logger, so it would skip the filter, and the call itself does
not show that there is one. One such finding therefore stops the rewrite of the whole project.
"""

import ast
import re
from collections.abc import Iterator
from typing import TypeGuard

from mcp_otel.migrate.analysis.contexts import (
    LOG_METHODS,
    ContextAnalysis,
    ContextKind,
    is_context_name,
    log_methods_of,
    sdk_of_context_class,
)
from mcp_otel.migrate.analysis.module import Function, Module, arguments_of, last_name
from mcp_otel.migrate.analysis.values import Defined, External
from mcp_otel.migrate.findings import Finding, Status

RULE = "wrapped-context"
_METHODS = "|".join(LOG_METHODS)
_TEXT_PATTERN = rf"def\s+({_METHODS}|__getattr__)\b|\.({_METHODS})\s*=[^=]|setattr\("
_CONSEQUENCE = (
    "and rewritten calls would skip it, so no call of this project is rewritten. Move the "
    "filter to MCP_OTEL_REDACT_KEYS, MCP_OTEL_REDACT_PATTERN or the callers, then use --force"
)


def find(contexts: ContextAnalysis) -> Iterator[Finding]:
    for module in contexts.project.matching(_TEXT_PATTERN):
        if module.is_test or not contexts.project.sdk_importers:
            continue
        for cls in module.nodes(ast.ClassDef):
            if _filters_log_calls(contexts, module, cls) and _may_be_used_as_context(
                contexts, module, cls
            ):
                text = f"`{cls.name}` wraps the context to change what is logged, {_CONSEQUENCE}"
                yield module.finding(cls, Status.MANUAL, RULE, text)
        for node in _replaced_methods(contexts, module):
            text = f"a log method of the context is replaced here, {_CONSEQUENCE}"
            yield module.finding(node, Status.MANUAL, RULE, text)


def _filters_log_calls(contexts: ContextAnalysis, module: Module, cls: ast.ClassDef) -> bool:
    """Whether a class forwards log calls to a context, and may change or drop some."""
    methods = log_methods_of(cls)
    if not methods:
        return _intercepts_by_name(module, cls)
    helpers = {member.name: member for member in cls.body if isinstance(member, Function)}
    for method in methods:
        used = (helpers.get(node.attr) for node in ast.walk(method) if _is_own_attribute(node))
        methods += dict.fromkeys(helper for helper in used if helper and helper not in methods)
    forwards = {
        node: receiver
        for method in methods
        for node in ast.walk(method)
        if (receiver := _log_receiver(node)) and _may_be_context(contexts, module, node, receiver)
    }
    return bool(forwards) and not all(
        _passes_through(module, reached, forwards) for reached in methods
    )


def _is_own_attribute(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and last_name(node.value) == "self"


def _intercepts_by_name(module: Module, cls: ast.ClassDef) -> bool:
    """Whether a class has `__getattr__`, names several log methods, and awaits something."""
    nodes = list(ast.walk(cls)) if module.bindings_in("__getattr__", cls) else []
    words = {node.value for node in nodes if isinstance(node, ast.Constant)}
    return len(words & LOG_METHODS) > 1 and any(isinstance(node, ast.Await) for node in nodes)


def _log_receiver(node: ast.AST) -> ast.expr | None:
    """Return `x` for `x.info` and `getattr(x, level)`."""
    match node:
        case ast.Attribute(value=receiver, attr=name) if name in LOG_METHODS:
            return receiver
        case ast.Call(func=ast.Name(id="getattr"), args=[receiver, *_]):
            return receiver
    return None


def _may_be_context(
    contexts: ContextAnalysis, module: Module, method: ast.AST, receiver: ast.expr
) -> bool:
    if contexts.classify(module, receiver).kind in (
        ContextKind.CONTEXT,
        ContextKind.PRESUMED,
        ContextKind.UNSURE,
    ):
        return True
    if isinstance(receiver, ast.Call) and last_name(receiver.func) == "super":
        return _extends_context(contexts, module, module.class_around(receiver))
    call = module.call_of(method)
    return (
        _is_own_attribute(receiver)
        and "log" not in receiver.attr.lower()
        and not contexts.resolver.classes(module, receiver)
        and isinstance(call and module.parent[call], ast.Await | ast.Return)
    )


def _passes_through(module: Module, method: Function, forwards: dict[ast.AST, ast.expr]) -> bool:
    """Whether a method always forwards its arguments unchanged. It may also log them."""
    receivers = {ast.unparse(receiver) for receiver in forwards.values()}
    forms = "{}", "not {}", "{} is None", "{} is not None"
    guards = {form.format(receiver) for form in forms for receiver in receivers}

    def is_unchanged(node: ast.expr) -> bool:
        match node:
            case ast.Starred(value=ast.Name() as name) | (ast.Name() as name):
                return list(map(type, module.bindings(name.id, name))) == [ast.arg]
            case ast.Constant(value=level):
                return level in LOG_METHODS
        return node in forwards

    def is_forwarding_call(call: ast.Call) -> bool:
        return _is_own_attribute(call.func) or any(
            part in forwards for part in (call.func, *call.args)
        )

    def is_harmless(call: ast.Call) -> bool:
        if is_forwarding_call(call):
            return all(map(is_unchanged, arguments_of(call)))
        return isinstance(call.func, ast.Attribute) and "log" in last_name(call.func.value).lower()

    def may_drop(branch: ast.If | ast.IfExp | ast.BoolOp) -> bool:
        test = branch.values[0] if isinstance(branch, ast.BoolOp) else branch.test
        return ast.unparse(test) not in guards and any(
            isinstance(node, ast.Return | ast.Raise)
            or (isinstance(node, ast.Call) and is_forwarding_call(node))
            for node in ast.walk(branch)
        )

    nodes = [node for statement in method.body for node in ast.walk(statement)]
    forwarding_nodes = {*forwards, *forwards.values()}
    calls = [node for node in nodes if isinstance(node, ast.Call) and node not in forwarding_nodes]
    branches = [node for node in nodes if isinstance(node, ast.If | ast.IfExp | ast.BoolOp)]
    return (
        any(map(is_forwarding_call, calls))
        and all(map(is_harmless, calls))
        and not any(map(may_drop, branches))
    )


def _extends_context(contexts: ContextAnalysis, module: Module, cls: ast.ClassDef | None) -> bool:
    class_and_bases = contexts.resolver.class_and_bases(Defined(module, cls)) if cls else []
    return any(
        isinstance(base, External) and sdk_of_context_class(base.name) for base in class_and_bases
    )


def _may_be_used_as_context(contexts: ContextAnalysis, module: Module, cls: ast.ClassDef) -> bool:
    """Whether instances may be used as a context, and not only under a name like `reporter`."""
    if module.bindings_in("__getattr__", cls) or _extends_context(contexts, module, cls):
        return True
    return _may_escape(
        contexts, [cls.name], is_used_in_annotation=contexts.is_used_in_annotation(cls)
    )


def _may_escape(
    contexts: ContextAnalysis, factories: list[str], *, is_used_in_annotation: bool
) -> bool:
    """Whether an instance may end up where a context is expected.

    `factories` starts with the class's name, and grows by each function that returns an instance.
    """
    for factory_name in factories:
        if factory_name not in contexts.callers.by_name:
            # The factory is never called directly, so its use is unknown. It may be a decorator.
            return True
        for caller, call in contexts.callers.by_name[factory_name]:
            match caller.parent[call], caller.functions_around(call):
                case ast.Return(), [factory, *_]:
                    factories += {factory.name}.difference(factories)
                case ((ast.Assign(targets=[target]) | ast.AnnAssign(target=target)), _):
                    name = last_name(target)
                    if not name or is_context_name(name):
                        return True
                    if not is_used_in_annotation and _is_passed_on(caller, name):
                        return True
                case _:
                    return True
    return False


def _is_passed_on(module: Module, name: str) -> bool:
    uses: list[ast.Name | ast.Attribute] = [*module.nodes(ast.Name), *module.nodes(ast.Attribute)]
    return any(
        last_name(use) == name
        and isinstance(use.ctx, ast.Load)
        and not isinstance(module.parent[use], ast.Attribute | ast.If)
        for use in uses
    )


def _replaced_methods(contexts: ContextAnalysis, module: Module) -> Iterator[ast.AST]:
    """Yield each assignment or `setattr` that replaces a log method of a context."""
    stores: list[tuple[ast.AST, ast.expr]] = [
        (attribute, attribute.value)
        for attribute in module.nodes(ast.Attribute)
        if attribute.attr in LOG_METHODS and isinstance(attribute.ctx, ast.Store)
    ]
    for call in module.nodes(ast.Call):
        match call.args if last_name(call.func) in ("setattr", "__setattr__") else []:
            case [owner, ast.Constant(value=name), _] if name in LOG_METHODS:
                stores.append((call, owner))
            case [owner, ast.Name(id=name), _] if re.search("level|method", name):
                stores.append((call, owner))
    for node, owner in stores:
        is_class = any(map(sdk_of_context_class, contexts.resolver.names(module, owner)))
        if is_class or contexts.classify(module, owner).kind in (
            ContextKind.CONTEXT,
            ContextKind.PRESUMED,
        ):
            yield node
