"""Read a log call's arguments by the signature of its SDK.

mcp 1.x   log(level, message, *, logger_name)          info(message, **extra)
mcp 2.x   log(level, data, *, logger_name)             info(data, *, logger_name)
fastmcp   log(message, level, logger_name, extra)      info(message, logger_name, extra)
"""

import ast
from dataclasses import dataclass

from mcp_otel.core.levels import LEVELS
from mcp_otel.migrate.analysis.module import arguments_of
from mcp_otel.migrate.findings import CannotRewrite


@dataclass(frozen=True)
class LogCall:
    """The roles of a log call's arguments, each as an index: positional ones, then keywords."""

    level: str
    message: int
    logger_name: int | None
    extra: int | None
    fields: list[int]
    """The keyword arguments that no SDK accepts, which become fields of the record."""


def read_call(call: ast.Call, method: str, sdk: str | None) -> LogCall:
    """Read a log call, or raise `CannotRewrite` if its level, message or fields are uncertain."""
    if any(isinstance(argument, ast.Starred) for argument in call.args) or not all(
        keyword.arg for keyword in call.keywords
    ):
        raise CannotRewrite("`*` or `**` hides the arguments. Spell them out")
    names = _positional_names(call, method, sdk)
    names += [str(keyword.arg) for keyword in call.keywords]
    if "message" not in names:
        names = ["message" if name == "data" else name for name in names]
    values = arguments_of(call)
    roles = {name: index for index, name in enumerate(names)}
    if len(roles) < len(names) or "message" not in roles:
        raise CannotRewrite("these arguments fit no SDK's signature. Correct the call")

    def take(role: str) -> int | None:
        index = roles.pop(role, None)
        return None if index is None or _is_none(values[index]) else index

    level = method
    if method == "log":
        index = take("level")
        level = "info" if index is None else _level(values[index])
    message, logger_name, extra = roles.pop("message"), take("logger_name"), take("extra")
    if extra is not None and roles:
        raise CannotRewrite("it has both `extra` and other keywords. Keep one of the two")
    return LogCall(level, message, logger_name, extra, list(roles.values()))


def _positional_names(call: ast.Call, method: str, sdk: str | None) -> list[str]:
    keywords = {keyword.arg for keyword in call.keywords}
    if method == "log" and sdk is None and keywords & {"level", "message", "data"}:
        # If the level or the message is passed by name, only one SDK's order fits the rest.
        sdk = "fastmcp" if "level" in keywords else "mcp"
    if method != "log":
        names = ["message", "logger_name", "extra"] if sdk == "fastmcp" else ["message"]
    elif sdk == "fastmcp":
        names = ["message", "level", "logger_name", "extra"]
    elif sdk == "mcp":
        names = ["level", "message"]
    elif call.args:
        raise CannotRewrite(
            "the file does not show which SDK this is, and mcp takes (level, message) where "
            "fastmcp takes (message, level). Annotate the context"
        )
    else:
        names = []
    if len(call.args) > 1 and method != "log" and _has_placeholder(call.args[0]):
        raise CannotRewrite("a context does no `%` formatting. Put the values into the message")
    if len(call.args) > len(names):
        raise CannotRewrite(
            "only fastmcp takes more than the message by position. Name the arguments"
        )
    return names[: len(call.args)]


def _level(node: ast.expr) -> str:
    match node:
        case ast.Constant(value=str(level)) if level in LEVELS:
            return level
        case ast.Constant(value=level):
            raise CannotRewrite(
                f"{level!r:.40} is not an MCP level. Use one of {', '.join(LEVELS)}"
            )
    raise CannotRewrite("the level is known only at run time. Write `log.log(level, message)`")


def _has_placeholder(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and "%" in node.value


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
