"""Add `import mcp_otel` and a logger to a file, under unused names and before their first use."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, takewhile

from mcp_otel.migrate.analysis.module import Function, Module
from mcp_otel.migrate.analysis.values import Resolver
from mcp_otel.migrate.files.source import Edit

_Import = ast.Import | ast.ImportFrom


@dataclass(frozen=True)
class LoggerBinding:
    """The names that rewritten calls use in one file, and the edits that define them."""

    logger: str
    package: str
    """The name under which the file imports `mcp_otel`."""
    edits: list[Edit]


def bind_logger(
    resolver: Resolver, module: Module, sites: Sequence[ast.AST], *, needs_package: bool
) -> LoggerBinding:
    """Reuse or add a logger that is defined before any of the calls in `sites` can run."""
    body = module.tree.body
    before_sites = _statements_before(module, sites)
    # Definitions run no code, so a logger is in time up to the first other statement after them.
    definitions = list(takewhile(_is_definition_or_import, body[len(before_sites) :]))
    early_enough = body[: len(before_sites) + len(definitions) + 1]
    logger = next(_existing_loggers(resolver, module, early_enough, sites), None)
    if logger and not needs_package:
        return LoggerBinding(logger, "", [])

    preamble = _preamble(module, before_sites)
    package, lines = _package_name_and_import(module, preamble, sites)
    if logger is None:
        logger = _free_logger_name(resolver, module)
        lines += ["", f"{logger} = {package}.get_logger(__name__)"]
    return LoggerBinding(logger, package, [_insertion(module, preamble, lines)] if lines else [])


def bind_package(module: Module, sites: Sequence[ast.AST]) -> LoggerBinding:
    """Reuse or add `import mcp_otel`, for a file that needs no logger."""
    preamble = _preamble(module, _statements_before(module, sites))
    package, lines = _package_name_and_import(module, preamble, sites)
    return LoggerBinding("", package, [_insertion(module, preamble, lines)] if lines else [])


def _statements_before(module: Module, sites: Sequence[ast.AST]) -> list[ast.stmt]:
    """Return the top-level statements before the first one that contains a site."""
    containing = {[site, *module.ancestors(site)][-2] for site in sites}
    return list(takewhile(lambda statement: statement not in containing, module.tree.body))


def _preamble(module: Module, before_sites: list[ast.stmt]) -> list[ast.stmt]:
    """Return the leading statements after which a new import may be inserted."""
    preamble = list(
        takewhile(
            lambda statement: not isinstance(statement, Function | ast.ClassDef), before_sites
        )
    )
    while preamble and preamble[-1].end_lineno == module.tree.body[len(preamble)].lineno:
        # A semicolon joins this statement to the next, so no line fits between them.
        preamble.pop()
    return preamble


def _package_name_and_import(
    module: Module, preamble: list[ast.stmt], sites: Sequence[ast.AST]
) -> tuple[str, list[str]]:
    """Return the file's name for `mcp_otel`, and the import line to add if there is none."""
    if package := next(_existing_imports(module, preamble, sites), None):
        return package, []
    package = _free_package_name(module, sites)
    return package, ["import mcp_otel" + ("" if package == "mcp_otel" else f" as {package}")]


def _is_definition_or_import(statement: ast.stmt) -> bool:
    return isinstance(statement, Function | ast.ClassDef | _Import)


def _is_only_binding(module: Module, name: str, node: ast.AST, sites: Sequence[ast.AST]) -> bool:
    """Whether `node` is the only binding of `name` at every site."""
    return all(module.bindings(name, site) == [node] for site in sites)


def _existing_loggers(
    resolver: Resolver, module: Module, statements: list[ast.stmt], sites: Sequence[ast.AST]
) -> Iterator[str]:
    for statement in statements:
        match statement:
            # A logger made with keywords may have `client=False`, and then reaches no client.
            case (
                ast.Assign(
                    targets=[ast.Name() as target], value=ast.Call(func=factory, keywords=[])
                )
                | ast.AnnAssign(
                    target=ast.Name() as target, value=ast.Call(func=factory, keywords=[])
                )
            ):
                is_ours = resolver.names(module, factory) == {"mcp_otel.get_logger"}
                if is_ours and _is_only_binding(module, target.id, target, sites):
                    yield target.id


def _existing_imports(
    module: Module, statements: list[ast.stmt], sites: Sequence[ast.AST]
) -> Iterator[str]:
    for statement in statements:
        for alias in statement.names if isinstance(statement, ast.Import) else ():
            name = alias.asname or alias.name
            if alias.name == "mcp_otel" and _is_only_binding(module, name, alias, [alias, *sites]):
                yield name


def _free_package_name(module: Module, sites: Sequence[ast.AST]) -> str:
    bindings = {
        binding for at in (module.tree, *sites) for binding in module.bindings("mcp_otel", at)
    }
    if all(
        isinstance(binding, ast.alias)
        and module.imported_name(binding).partition(".")[0] == "mcp_otel"
        for binding in bindings
    ):
        return "mcp_otel"
    return next(name for name in _numbered("_mcp_otel") if not module.mentions(name))


def _free_logger_name(resolver: Resolver, module: Module) -> str:
    project = resolver.project
    if module in project.star_imported:
        # `import *` would copy a public name over the importer's own.
        names = _numbered("_mcp_log")
    elif any(name.endswith("*") for name in module.imports):
        names = _numbered("mcp_log")
    else:
        names = chain(["log"], _numbered("mcp_log"))
    return next(
        name for name in names if not (module.mentions(name) or project.has_submodule(module, name))
    )


def _numbered(name: str) -> Iterator[str]:
    return chain([name], (f"{name}{number}" for number in count(2)))


def _insertion(module: Module, preamble: list[ast.stmt], lines: list[str]) -> Edit:
    source, body = module.source, module.tree.body
    imports = [index for index, statement in enumerate(preamble) if _is_import_block(statement)]
    if imports or (preamble and ast.get_docstring(module.tree) is not None):
        index = imports[-1] if imports else 0
        # A semicolon joins the next statement to this one.
        while body[index + 1].lineno == body[index].end_lineno:
            index += 1
        line = (body[index].end_lineno or 0) + 1
        if lines[0] and not isinstance(body[index], _Import):
            lines = ["", *lines]
    else:
        line = _first_line(module)
        lines = [*lines, "", ""]
    at = source.offset(line)
    return Edit(at, at, "".join(added + source.newline for added in lines))


def _is_import_block(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
        return False
    if isinstance(statement, ast.If | ast.Try):
        return any(isinstance(part, _Import) for part in statement.body)
    return isinstance(statement, _Import)


def _first_line(module: Module) -> int:
    """Return the line for a new first statement: below the header, above the code's own comment."""
    lines = module.source.lines
    code = next(
        n for n, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")
    )
    start = code
    while start and lines[start - 1].strip():
        start -= 1
    # Python looks for the shebang and the coding line in the first two lines.
    return (start if start >= 2 else code) + 1
