"""Find code that wraps a context to filter what is logged.

A rewritten call goes straight to the logger, so it would skip the filter, and the call itself does
not show that there is one. One such finding therefore stops the rewrite of the whole project.
"""

import ast
import re
from collections.abc import Iterator
from typing import TypeGuard

from mcp_otel.migrate.contexts import (
    LOG_METHODS,
    Contexts,
    Kind,
    is_context_name,
    log_methods_of,
    sdk_of_context_class,
)
from mcp_otel.migrate.findings import Finding, Status
from mcp_otel.migrate.module import Function, Module, last_name
from mcp_otel.migrate.values import Defined, External

RULE = "wrapped-context"
_METHODS = "|".join(LOG_METHODS)
_WORTH_PARSING = rf"def\s+({_METHODS}|__getattr__)\b|\.({_METHODS})\s*=[^=]|setattr\("
_CONSEQUENCE = (
    "and rewritten calls would skip it, so no call of this project is rewritten. Move the "
    "filter to MCP_OTEL_REDACT_KEYS, MCP_OTEL_REDACT_PATTERN or the callers, then use --force"
)


def find(contexts: Contexts) -> Iterator[Finding]:
    for module in contexts.project.matching(_WORTH_PARSING):
        if module.is_test or not contexts.project.sdk_importers:
            continue
        for cls in module.nodes(ast.ClassDef):
            if _filters(contexts, module, cls) and _may_stand_in(contexts, module, cls):
                text = f"`{cls.name}` wraps the context to change what is logged, {_CONSEQUENCE}"
                yield module.finding(cls, Status.MANUAL, RULE, text)
        for node in _replaced_methods(contexts, module):
            text = f"a log method of the context is replaced here, {_CONSEQUENCE}"
            yield module.finding(node, Status.MANUAL, RULE, text)


def _filters(contexts: Contexts, module: Module, cls: ast.ClassDef) -> bool:
    """Whether a class forwards log calls to a context, and may change or drop some."""
    methods = log_methods_of(cls)
    if not methods:
        return _intercepts_by_name(module, cls)
    helpers = {member.name: member for member in cls.body if isinstance(member, Function)}
    for method in methods:
        used = (helpers.get(node.attr) for node in ast.walk(method) if _is_own_attribute(node))
        methods += dict.fromkeys(helper for helper in used if helper and helper not in methods)
    forwards = {
        node: inner
        for method in methods
        for node in ast.walk(method)
        if (inner := _inner(node)) and _may_be_context(contexts, module, node, inner)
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


def _inner(node: ast.AST) -> ast.expr | None:
    """Return `x` for `x.info` and `getattr(x, level)`."""
    match node:
        case ast.Attribute(value=inner, attr=name) if name in LOG_METHODS:
            return inner
        case ast.Call(func=ast.Name(id="getattr"), args=[inner, *_]):
            return inner
    return None


def _may_be_context(contexts: Contexts, module: Module, method: ast.AST, inner: ast.expr) -> bool:
    if contexts.verdict(module, inner).kind in (Kind.CONTEXT, Kind.PRESUMED, Kind.UNSURE):
        return True
    if isinstance(inner, ast.Call) and last_name(inner.func) == "super":
        return _extends_context(contexts, module, module.class_around(inner))
    call = module.call_of(method)
    return (
        _is_own_attribute(inner)
        and "log" not in inner.attr.lower()
        and not contexts.resolver.classes(module, inner)
        and isinstance(call and module.parent[call], ast.Await | ast.Return)
    )


def _passes_through(module: Module, method: Function, forwards: dict[ast.AST, ast.expr]) -> bool:
    """Whether a method always forwards its arguments unchanged. It may also log them."""
    inners = {ast.unparse(inner) for inner in forwards.values()}
    forms = "{}", "not {}", "{} is None", "{} is not None"
    guards = {form.format(inner) for form in forms for inner in inners}

    def is_untouched(node: ast.expr) -> bool:
        match node:
            case ast.Starred(value=ast.Name() as name) | (ast.Name() as name):
                return list(map(type, module.bindings(name.id, name))) == [ast.arg]
            case ast.Constant(value=level):
                return level in LOG_METHODS
        return node in forwards

    def goes_on(call: ast.Call) -> bool:
        return _is_own_attribute(call.func) or any(
            part in forwards for part in (call.func, *call.args)
        )

    def is_harmless(call: ast.Call) -> bool:
        if goes_on(call):
            return all(
                map(is_untouched, [*call.args, *(keyword.value for keyword in call.keywords)])
            )
        return isinstance(call.func, ast.Attribute) and "log" in last_name(call.func.value).lower()

    def may_drop(branch: ast.If | ast.IfExp | ast.BoolOp) -> bool:
        test = branch.values[0] if isinstance(branch, ast.BoolOp) else branch.test
        return ast.unparse(test) not in guards and any(
            isinstance(node, ast.Return | ast.Raise)
            or (isinstance(node, ast.Call) and goes_on(node))
            for node in ast.walk(branch)
        )

    nodes = [node for statement in method.body for node in ast.walk(statement)]
    plumbing = {*forwards, *forwards.values()}
    calls = [node for node in nodes if isinstance(node, ast.Call) and node not in plumbing]
    branches = [node for node in nodes if isinstance(node, ast.If | ast.IfExp | ast.BoolOp)]
    return (
        any(map(goes_on, calls))
        and all(map(is_harmless, calls))
        and not any(map(may_drop, branches))
    )


def _extends_context(contexts: Contexts, module: Module, cls: ast.ClassDef | None) -> bool:
    lineage = contexts.resolver.lineage(Defined(module, cls)) if cls else []
    return any(isinstance(base, External) and sdk_of_context_class(base.name) for base in lineage)


def _may_stand_in(contexts: Contexts, module: Module, cls: ast.ClassDef) -> bool:
    """Whether instances may be used as a context, and not only under a name like `reporter`."""
    if module.bindings_in("__getattr__", cls) or _extends_context(contexts, module, cls):
        return True
    return _may_escape(contexts, [cls.name], is_declared=contexts.is_declared(cls))


def _may_escape(contexts: Contexts, makers: list[str], *, is_declared: bool) -> bool:
    """Whether an instance may end up where a context is expected.

    `factories` starts with the class's name, and grows by each function that returns an instance.
    """
    for maker in makers:
        if maker not in contexts.callers.by_name:
            # The factory is never called directly, so its use is unknown. It may be a decorator.
            return True
        for user, call in contexts.callers.by_name[maker]:
            match user.parent[call], user.functions_around(call):
                case ast.Return(), [factory, *_]:
                    makers += {factory.name}.difference(makers)
                case ((ast.Assign(targets=[target]) | ast.AnnAssign(target=target)), _):
                    name = last_name(target)
                    if not name or is_context_name(name):
                        return True
                    if not is_declared and _is_handed_on(user, name):
                        return True
                case _:
                    return True
    return False


def _is_handed_on(module: Module, name: str) -> bool:
    uses: list[ast.Name | ast.Attribute] = [*module.nodes(ast.Name), *module.nodes(ast.Attribute)]
    return any(
        last_name(use) == name
        and isinstance(use.ctx, ast.Load)
        and not isinstance(module.parent[use], ast.Attribute | ast.If)
        for use in uses
    )


def _replaced_methods(contexts: Contexts, module: Module) -> Iterator[ast.AST]:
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
        if is_class or contexts.verdict(module, owner).kind in (Kind.CONTEXT, Kind.PRESUMED):
            yield node
