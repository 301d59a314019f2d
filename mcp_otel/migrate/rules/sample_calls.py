"""Rewrite the plain forms of `ctx.sample` to `generate`, and explain each one that must stay."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from mcp_otel.migrate.analysis.contexts import ContextAnalysis, ContextKind, has_no_side_effect
from mcp_otel.migrate.analysis.module import Module, last_name
from mcp_otel.migrate.editing.rewrites import PlannedRewrite
from mcp_otel.migrate.files.source import Edit
from mcp_otel.migrate.findings import CannotRewrite, Finding, Status
from mcp_otel.migrate.rules.sampling import FEATURE

RULE = FEATURE.rule
_KEYWORDS = {"messages": "prompt", "system_prompt": "system", "max_tokens": "max_tokens"}
_FALLBACK_ADVICE = "or before fastmcp 4 keep the call and set MCP_OTEL_SAMPLING=fallback"
_ADVICE_BY_KEYWORD = {
    "temperature": f"Drop it, {_FALLBACK_ADVICE}",
    "model_preferences": "Name a profile of MCP_OTEL_MODELS, as in `profile='fast'`",
    "include_context": "Put what the model needs into the prompt",
    "result_type": f"Ask for JSON and validate `answer.text`, {_FALLBACK_ADVICE}",
    "tools": f"Call a provider's own client, {_FALLBACK_ADVICE}",
}
_MANUAL_ADVICE = "Write `await mcp_otel.generate(prompt, system=..., max_tokens=...)`"
_KEYWORD_AND_SIGN = re.compile(r"\w+[ \t]*=[ \t]*")
_ARGUMENT_SEPARATOR = re.compile(r"[\s)]*,(?:\s|#[^\r\n]*)*")


def plan(contexts: ContextAnalysis, module: Module) -> Iterator[PlannedRewrite | Finding]:
    """Yield a rewrite or a finding for every use of sampling."""
    for use in FEATURE.uses(contexts, module):
        if not (isinstance(use, ast.Attribute) and use.attr == "sample"):
            yield FEATURE.finding(module, use)
        elif not module.is_ignored(use.lineno):
            try:
                yield _rewrite(contexts, module, use)
            except CannotRewrite as reason:
                yield module.finding(use, Status.MANUAL, RULE, f"left: {reason}")


def _rewrite(contexts: ContextAnalysis, module: Module, method: ast.Attribute) -> PlannedRewrite:
    if contexts.classify(module, method.value).kind not in (
        ContextKind.CONTEXT,
        ContextKind.PRESUMED,
    ):
        raise CannotRewrite(
            f"the code does not show that this is always an MCP context. {_MANUAL_ADVICE}"
        )
    call = module.call_of(method)
    if not (
        call and isinstance(module.parent[call], ast.Await) and has_no_side_effect(method.value)
    ):
        raise CannotRewrite(f"it is not a plain `await ctx.sample(...)`. {_MANUAL_ADVICE}")
    edits = [*_argument_edits(module, call), *_result_edits(module, module.parent[call])]
    finding = module.finding(method, Status.REWRITE, RULE, "becomes a call of `mcp_otel.generate`")
    return PlannedRewrite(call, finding, partial(_with_callee, edits, module.source.span(method)))


def _with_callee(edits: list[Edit], callee: tuple[int, int], package: str) -> list[Edit]:
    return [Edit(*callee, f"{package}.generate"), *edits]


def _argument_edits(module: Module, call: ast.Call) -> Iterator[Edit]:
    source, names = module.source, [keyword.arg for keyword in call.keywords]
    if None in names or any(isinstance(argument, ast.Starred) for argument in call.args):
        raise CannotRewrite(f"`*` or `**` hides the arguments. {_MANUAL_ADVICE}")
    for name in ["temperature"] if len(call.args) > 2 else map(str, names):
        if name not in _KEYWORDS:
            advice = _ADVICE_BY_KEYWORD.get(name, _ADVICE_BY_KEYWORD["temperature"])
            raise CannotRewrite(f"`mcp_otel.generate` has no `{name}`. {advice}")
    if bool(call.args) == ("messages" in names):
        raise CannotRewrite(f"these arguments fit no SDK's signature. {_MANUAL_ADVICE}")
    if len(call.args) == 2:  # fastmcp 2 takes the system prompt by position too.
        gap = _ARGUMENT_SEPARATOR.match(source.text, source.span(call.args[0])[1])
        if not gap or "system_prompt" in names:
            raise CannotRewrite(f"the system prompt has no name. {_MANUAL_ADVICE}")
        yield Edit(gap.end(), gap.end(), "system=")
    for keyword in call.keywords:
        start, name = source.offset(keyword.lineno, keyword.col_offset), str(keyword.arg)
        is_first = name == "messages" and keyword is call.keywords[0]
        if is_first and (written := _KEYWORD_AND_SIGN.match(source.text, start)):
            yield Edit(start, written.end(), "")
        elif _KEYWORDS[name] != name:
            yield Edit(start, start + len(name), _KEYWORDS[name])


def _result_edits(module: Module, answer: ast.AST) -> Iterator[Edit]:
    """Rewrite `.result` to `.text`, or raise `CannotRewrite` if more than the text is used."""
    uses, is_only_value = [answer], True
    match module.parent[answer]:
        case ast.Expr():
            return
        case ast.Assign(targets=[ast.Name() as target]):
            uses = module.reads_of(target)
            is_only_value = module.bindings(target.id, target) == [target]
            if module.bindings(target.id, target) == module.bindings_in(target.id, module.tree):
                # Another file may read a global in any way, so the call is declined.
                uses = [target]
    for use in uses:
        match module.parent[use]:
            case ast.Attribute(attr="text", ctx=ast.Load()):
                pass
            case ast.Attribute(attr="result", ctx=ast.Load()) as read if is_only_value:
                end = module.source.span(read)[1]
                yield Edit(end - len("result"), end, "text")
            case _ if not _is_presence_check(module, use):
                raise CannotRewrite(
                    "more than the `.text` of its result may be used, and an answer of "
                    f"`generate` has only `.text` and `.model`. {_MANUAL_ADVICE}"
                )


def _is_presence_check(module: Module, use: ast.AST) -> bool:
    """Whether this use only checks that there is an answer."""
    match module.parent[use]:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.Assert(test=test):
            return test is use
        case ast.UnaryOp(op=ast.Not()) | ast.Compare(comparators=[ast.Constant(value=None)]):
            return True
        case ast.BoolOp(op=ast.And(), values=values) if values[-1] is not use:
            return True
        case ast.Call(func=function, args=[_, ast.Constant(value="text"), *_]):
            return last_name(function) in ("hasattr", "getattr")
    return False
