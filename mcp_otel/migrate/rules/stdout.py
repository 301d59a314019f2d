"""Audit writes to stdout in a server, where the stdio transport carries the protocol."""

import ast
from collections.abc import Iterator

from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.analysis.module import Module, arguments_of, last_name
from mcp_otel.migrate.findings import Finding, Status

_STDOUT = {"sys.stdout", "sys.__stdout__", "sys.stdout.buffer", "sys.__stdout__.buffer"}
_PRINTERS = {"pprint.pprint", "pprint.pp", "rich.print", "click.echo", "click.secho", "typer.echo"}
_FUNCTIONS_TAKING_A_STREAM = {
    "StreamHandler",
    "basicConfig",
    "add",
    "dump",
    "print_exc",
    "PrintLoggerFactory",
}
_MESSAGE = (
    "this writes to stdout, which carries the protocol on the stdio transport. "
    "Use a logger, or write to `sys.stderr`"
)


def find(contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
    for call in module.nodes(ast.Call):
        if _writes_to_stdout(contexts, module, call) and _runs_in_server(contexts, module, call):
            yield module.finding(call, Status.ADVICE, "stdout", _MESSAGE)


def _writes_to_stdout(contexts: ContextAnalysis, module: Module, call: ast.Call) -> bool:
    def is_stdout(node: ast.expr) -> bool:
        return bool(contexts.resolver.names(module, node) & _STDOUT)

    name = last_name(call.func)
    if name in ("write", "writelines") and isinstance(call.func, ast.Attribute):
        return is_stdout(call.func.value)
    if name in _FUNCTIONS_TAKING_A_STREAM:
        return any(map(is_stdout, arguments_of(call)))
    if name not in ("print", "pprint", "pp", "echo", "secho"):
        return False
    is_builtin = isinstance(call.func, ast.Name) and not module.bindings(name, call)
    if not (is_builtin or contexts.resolver.names(module, call.func) & _PRINTERS):
        return False
    streams = [
        keyword.value for keyword in call.keywords if keyword.arg in ("file", "stream", "err", None)
    ]
    return all(map(is_stdout, streams))


def _runs_in_server(contexts: ContextAnalysis, module: Module, call: ast.Call) -> bool:
    if module not in contexts.project.server_modules:
        return False
    if any(contexts.is_command(module, function) for function in module.functions_around(call)):
        return False
    # A module's own `__main__` block matters only where it starts the server.
    return not module.is_in_main_block(call) or module in contexts.project.sdk_importers
