"""Turn the text of one context call into a logger call, keeping its layout and comments."""

import keyword
from collections.abc import Sequence
from typing import cast

import libcst as cst
from libcst import matchers

from mcp_otel.migrate.analysis.signatures import LogCall
from mcp_otel.migrate.findings import CannotRewrite

_PARENTHESES = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
_RESERVED = ("__debug__", "event", "extra", "exc_info", "stack_info")
_EQUAL_WITHOUT_SPACES = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def rewrite_call(text: str, parts: LogCall, logger: str, package: str) -> str:
    """Return `text`, a call with or without its `await`, as a call on `logger`.

    `package` is the file's name for `mcp_otel`, for a call that names its own logger.
    """
    try:
        # The parentheses let a call that spans lines parse alone.
        module = cst.parse_module(f"({text})")
        statement = cst.ensure_type(module.body[0], cst.SimpleStatementLine).body[0]
        old = cst.ensure_type(statement, cst.Expr).value
        call = cst.ensure_type(old.expression if isinstance(old, cst.Await) else old, cst.Call)
        new = call.with_changes(
            func=cst.Attribute(_receiver(call, parts, logger, package), cst.Name(parts.level)),
            args=_copy_layout(_arguments(call, parts), like=call.args),
            lpar=[],
            rpar=[],
        )
        return module.code_for_node(_keep_comments(old, new) if "#" in text else new)
    except (cst.ParserSyntaxError, RecursionError):
        raise CannotRewrite(
            "its argument is too long a chain. Put it into a variable first"
        ) from None


def _receiver(call: cst.Call, parts: LogCall, logger: str, package: str) -> cst.BaseExpression:
    """Return the file's logger, or a `get_logger(...)` call if the old call named a logger."""
    if parts.logger_name is None:
        return cst.Name(logger)
    factory = cst.Attribute(cst.Name(package), cst.Name("get_logger"))
    name = call.args[parts.logger_name].value
    if not isinstance(name, cst.BaseString):
        name = _or_module_name(name)
    return cst.Call(factory, [cst.Arg(name)])


def _or_module_name(value: cst.BaseExpression) -> cst.BooleanOperation:
    """Return `value or __name__`: the SDKs accept None as a logger name, `get_logger` does not."""
    if isinstance(value, cst.IfExp | cst.Lambda | cst.NamedExpr) and not value.lpar:
        value = value.with_changes(**_PARENTHESES)
    return cst.BooleanOperation(value, cst.Or(), cst.Name("__name__"))


def _arguments(call: cst.Call, parts: LogCall) -> list[cst.Arg]:
    message = call.args[parts.message].with_changes(keyword=None, equal=cst.MaybeSentinel.DEFAULT)
    fields = [call.args[index] for index in parts.fields]
    if parts.extra is not None:
        fields = _fields(call.args[parts.extra].value)
    return [message, *fields]


def _fields(extra: cst.BaseExpression) -> list[cst.Arg]:
    """Turn an `extra` dict into keyword arguments if every key can be one, or pass it whole."""
    if isinstance(extra, cst.Dict):
        fields = {
            name: element.value for element in extra.elements if (name := _keyword_for(element))
        }
        if len(fields) == len(extra.elements):
            return [
                cst.Arg(value, cst.Name(name), _EQUAL_WITHOUT_SPACES)
                for name, value in fields.items()
            ]
    return [cst.Arg(extra, cst.Name("extra"), _EQUAL_WITHOUT_SPACES)]


def _keyword_for(element: cst.BaseDictElement) -> str | None:
    if not (isinstance(element, cst.DictElement) and isinstance(element.key, cst.SimpleString)):
        return None
    name = element.key.raw_value
    # Python normalises non-ASCII identifiers, which could change the field's name.
    is_name = name.isascii() and name.isidentifier() and "b" not in element.key.prefix
    reserved = keyword.iskeyword(name) or name in _RESERVED
    return name if is_name and not reserved else None


def _copy_layout(arguments: list[cst.Arg], like: Sequence[cst.Arg]) -> list[cst.Arg]:
    """Give the new arguments the commas and line breaks of the old ones."""
    *inner, last = like
    laid_out = []
    for index, argument in enumerate(arguments):
        if index == len(arguments) - 1:
            template = last
        elif index < len(inner):
            template = inner[index]
        else:
            template = _without_comments(inner[-1])
        spacing = {"comma": template.comma, "whitespace_after_arg": template.whitespace_after_arg}
        laid_out.append(argument.with_changes(**spacing))
    return laid_out


def _without_comments(argument: cst.Arg) -> cst.Arg:
    class Strip(cst.CSTTransformer):
        def leave_ParenthesizedWhitespace(
            self,
            original_node: cst.ParenthesizedWhitespace,
            updated_node: cst.ParenthesizedWhitespace,
        ) -> cst.ParenthesizedWhitespace:
            return updated_node.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])

    return cst.ensure_type(argument.visit(Strip()), cst.Arg)


def _keep_comments(old: cst.BaseExpression, new: cst.Call) -> cst.Call:
    """Move the comments of dropped arguments and brackets to the start of the call."""
    kept = set(matchers.findall(new, matchers.Comment()))
    lost = [comment for comment in matchers.findall(old, matchers.Comment()) if comment not in kept]
    if not lost:
        return new
    opening = new.whitespace_before_args
    if not isinstance(opening, cst.ParenthesizedWhitespace):
        breaks = matchers.findall(old, matchers.ParenthesizedWhitespace())
        indent = cst.ensure_type(breaks[0], cst.ParenthesizedWhitespace).last_line
        opening = cst.ParenthesizedWhitespace(last_line=indent)
    lines = [
        cst.EmptyLine(False, opening.last_line, cast(cst.Comment, comment)) for comment in lost
    ]
    opening = opening.with_changes(empty_lines=[*opening.empty_lines, *lines])
    return new.with_changes(whitespace_before_args=opening)
