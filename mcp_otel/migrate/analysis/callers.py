"""Find the arguments that a project's own code passes for a parameter."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from mcp_otel.migrate.analysis.module import Function, Module, last_name
from mcp_otel.migrate.analysis.values import Defined, Resolver, Value


class Callers:
    """An index of the project's calls, by what they call."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._calls_to = cache(self._calls_by_callee)

    @cached_property
    def by_name(self) -> dict[str, list[tuple[Module, ast.Call]]]:
        """Every call outside the tests, keyed by the last part of the callee's name."""
        calls = defaultdict(list)
        for module in self._resolver.project.matching(r"\("):
            for call in () if module.is_test else module.nodes(ast.Call):
                calls[last_name(call.func)].append((module, call))
        return calls

    def _calls_by_callee(self, name: str) -> dict[Value, list[tuple[Module, ast.Call]]]:
        calls = defaultdict(list)
        for module, call in self.by_name.get(name, ()):
            for callee in self._resolver.of(module, call.func):
                calls[callee].append((module, call))
        return calls

    def arguments_for(
        self, module: Module, function: ast.AST, parameter: ast.arg
    ) -> Iterator[tuple[Module, ast.expr]]:
        """Yield what each direct call outside the tests passes for `parameter`, except `None`."""
        if not isinstance(function, Function):
            return
        callee: Function | ast.ClassDef = function
        positional = [*function.args.posonlyargs, *function.args.args]
        if isinstance(owner := module.parent[function], ast.ClassDef):
            positional = [
                declared for declared in positional if declared.arg not in ("self", "cls")
            ]
            callee = owner if function.name == "__init__" else function
        for caller, call in self._calls_to(callee.name).get(Defined(module, callee), ()):
            found = [keyword.value for keyword in call.keywords if keyword.arg == parameter.arg]
            if not any(isinstance(argument, ast.Starred) for argument in call.args):
                pairs = zip(positional, call.args, strict=False)
                found += [argument for declared, argument in pairs if declared is parameter]
            yield from (
                (caller, argument) for argument in found if self._resolver.of(caller, argument)
            )
