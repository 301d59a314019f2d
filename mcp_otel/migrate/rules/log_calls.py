"""Rewrite `await ctx.info(...)` and the other log calls, and report each one that must stay."""

import ast
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcp_otel.core.levels import LEVELS
from mcp_otel.migrate.analysis.contexts import (
    LOG_METHODS,
    Classification,
    ContextAnalysis,
    ContextKind,
    has_no_side_effect,
)
from mcp_otel.migrate.analysis.module import Module, arguments_of, last_name
from mcp_otel.migrate.analysis.signatures import LogCall, read_call
from mcp_otel.migrate.editing.call_edit import rewrite_call
from mcp_otel.migrate.editing.logger_binding import bind_logger
from mcp_otel.migrate.editing.rewrites import PlannedRewrite, edits_with_import
from mcp_otel.migrate.files.source import Edit
from mcp_otel.migrate.findings import CannotRewrite, Finding, Status

RULE = "log-call"
REMARK_RULES = ("was-silent", "repeated")
"""The rules whose findings only add a remark to a rewrite."""
_MISSING_METHODS = {*LEVELS, "warn", "exception"} - LOG_METHODS


@dataclass(frozen=True)
class _CallSite:
    """A log call that can be rewritten. `node` includes the `await`, if there is one."""

    node: ast.Await | ast.Call
    call: ast.Call
    parts: LogCall


def rewrite(
    contexts: ContextAnalysis, module: Module, others: Sequence[PlannedRewrite]
) -> tuple[list[Edit], list[Finding]]:
    """Return a file's edits and findings. The edits include `others`, which a call may contain."""
    sites, findings = [], list(_computed_methods(contexts, module))
    for method in module.nodes(ast.Attribute):
        if method.attr not in LOG_METHODS and method.attr not in _MISSING_METHODS:
            continue
        classification = contexts.classify(module, method.value)
        if not _is_log_use(module, method, classification) or module.is_ignored(method.lineno):
            continue
        if classification.kind is ContextKind.PROJECT_CLASS:
            text = (
                f"left: `{classification.class_name}` is this project's own class and may do "
                "more than log. Change it there, if at all"
            )
            findings.append(module.finding(method, Status.ADVICE, "own-context", text))
            continue
        try:
            sites.append(_call_site(module, method, classification))
        except CannotRewrite as reason:
            findings.append(_manual_finding(module, method, str(reason)))
    if not sites:
        return edits_with_import(module, others), findings

    binding = bind_logger(
        contexts.resolver,
        module,
        [*(site.node for site in sites), *(other.node for other in others)],
        needs_package=bool(others) or any(site.parts.logger_name is not None for site in sites),
    )
    edits = []
    pending = sorted(edit for other in others for edit in other.edits(binding.package))
    for site in sites:
        start, end = module.source.span(site.node)
        inner = slice(bisect_left(pending, (start,)), bisect_left(pending, (end,)))
        old = module.source.segment_with(site.node, pending[inner])
        try:
            new = rewrite_call(old, site.parts, binding.logger, binding.package)
        except CannotRewrite as reason:
            findings.append(_manual_finding(module, site.node, str(reason)))
            continue
        del pending[inner]
        edits.append(Edit(start, end, new))
        text = f"becomes a logger call at level {site.parts.level}"
        findings.append(module.finding(site.node, Status.REWRITE, RULE, text))
        findings += _remarks(module, site)
    return (
        edits + pending + binding.edits if edits else edits_with_import(module, others)
    ), findings


def _manual_finding(module: Module, node: ast.AST, reason: str) -> Finding:
    return module.finding(node, Status.MANUAL, RULE, f"left: {reason}")


def _is_log_use(module: Module, method: ast.Attribute, classification: Classification) -> bool:
    """Whether this attribute is a context's log method that is called or passed on."""
    if classification.kind is ContextKind.OTHER or not isinstance(method.ctx, ast.Load):
        return False
    call = module.call_of(method)
    if call is None:
        # `ctx.info["gpu"]` and `if ctx.error:` are data, and `ctx.info.called` is a mock.
        is_passed_on = isinstance(
            module.parent[method],
            ast.Call | ast.keyword | ast.Assign | ast.AnnAssign | ast.Return | ast.Dict | ast.IfExp,
        )
        if classification.kind is ContextKind.CONTEXT:
            return is_passed_on or not isinstance(
                module.parent[method], ast.Attribute | ast.Subscript
            )
        return (
            is_passed_on
            and classification.kind is ContextKind.PRESUMED
            and method.attr in LOG_METHODS
        )
    if classification.kind is ContextKind.CONTEXT:
        return True
    # Job runners have a `ctx` too, with `ctx.log(x)` and `with ctx.log(x):`.
    is_like_job_runner = method.attr == "log" and len(call.args) == 1 and not call.keywords
    if (
        is_like_job_runner
        and classification.kind is not ContextKind.PROJECT_CLASS
        and classification.sdk is None
    ):
        return False
    return method.attr in LOG_METHODS and not isinstance(module.parent[call], ast.withitem)


def _call_site(module: Module, method: ast.Attribute, classification: Classification) -> _CallSite:
    """Return the call to rewrite, or raise `CannotRewrite` with the reason why it must stay."""
    if classification.kind is ContextKind.UNSURE:
        raise CannotRewrite(
            "the code does not show that this is always an MCP context. If it is, annotate it "
            "as `Context`; if not, add `# mcp-otel: ignore`"
        )
    if method.attr in _MISSING_METHODS:
        raise CannotRewrite(f"no SDK's context has `{method.attr}`, so this fails. Call a logger")
    call = module.call_of(method)
    if call is None:
        raise CannotRewrite(
            "the method is handed on, and whoever calls it may await the result, which a logger "
            "does not allow. Change that caller to take a logger's method"
        )
    parent = module.parent[call]
    node = parent if isinstance(parent, ast.Await) else call
    if not _is_discarded(module, node):
        raise CannotRewrite(
            "its result is used, and a logger call has none and cannot be awaited. "
            "Make it a statement of its own"
        )
    if not has_no_side_effect(method.value):
        raise CannotRewrite(
            "getting the context here may do other work. Put it into a variable first"
        )
    return _CallSite(node, call, read_call(call, method.attr, classification.sdk))


def _is_discarded(module: Module, node: ast.AST) -> bool:
    match module.parent[node]:
        case ast.Expr():
            return True
        case ast.BoolOp(values=values) as parent if values[-1] is node:
            return _is_discarded(module, parent)
        case ast.IfExp(test=test) as parent if test is not node:
            return _is_discarded(module, parent)
    return False


def _computed_methods(contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
    """Report log methods that are chosen with `getattr`."""
    for call in module.nodes(ast.Call):
        match call:
            case ast.Call(func=ast.Name(id="getattr"), args=[owner, name, *_]):
                if isinstance(name, ast.Constant):
                    may_log = name.value in LOG_METHODS
                else:
                    may_log = module.call_of(call) is not None or "level" in ast.unparse(name)
                if may_log and contexts.classify(module, owner).kind in (
                    ContextKind.CONTEXT,
                    ContextKind.PRESUMED,
                ):
                    reason = "the method is chosen at run time. Write `log.log(level, message)`"
                    yield _manual_finding(module, call, reason)


def _remarks(module: Module, site: _CallSite) -> Iterator[Finding]:
    if site.parts.fields:
        text = "no SDK accepts these keywords, so this call failed until now; they become fields"
        yield module.finding(site.node, Status.ADVICE, "was-silent", text)
    elif site.node is site.call:
        text = "not awaited, so with an SDK's context this line was silent until now"
        yield module.finding(site.node, Status.ADVICE, "was-silent", text)
    if _is_logged_twice(module, site):
        text = "a neighbouring line logs the same message, so the operator sees it twice; keep one"
        yield module.finding(site.node, Status.ADVICE, "repeated", text)


def _is_logged_twice(module: Module, site: _CallSite) -> bool:
    """Whether a neighbouring statement gives the same message to another logger."""
    message = module.source.segment(arguments_of(site.call)[site.parts.message])
    statement = next(
        ancestor for ancestor in module.ancestors(site.node) if isinstance(ancestor, ast.stmt)
    )
    guard = module.parent[statement]
    if isinstance(guard, ast.If) and guard.body == [statement]:
        statement = guard
    for neighbour in module.neighbours(statement):
        match neighbour:
            case ast.Expr(ast.Call(ast.Attribute(value=owner), [first, *_])):
                if "log" in last_name(owner).lower() and module.source.segment(first) == message:
                    return True
    return False
