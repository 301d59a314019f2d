"""Infer the values that an expression may have from imports, annotations and assignments.

The order of statements is ignored, so a variable may have any value that is ever bound to it. A
caller that needs certainty checks that all the values agree.
"""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from mcp_otel.migrate.analysis.module import Function, Module, last_name
from mcp_otel.migrate.analysis.project import Project


@dataclass(frozen=True)
class External:
    """Something imported from outside the project, by its dotted name."""

    name: str


@dataclass(frozen=True)
class Defined:
    """A module, class or function of the project."""

    module: Module
    node: ast.AST


@dataclass(frozen=True)
class Instance:
    """An instance of a class, or what an external function returned."""

    of: External | Defined


@dataclass(frozen=True)
class Untyped:
    """A parameter that has no annotation, or one such as `Any`."""

    module: Module
    parameter: ast.arg


class Unresolved(Enum):
    """A value about which nothing is known."""

    ANY = auto()
    """The value is declared as `Any` or `object`."""
    UNKNOWN = auto()
    """The value is computed in a way that the resolver does not follow."""


Value = External | Defined | Instance | Untyped | Unresolved
Values = frozenset[Value]

_NOTHING: Values = frozenset()
_UNKNOWN: Values = frozenset({Unresolved.UNKNOWN})
_ANY: Values = frozenset({Unresolved.ANY})
_FASTMCP_CONTEXT: Values = frozenset({Instance(External("fastmcp.Context"))})
_WRAPPER_TYPES = {"Optional", "Annotated", "SkipValidation", "Final", "ClassVar", "InstanceOf"}


def _union(groups: Iterable[Values]) -> Values:
    return _NOTHING.union(*groups)


class Resolver:
    """Resolves expressions to values. It leaves out `None`, on which no method is called."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._cache: dict[object, Values] = {}
        self._stores = cache(_attribute_stores)

    def _cached(self, key: object, work: Callable[[], Values]) -> Values:
        """Cache the result of `work`. A recursive lookup of the same key gets no values."""
        if key not in self._cache:
            self._cache[key] = _NOTHING
            try:
                self._cache[key] = work()
            except RecursionError:
                self._cache[key] = _UNKNOWN
        return self._cache[key]

    def names(self, module: Module, node: ast.expr) -> set[str]:
        """Return the external names that an expression may stand for."""
        return {value.name for value in self.of(module, node) if isinstance(value, External)}

    def of(self, module: Module, node: ast.expr) -> Values:
        """Return every value that an expression may have."""
        match node:
            case ast.Constant(value=None):
                return _NOTHING
            case ast.Name(id=name):
                return self._variable(module, name, module.bindings(name, node))
            case ast.Attribute(attr="fastmcp_context"):
                return _FASTMCP_CONTEXT
            case ast.Attribute(value=owner, attr=name):
                return self._cached(
                    ("load", node), lambda: self._members(self.of(module, owner) or _UNKNOWN, name)
                )
            case ast.Call():
                return self._cached(node, lambda: self._call_values(module, node))
            case ast.BoolOp(op=ast.Or(), values=options):
                return _union(self.of(module, option) for option in options)
            case ast.IfExp(body=first, orelse=second):
                return self.of(module, first) | self.of(module, second)
            case ast.NamedExpr(value=inner) | ast.Await(value=inner):
                return self.of(module, inner)
        return _UNKNOWN

    def _variable(self, module: Module, name: str, bindings: list[ast.AST]) -> Values:
        if not bindings:
            return self._cached((module, name), lambda: self._from_star_import(module, name))
        return self._cached(
            bindings[0],
            lambda: _union(
                self._binding_values(module, binding)
                for binding in _without_fallbacks(module, bindings)
            ),
        )

    def _from_star_import(self, module: Module, name: str) -> Values:
        stars = [
            imported.removesuffix("*") for imported in module.imports if imported.endswith("*")
        ]
        found = _union(self._imported(module, star + name) for star in stars)
        # An external `import *` could provide any name, so only one from an SDK is believed.
        return frozenset(dotted for dotted in found if _is_known_export(dotted)) or _UNKNOWN

    def _binding_values(self, module: Module, node: ast.AST) -> Values:
        """Return the values that one binding, such as an import or assignment, gives its name."""
        match node, module.parent[node]:
            case ast.alias(asname=None, name=name), ast.Import():
                return self._imported(module, name.partition(".")[0])
            case ast.alias() as alias, _:
                return self._imported(module, module.imported_name(alias))
            case ((ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef()), _):
                return frozenset({Defined(module, node)})
            case ast.arg() as parameter, ast.arguments() as signature:
                return self._parameter(module, parameter, signature)
            case _, ast.AnnAssign(annotation=annotation, value=value):
                declared = self.instances(module, annotation, annotation)
                if value is None or declared - _ANY - _UNKNOWN:
                    return declared
                return self.of(module, value) or declared
            case _, ast.Assign(value=value) | ast.NamedExpr(value=value):
                return self.of(module, value)
            case _, ast.withitem(context_expr=manager):
                return (
                    frozenset(
                        value for value in self.of(module, manager) if _is_external_instance(value)
                    )
                    or _UNKNOWN
                )
        return _UNKNOWN

    def _imported(self, module: Module, dotted: str) -> Values:
        place = self.project.locate(module, dotted)
        if place is None:
            return frozenset({External(dotted)})
        defining_module, attributes = place
        values = (
            frozenset({Defined(defining_module, defining_module.tree)})
            if defining_module
            else _UNKNOWN
        )
        for name in attributes:
            values = self._members(values, name)
        return values

    def _parameter(self, module: Module, parameter: ast.arg, signature: ast.arguments) -> Values:
        if parameter in (signature.vararg, signature.kwarg):
            return _UNKNOWN
        owner = module.parent[module.parent[signature]]
        if parameter.arg in ("self", "cls") and isinstance(owner, ast.ClassDef):
            return frozenset({Instance(Defined(module, owner))})
        annotation = parameter.annotation
        declared = self.instances(module, annotation, parameter) if annotation else _ANY
        return frozenset({Untyped(module, parameter)}) if declared <= _ANY else declared

    def instances(self, module: Module, annotation: ast.expr, at: ast.AST) -> Values:
        """Return the values that an annotation allows. Its names are looked up at `at`."""
        match annotation:
            case ast.Constant(value=str(text)):
                try:
                    return self.instances(module, ast.parse(f"({text})", mode="eval").body, at)
                except (SyntaxError, ValueError, MemoryError):
                    return _UNKNOWN
            case ast.Constant(value=None):
                return _NOTHING
            case ast.BinOp(left=left, right=right):
                return self.instances(module, left, at) | self.instances(module, right, at)
            case ast.Subscript(value=generic, slice=inner):
                arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                if last_name(generic) in _WRAPPER_TYPES:
                    arguments = arguments[:1]
                elif last_name(generic) != "Union":
                    arguments = [generic]
                return _union(self.instances(module, argument, at) for argument in arguments)
            case ast.Name(id="Any" | "object") | ast.Attribute(attr="Any"):
                return _ANY
            case ast.Name(id=name):
                return self._named_type(module, name, module.bindings(name, at))
            case ast.Attribute(value=owner, attr=name):
                owners = self.instances(module, owner, at)
                return _union(self._type_in(owner, name) for owner in owners)
        return _UNKNOWN

    def _type_in(self, owner: Value, name: str) -> Values:
        match owner:
            case Instance(External(dotted)):
                return frozenset({Instance(External(f"{dotted}.{name}"))})
            case Instance(Defined(module, ast.Module())):
                return self._named_type(module, name, module.bindings_in(name, module.tree))
        return _UNKNOWN

    def _named_type(self, module: Module, name: str, bindings: list[ast.AST]) -> Values:
        if not bindings:
            return _instantiate(self._variable(module, name, bindings))
        kept = _without_fallbacks(module, bindings)
        return self._cached(
            ("type", bindings[0]),
            lambda: _union(self._bound_type(module, binding) for binding in kept),
        )

    def _bound_type(self, module: Module, node: ast.AST) -> Values:
        """Follow a type alias, whose right side is itself an annotation, across imports."""
        statement = module.parent[node]
        if isinstance(node, ast.Name) and (value := getattr(statement, "value", None)):
            return self.instances(module, value, value)
        if isinstance(node, ast.alias) and isinstance(statement, ast.ImportFrom):
            match self.project.locate(module, module.imported_name(node)):
                case Module() as defining_module, [name]:
                    return self._named_type(
                        defining_module,
                        name,
                        defining_module.bindings_in(name, defining_module.tree),
                    )
        return _instantiate(self._binding_values(module, node))

    def _members(self, owners: Values, name: str) -> Values:
        return _union(self._member(owner, name) for owner in owners)

    def _member(self, owner: Value, name: str) -> Values:
        match owner:
            case External(dotted):
                return frozenset({External(f"{dotted}.{name}")})
            case Defined(module, ast.Module()):
                return self._variable(module, name, module.bindings_in(name, module.tree))
            case Instance(Defined(module, ast.ClassDef() as cls)):
                return self._cached((cls, name), lambda: self._field(module, cls, name))
        return _UNKNOWN

    def _field(self, module: Module, cls: ast.ClassDef, name: str) -> Values:
        found = _NOTHING
        for base in self.class_and_bases(Defined(module, cls)):
            if isinstance(base, Defined):
                defining_module = base.module
                stores = self._stores(defining_module).get((base.node, name), [])
                for node in *defining_module.bindings_in(name, base.node), *stores:
                    values = self._binding_values(defining_module, node)
                    found |= self._returned(values) if _is_property(node) else values
        return found or _UNKNOWN

    def class_and_bases(self, cls: External | Defined) -> list[External | Defined]:
        """Return a class and all its bases."""
        found = [cls]
        for each in found:
            if isinstance(each, Defined) and isinstance(each.node, ast.ClassDef):
                for base in each.node.bases:
                    for value in self.instances(each.module, base, base):
                        if isinstance(value, Instance) and value.of not in found:
                            found.append(value.of)
        return found

    def classes(self, module: Module, node: ast.expr) -> set[str]:
        """Return the external classes of which an expression may be an instance."""
        instances = [value for value in self.of(module, node) if isinstance(value, Instance)]
        bases = (base for instance in instances for base in self.class_and_bases(instance.of))
        return {base.name for base in bases if isinstance(base, External)}

    def _call_values(self, module: Module, call: ast.Call) -> Values:
        match call:
            case ast.Call(args=[declared, _]) if last_name(call.func) == "cast":
                return self.instances(module, declared, declared)
            case ast.Call(func=ast.Attribute(value=owner, attr="get_context")) if any(
                name.startswith("mcp.server.") for name in self.classes(module, owner)
            ):
                return frozenset({Instance(External("mcp.server.fastmcp.Context"))})
        return self._returned(self.of(module, call.func) or _UNKNOWN)

    def _returned(self, callees: Values) -> Values:
        return _union(map(self._returned_by, callees))

    def _returned_by(self, callee: Value) -> Values:
        match callee:
            case External(name) if name.startswith("fastmcp.") and name.endswith(".get_context"):
                return _FASTMCP_CONTEXT
            case External() | Defined(_, ast.ClassDef()):
                return frozenset({Instance(callee)})
            case Defined(module, node) if isinstance(node, Function) and node.returns:
                return self.instances(module, node.returns, node.returns)
        return _UNKNOWN


def _instantiate(classes: Values) -> Values:
    return frozenset(
        Instance(value) if isinstance(value, External | Defined) else Unresolved.UNKNOWN
        for value in classes
    )


def _is_external_instance(value: Value) -> bool:
    return isinstance(value, Instance) and isinstance(value.of, External)


def _is_known_export(value: Value) -> bool:
    if isinstance(value, External):
        return value.name.startswith(("mcp.", "fastmcp."))
    return value is not Unresolved.UNKNOWN


def _is_property(node: ast.AST) -> bool:
    decorators = node.decorator_list if isinstance(node, Function) else []
    return any(last_name(decorator).endswith("property") for decorator in decorators)


def _without_fallbacks(module: Module, bindings: list[ast.AST]) -> list[ast.AST]:
    """Drop the bindings by which an `except ImportError:` block replaces a missing import."""
    if not any(isinstance(binding, ast.alias) for binding in bindings):
        return bindings
    return [
        binding
        for binding in bindings
        if isinstance(binding, ast.alias)
        or not any(isinstance(around, ast.ExceptHandler) for around in module.ancestors(binding))
    ]


def _attribute_stores(module: Module) -> dict[tuple[ast.AST | None, str], list[ast.AST]]:
    """Return the targets of every `self.NAME = ...`, by class and name."""
    stores: dict[tuple[ast.AST | None, str], list[ast.AST]] = {}
    for node in module.nodes(ast.Attribute):
        if isinstance(node.ctx, ast.Store) and last_name(node.value) == "self":
            stores.setdefault((module.class_around(node), node.attr), []).append(node)
    return stores
