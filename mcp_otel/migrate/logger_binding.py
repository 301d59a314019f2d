"""Give a file its logger: under a name that nothing else uses, bound before any call can run."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, takewhile

from mcp_otel.migrate.module import Function, Module
from mcp_otel.migrate.source import Edit
from mcp_otel.migrate.values import Resolver

_Import = ast.Import | ast.ImportFrom


@dataclass(frozen=True)
class Binding:
    logger: str
    package: str
    """The file's name for `mcp_otel`."""
    edits: list[Edit]


def bind_logger(
    resolver: Resolver, module: Module, sites: Sequence[ast.AST], *, needs_package: bool
) -> Binding:
    body = module.tree.body
    before_sites = _before(module, sites)
    # No call can have run before the first later statement that does more than define things.
    definitions = list(takewhile(_only_defines, body[len(before_sites) :]))
    in_time = body[: len(before_sites) + len(definitions) + 1]
    logger = next(_existing_loggers(resolver, module, in_time, sites), None)
    if logger and not needs_package:
        return Binding(logger, "", [])

    preamble = _preamble(module, before_sites)
    package, lines = _package(module, preamble, sites)
    if logger is None:
        logger = _free_logger_name(resolver, module)
        lines += ["", f"{logger} = {package}.get_logger(__name__)"]
    return Binding(logger, package, [_insertion(module, preamble, lines)] if lines else [])


def bind_package(module: Module, sites: Sequence[ast.AST]) -> Binding:
    """Give a file the import alone."""
    preamble = _preamble(module, _before(module, sites))
    package, lines = _package(module, preamble, sites)
    return Binding("", package, [_insertion(module, preamble, lines)] if lines else [])


def _before(module: Module, sites: Sequence[ast.AST]) -> list[ast.stmt]:
    holders = {[site, *module.ancestors(site)][-2] for site in sites}
    return list(takewhile(lambda statement: statement not in holders, module.tree.body))


def _preamble(module: Module, before_sites: list[ast.stmt]) -> list[ast.stmt]:
    preamble = list(
        takewhile(
            lambda statement: not isinstance(statement, Function | ast.ClassDef), before_sites
        )
    )
    while preamble and preamble[-1].end_lineno == module.tree.body[len(preamble)].lineno:
        preamble.pop()  # A semicolon joins it to a call.
    return preamble


def _package(
    module: Module, preamble: list[ast.stmt], sites: Sequence[ast.AST]
) -> tuple[str, list[str]]:
    """Return the file's name for `mcp_otel`, and the line that it needs for that, if any."""
    if package := next(_existing_imports(module, preamble, sites), None):
        return package, []
    package = _free_package_name(module, sites)
    return package, ["import mcp_otel" + ("" if package == "mcp_otel" else f" as {package}")]


def _only_defines(statement: ast.stmt) -> bool:
    return isinstance(statement, Function | ast.ClassDef | _Import)


def _means_only(module: Module, name: str, node: ast.AST, sites: Sequence[ast.AST]) -> bool:
    return all(module.bindings(name, site) == [node] for site in sites)


def _existing_loggers(
    resolver: Resolver, module: Module, statements: list[ast.stmt], sites: Sequence[ast.AST]
) -> Iterator[str]:
    for statement in statements:
        match statement:
            # With a keyword it may be `client=False`, which no client would hear.
            case (
                ast.Assign(
                    targets=[ast.Name() as target], value=ast.Call(func=factory, keywords=[])
                )
                | ast.AnnAssign(
                    target=ast.Name() as target, value=ast.Call(func=factory, keywords=[])
                )
            ):
                is_ours = resolver.names(module, factory) == {"mcp_otel.get_logger"}
                if is_ours and _means_only(module, target.id, target, sites):
                    yield target.id


def _existing_imports(
    module: Module, statements: list[ast.stmt], sites: Sequence[ast.AST]
) -> Iterator[str]:
    for statement in statements:
        for alias in statement.names if isinstance(statement, ast.Import) else ():
            name = alias.asname or alias.name
            if alias.name == "mcp_otel" and _means_only(module, name, alias, [alias, *sites]):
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
        names = _numbered("_mcp_log")  # A public name would replace one in the importer.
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
        while body[index + 1].lineno == body[index].end_lineno:  # Joined by a semicolon.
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
    """Return where the code starts: after the file's header, before a comment on a statement."""
    lines = module.source.lines
    code = next(
        n for n, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")
    )
    start = code
    while start and lines[start - 1].strip():
        start -= 1
    # Python looks for the shebang and the coding line in the first two lines.
    return (start if start >= 2 else code) + 1
