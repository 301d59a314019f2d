"""One parsed file, indexed so that rules can ask for nodes, their parents and their scopes."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from mcp_otel.migrate.files.source import Source
from mcp_otel.migrate.findings import Finding, Status

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Node = TypeVar("_Node", bound=ast.AST)
_IGNORE = re.compile(r"#\s*mcp-otel:\s*ignore\b", re.IGNORECASE)


class Module:
    """One Python file's syntax tree, with the parent, scope and bindings of each node."""

    def __init__(self, path: Path, source: Source, *, is_test: bool) -> None:
        self.path, self.source, self.is_test = path, source, is_test
        self.tree = source.tree
        self.parent: dict[ast.AST, ast.AST] = {}
        self._scope: dict[ast.AST, ast.AST] = {}
        self._by_type: defaultdict[type, list[Any]] = defaultdict(list)
        self._index()

    def _index(self) -> None:
        pending: list[tuple[ast.AST, ast.AST]] = [(self.tree, self.tree)]
        for node, scope in pending:
            self._scope[node] = scope
            self._by_type[type(node)].append(node)
            has_body = isinstance(node, Function | ast.Lambda | ast.ClassDef)
            child_scope = node if isinstance(node, _Comprehension) else scope
            for field in node._fields:
                value = getattr(node, field, None) if field != "ctx" else None
                for child in value if isinstance(value, list) else (value,):
                    if isinstance(child, ast.AST):
                        self.parent[child] = node
                        pending.append(
                            (child, node if has_body and field == "body" else child_scope)
                        )

    def nodes(self, *types: type[_Node]) -> list[_Node]:
        return [node for kind in types for node in self._by_type.get(kind, ())]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def functions_around(self, node: ast.AST) -> list[Function]:
        """Return the functions that contain `node`, innermost first."""
        return [ancestor for ancestor in self.ancestors(node) if isinstance(ancestor, Function)]

    def class_around(self, node: ast.AST) -> ast.ClassDef | None:
        return next(
            (ancestor for ancestor in self.ancestors(node) if isinstance(ancestor, ast.ClassDef)),
            None,
        )

    def is_in_main_block(self, node: ast.AST) -> bool:
        """Whether `node` is under `if __name__ == "__main__":`."""
        blocks = (block for block in self.ancestors(node) if isinstance(block, ast.If))
        return any("__name__" in ast.unparse(block.test) for block in blocks)

    def call_of(self, node: ast.AST) -> ast.Call | None:
        """Return the call whose callee is `node`, if there is one."""
        parent = self.parent.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def neighbours(self, statement: ast.stmt) -> list[ast.stmt]:
        """Return the statements just before and after this one in its block."""
        return self._neighbours.get(statement, [])

    @cached_property
    def _neighbours(self) -> dict[ast.stmt, list[ast.stmt]]:
        found = defaultdict(list)
        for block in {self.parent[node] for node in self.parent if isinstance(node, ast.stmt)}:
            for field in "body", "orelse", "finalbody":
                for first, second in pairwise(getattr(block, field, ())):
                    found[first].append(second)
                    found[second].append(first)
        return found

    def bindings(self, name: str, at: ast.AST) -> list[ast.AST]:
        """Return every node that binds the variable that `name` refers to at the node `at`."""
        by_scope = self._bindings.get(name, {})
        scope = first = self._scope[at]
        while scope is not self.tree and (scope, name) not in self._globals:
            if scope in by_scope and (scope is first or not isinstance(scope, ast.ClassDef)):
                return by_scope[scope]
            scope = self._scope[scope]
        return by_scope.get(self.tree, [])

    def bindings_in(self, name: str, scope: ast.AST) -> list[ast.AST]:
        return self._bindings.get(name, {}).get(scope, [])

    def reads_of(self, target: ast.Name) -> list[ast.AST]:
        """Return every node that reads the variable which `target` binds."""
        return self._reads.get(self.bindings(target.id, target)[0], [])

    @cached_property
    def _reads(self) -> dict[ast.AST, list[ast.AST]]:
        found: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        for name in self.nodes(ast.Name):
            if isinstance(name.ctx, ast.Load) and (bindings := self.bindings(name.id, name)):
                found[bindings[0]].append(name)
        return dict(found)

    def mentions(self, name: str) -> bool:
        """Whether any scope binds or reads `name`."""
        return name in self._bindings or any(node.id == name for node in self.nodes(ast.Name))

    @cached_property
    def _globals(self) -> set[tuple[ast.AST, str]]:
        return {
            (self._scope[declaration], name)
            for declaration in self.nodes(ast.Global)
            for name in declaration.names
        }

    @cached_property
    def _bindings(self) -> dict[str, dict[ast.AST, list[ast.AST]]]:
        outer = {
            (self._scope[declaration], name)
            for declaration in self.nodes(ast.Nonlocal)
            for name in declaration.names
        }
        found: dict[str, dict[ast.AST, list[ast.AST]]] = {}
        for name, node in self._binding_nodes():
            scope = self._scope[node]
            if isinstance(node, ast.arg):
                scope = self.parent[self.parent[node]]
            elif isinstance(self.parent[node], ast.NamedExpr):
                while isinstance(scope, _Comprehension):
                    scope = self._scope[scope]
            while (scope, name) in outer and scope is not self.tree:
                scope = self._scope[scope]
            if (scope, name) in self._globals:
                scope = self.tree
            found.setdefault(name, {}).setdefault(scope, []).append(node)
        return found

    def _binding_nodes(self) -> Iterator[tuple[str, ast.AST]]:
        yield from (
            (variable.id, variable)
            for variable in self.nodes(ast.Name)
            if isinstance(variable.ctx, ast.Store)
        )
        yield from ((parameter.arg, parameter) for parameter in self.nodes(ast.arg))
        yield from (
            (alias.asname or alias.name.split(".")[0], alias) for alias in self.nodes(ast.alias)
        )
        yield from (
            (pattern.rest, pattern) for pattern in self.nodes(ast.MatchMapping) if pattern.rest
        )
        definitions = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
        for kind in *definitions, ast.ExceptHandler, ast.MatchAs, ast.MatchStar:
            yield from (
                (definition.name, definition)
                for definition in self._by_type.get(kind, ())
                if definition.name
            )

    @cached_property
    def imports(self) -> list[str]:
        """Every dotted name imported anywhere in the file. A relative one starts with dots."""
        return [self.imported_name(alias) for alias in self.nodes(ast.alias)]

    def imported_name(self, alias: ast.alias) -> str:
        statement = self.parent[alias]
        if not isinstance(statement, ast.ImportFrom):
            return alias.name
        base = f"{statement.module}." if statement.module else ""
        return f"{'.' * statement.level}{base}{alias.name}"

    @cached_property
    def imported_packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.imports}

    def finding(self, node: ast.AST, status: Status, rule: str, message: str) -> Finding:
        return Finding(self.path, getattr(node, "lineno", 1), status, rule, message)

    def is_ignored(self, line: int) -> bool:
        """Whether the user has marked this line `# mcp-otel: ignore`."""
        return any(map(_IGNORE.search, self.source.lines[line - 1 : line]))


def arguments_of(call: ast.Call) -> list[ast.expr]:
    """Return the values of a call's arguments: the positional ones, then the keywords."""
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def last_name(node: ast.AST) -> str:
    """Return `c` for `c` or `a.b.c`, and an empty string for any other expression."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""
