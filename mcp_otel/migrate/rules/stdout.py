"""Audit writes to stdout in a server, where the stdio transport carries the protocol."""

import ast
from collections.abc import Iterator

from mcp_otel.migrate.contexts import Contexts
from mcp_otel.migrate.findings import Finding, Status
from mcp_otel.migrate.module import Module, last_name

_STDOUT = {"sys.stdout", "sys.__stdout__", "sys.stdout.buffer", "sys.__stdout__.buffer"}
_PRINTERS = {"pprint.pprint", "pprint.pp", "rich.print", "click.echo", "click.secho", "typer.echo"}
_STREAM_TAKERS = {"StreamHandler", "basicConfig", "add", "dump", "print_exc", "PrintLoggerFactory"}
_MESSAGE = (
    "this writes to stdout, which carries the protocol on the stdio transport. "
    "Use a logger, or write to `sys.stderr`"
)


def find(contexts: Contexts, module: Module) -> Iterator[Finding]:
    for call in module.nodes(ast.Call):
        if _writes(contexts, module, call) and _runs_in_server(contexts, module, call):
            yield module.finding(call, Status.ADVICE, "stdout", _MESSAGE)


def _writes(contexts: Contexts, module: Module, call: ast.Call) -> bool:
    def is_stdout(node: ast.expr) -> bool:
        return bool(contexts.resolver.names(module, node) & _STDOUT)

    name = last_name(call.func)
    if name in ("write", "writelines") and isinstance(call.func, ast.Attribute):
        return is_stdout(call.func.value)
    if name in _STREAM_TAKERS:
        return any(map(is_stdout, [*call.args, *(keyword.value for keyword in call.keywords)]))
    if name not in ("print", "pprint", "pp", "echo", "secho"):
        return False
    is_builtin = isinstance(call.func, ast.Name) and not module.bindings(name, call)
    if not (is_builtin or contexts.resolver.names(module, call.func) & _PRINTERS):
        return False
    streams = [
        keyword.value for keyword in call.keywords if keyword.arg in ("file", "stream", "err", None)
    ]
    return all(map(is_stdout, streams))


def _runs_in_server(contexts: Contexts, module: Module, call: ast.Call) -> bool:
    if module not in contexts.project.server_modules:
        return False
    if any(contexts.is_command(module, function) for function in module.functions_around(call)):
        return False
    # A module's own `__main__` block matters only where it starts the server.
    for block in module.ancestors(call):
        if isinstance(block, ast.If) and "__name__" in ast.unparse(block.test):
            return module in contexts.project.sdk_importers
    return True
