"""Find code that stands between a project's log calls and the SDK, to filter what is logged.

A rewritten call goes straight to the logger, so it would skip the filter, and nothing at the
call shows that there was one. One such finding therefore holds back the whole project.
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
    "and rewritten calls would skip it, so no file of this project is rewritten. Move the "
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
    methods = log_methods_of(cls)
    if not methods:
        return _intercepts_by_name(module, cls)
    helpers = {it.name: it for it in cls.body if isinstance(it, Function)}
    for method in methods:
        used = (helpers.get(it.attr) for it in ast.walk(method) if _is_own_attribute(it))
        methods += dict.fromkeys(it for it in used if it and it not in methods)
    forwards = {
        node: inner
        for method in methods
        for node in ast.walk(method)
        if (inner := _inner(node)) and _may_be_context(contexts, module, node, inner)
    }
    return bool(forwards) and not all(_passes_through(module, it, forwards) for it in methods)


def _is_own_attribute(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and last_name(node.value) == "self"


def _intercepts_by_name(module: Module, cls: ast.ClassDef) -> bool:
    """A `__getattr__` proxy that names log methods and awaits something."""
    nodes = list(ast.walk(cls)) if module.bindings_in("__getattr__", cls) else []
    words = {it.value for it in nodes if isinstance(it, ast.Constant)}
    return len(words & LOG_METHODS) > 1 and any(isinstance(it, ast.Await) for it in nodes)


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
    """Whether a method does nothing but hand on its arguments, whenever it has a context."""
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

    def hands_on(call: ast.Call) -> bool:
        arguments = [*call.args, *(it.value for it in call.keywords)]
        goes_on = _is_own_attribute(call.func) or not forwards.keys().isdisjoint(
            [call.func, *call.args]
        )
        return goes_on and all(map(is_untouched, arguments))

    nodes = [node for statement in method.body for node in ast.walk(statement)]
    plumbing = {*forwards, *forwards.values()}
    calls = [it for it in nodes if isinstance(it, ast.Call) and it not in plumbing]
    tests = [it.test for it in nodes if isinstance(it, ast.If | ast.IfExp)]
    return (
        bool(calls)
        and all(map(hands_on, calls))
        and all(ast.unparse(test) in guards for test in tests)
    )


def _extends_context(contexts: Contexts, module: Module, cls: ast.ClassDef | None) -> bool:
    lineage = contexts.resolver.lineage(Defined(module, cls)) if cls else []
    return any(isinstance(it, External) and sdk_of_context_class(it.name) for it in lineage)


def _may_stand_in(contexts: Contexts, module: Module, cls: ast.ClassDef) -> bool:
    """False only for a helper that is always kept under a name of its own, such as `reporter`."""
    if module.bindings_in("__getattr__", cls) or _extends_context(contexts, module, cls):
        return True
    built = contexts.callers.by_name.get(cls.name, [])
    is_declared = contexts.is_declared(cls)
    for user, call in built:
        match user.parent[call]:
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                name = last_name(target)
            case _:
                name = ""
        if not name or is_context_name(name) or (not is_declared and _is_handed_on(user, name)):
            return True
    return not built


def _is_handed_on(module: Module, name: str) -> bool:
    uses: list[ast.Name | ast.Attribute] = [*module.nodes(ast.Name), *module.nodes(ast.Attribute)]
    return any(
        last_name(it) == name
        and isinstance(it.ctx, ast.Load)
        and not isinstance(module.parent[it], ast.Attribute | ast.If)
        for it in uses
    )


def _replaced_methods(contexts: Contexts, module: Module) -> Iterator[ast.AST]:
    stores: list[tuple[ast.AST, ast.expr]] = [
        (it, it.value)
        for it in module.nodes(ast.Attribute)
        if it.attr in LOG_METHODS and isinstance(it.ctx, ast.Store)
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
