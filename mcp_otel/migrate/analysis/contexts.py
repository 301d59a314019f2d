"""Decide whether an expression is an MCP context, and of which SDK."""

import ast
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property

from mcp_otel.migrate.analysis.callers import Callers
from mcp_otel.migrate.analysis.module import Function, Module, last_name
from mcp_otel.migrate.analysis.project import SDK_PACKAGES, Project
from mcp_otel.migrate.analysis.values import (
    Defined,
    External,
    Instance,
    Resolver,
    Unresolved,
    Untyped,
    Value,
)

LOG_METHODS = frozenset({"debug", "info", "warning", "error", "log"})
DEFINES_LOG_METHOD = rf"def\s+({'|'.join(LOG_METHODS)})\s*\("

_CONTEXT_NAME = re.compile(r"_*((fast)?mcp_)?(ctx|context)_?", re.IGNORECASE)
_CONTEXT_WORD = re.compile(r"ctx|context", re.IGNORECASE)
_TEST_DOUBLE = re.compile(r"_*(Mock|Fake|Dummy|Stub|Null|No[Oo]p|Test)")
# These frameworks also pass a `ctx`. The synchronous ones never pass it to an async function.
_SYNC_FRAMEWORKS = frozenset({"click", "rich_click", "typer", "invoke", "fabric", "dagster"})
_FRAMEWORKS = _SYNC_FRAMEWORKS | {
    *("discord", "nextcord", "disnake", "redbot", "interactions", "lightbulb", "hikari"),
    *("twitchio", "telegram", "arq", "saq", "inngest", "asyncclick"),
}
_CONTEXT_ATTRIBUTES = LOG_METHODS | {
    *("report_progress", "read_resource", "list_resources", "list_prompts", "get_prompt"),
    *("sample", "sample_step", "list_roots", "elicit", "elicit_url", "input_responses"),
    *("session", "session_id", "request_id", "client_id", "request_context", "request_state"),
    *("fastmcp", "mcp_server", "lifespan_context", "headers", "protocol_version", "transport"),
    *("get_state", "set_state", "delete_state", "get_http_request", "send_notification"),
    *("send_tool_list_changed", "send_resource_list_changed", "send_prompt_list_changed"),
}


class ContextKind(Enum):
    """How sure the analysis is that an expression is an MCP context."""

    CONTEXT = auto()
    PRESUMED = auto()
    """The expression is untyped, but named like a context, in a package that uses an SDK."""
    PROJECT_CLASS = auto()
    """The expression is an instance of one of the project's classes that has log methods."""
    UNSURE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Classification:
    kind: ContextKind
    sdk: str | None = None
    """`mcp` or `fastmcp`, or None if the code does not show which SDK it uses."""
    class_name: str = ""


_OTHER, _UNSURE = Classification(ContextKind.OTHER), Classification(ContextKind.UNSURE)


def is_context_name(name: str) -> bool:
    return _CONTEXT_NAME.fullmatch(name) is not None


def has_context_word(name: str) -> bool:
    return _CONTEXT_WORD.search(name) is not None


def has_no_side_effect(receiver: ast.expr) -> bool:
    """Whether evaluating `receiver` has no side effect, so that a rewrite may drop it."""
    match receiver:
        case ast.Attribute(value=owner):
            return has_no_side_effect(owner)
        case ast.Call(func=function, args=[], keywords=[]):
            return last_name(function).endswith("get_context") and has_no_side_effect(function)
    return isinstance(receiver, ast.Name)


def log_methods_of(cls: ast.AST) -> list[Function]:
    body = cls.body if isinstance(cls, ast.ClassDef) else []
    return [
        member for member in body if isinstance(member, Function) and member.name in LOG_METHODS
    ]


def sdk_of_context_class(name: str) -> str | None:
    package = name.partition(".")[0]
    return package if package in SDK_PACKAGES and name.endswith(".Context") else None


class ContextAnalysis:
    """Classifies expressions, and holds the project and the resolver that the rules share."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.resolver = Resolver(project)
        self._parameters: dict[ast.arg, Classification] = {}
        self._foreign_uses = cache(_parameters_with_foreign_attributes)
        self.callers = Callers(self.resolver)

    def classify(self, module: Module, node: ast.expr) -> Classification:
        classification = self._classify_values(module, node)
        names = f"{last_name(node)} {classification.class_name}"
        if classification.kind is ContextKind.PROJECT_CLASS and not has_context_word(names):
            return _OTHER
        if classification.kind in (ContextKind.PROJECT_CLASS, ContextKind.UNSURE) and (
            module.is_test or not self.project.uses_sdk(module)
        ):
            return _OTHER
        return classification

    def _classify_values(self, module: Module, node: ast.expr) -> Classification:
        values = self.resolver.of(module, node)
        return _combine({self._classify_value(module, value, last_name(node)) for value in values})

    def _classify_value(self, module: Module, value: Value, name: str) -> Classification:
        match value:
            case Instance(cls):
                return self._classify_instance(cls)
            case Untyped(home, parameter):
                if parameter not in self._parameters:
                    # A recursive function asks about its own parameter, and gets this guess.
                    by_name = (
                        Classification(ContextKind.PRESUMED)
                        if is_context_name(parameter.arg)
                        else _OTHER
                    )
                    self._parameters[parameter] = by_name
                    self._parameters[parameter] = self._classify_parameter(home, parameter)
                return self._parameters[parameter]
            case Unresolved.ANY if is_context_name(name):
                return self._classify_by_name(module)
            case Unresolved.UNKNOWN if is_context_name(name) and not _imports_only_other_frameworks(
                module
            ):
                return _UNSURE
        return _OTHER

    def _classify_instance(self, cls: External | Defined) -> Classification:
        class_and_bases = self.resolver.class_and_bases(cls)
        if isinstance(cls, Defined) and any(
            log_methods_of(base.node) or base.module.bindings_in("__getattr__", base.node)
            for base in class_and_bases
            if isinstance(base, Defined)
        ):
            return Classification(
                ContextKind.PROJECT_CLASS, class_name=getattr(cls.node, "name", "")
            )
        names = [base.name for base in class_and_bases if isinstance(base, External)]
        if sdks := {sdk for sdk in map(sdk_of_context_class, names) if sdk}:
            return Classification(ContextKind.CONTEXT, sdks.pop() if len(sdks) == 1 else None)
        # Another distribution may re-export an SDK's `Context` under its own name.
        is_reexported = any(
            re.fullmatch(r"(?!(fast)?mcp\.).*mcp.*\.Context", name) for name in names
        )
        return _UNSURE if is_reexported else _OTHER

    def _classify_parameter(self, module: Module, parameter: ast.arg) -> Classification:
        """Classify an untyped parameter by its callers, its decorators and its name."""
        function = module.parent[module.parent[parameter]]
        decorators = self._decorator_packages(module, function)
        if decorators & _FRAMEWORKS or module.is_test:
            return _OTHER
        arguments = list(self.callers.arguments_for(module, function, parameter))
        if not is_context_name(parameter.arg):
            classification = _combine({self.classify(*argument) for argument in arguments})
            return _OTHER if classification.kind is ContextKind.PRESUMED else classification

        known = (
            argument
            for argument in arguments
            if self.resolver.of(*argument) != {Unresolved.UNKNOWN}
        )
        passed = {
            self._classify_values(*argument)
            for argument in known
            if not _is_test_double(argument[1])
        }
        if not self.project_context_classes:
            # The project has no context class of its own, so an unsure `ctx` is an SDK's.
            passed.discard(_UNSURE)
        if any(found.kind is not ContextKind.PRESUMED for found in passed):
            return _combine(passed)
        if decorators & SDK_PACKAGES:
            return Classification(ContextKind.PRESUMED, _imported_sdk(module))
        classification = self._classify_by_name(module)
        frameworks = module.imported_packages & _FRAMEWORKS
        may_be_framework = frameworks - _SYNC_FRAMEWORKS or (
            frameworks and not isinstance(function, ast.AsyncFunctionDef)
        )
        has_doubt = may_be_framework or parameter in self._foreign_uses(module)
        return _UNSURE if has_doubt and classification is not _OTHER else classification

    def _classify_by_name(self, module: Module) -> Classification:
        """Classify an expression when its name is the only evidence."""
        if _imports_only_other_frameworks(module) or not self.project.uses_sdk(module):
            return _OTHER
        return (
            _UNSURE
            if self.project_context_classes
            else Classification(ContextKind.PRESUMED, _imported_sdk(module))
        )

    @cached_property
    def project_context_classes(self) -> list[tuple[Module, ast.ClassDef]]:
        """The project's own classes that an untyped `ctx` could be an instance of."""
        return [
            (module, cls)
            for module in self.project.matching(DEFINES_LOG_METHOD)
            if not module.is_test
            for cls in module.tree.body
            if isinstance(cls, ast.ClassDef)
            and has_context_word(cls.name)
            and not _TEST_DOUBLE.match(cls.name)
            and "Protocol" not in map(last_name, cls.bases)
            and any(method.name != "log" for method in log_methods_of(cls))
        ]

    def is_used_in_annotation(self, cls: ast.ClassDef) -> bool:
        """Whether any parameter in the project is annotated with this class."""
        return cls.name in self._declared_names

    @cached_property
    def _declared_names(self) -> set[str]:
        return {
            word
            for module in self.project.matching(":")
            for parameter in module.nodes(ast.arg)
            if parameter.annotation
            for word in re.findall(r"\w+", module.source.segment(parameter.annotation))
        }

    def _decorator_packages(self, module: Module, function: ast.AST) -> set[str]:
        names: set[str] = set()
        for decorator in getattr(function, "decorator_list", ()):
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            names |= self.resolver.names(module, callee)
            if isinstance(callee, ast.Attribute):
                names |= self.resolver.classes(module, callee.value)
                if callee.attr in ("command", "group", "slash_command", "hybrid_command"):
                    # No MCP SDK has commands, so this decorator belongs to a CLI or bot framework.
                    names.add("click")
        return {name.partition(".")[0] for name in names}

    def is_command(self, module: Module, function: Function) -> bool:
        """Whether a command-line or chat framework calls this function."""
        return bool(self._decorator_packages(module, function) & _FRAMEWORKS)


def _combine(classifications: set[Classification]) -> Classification:
    """Combine the verdicts on the values that one expression may have."""
    kinds = {classification.kind for classification in classifications}
    if len(classifications) == 1:
        return next(iter(classifications))
    if kinds and kinds <= {ContextKind.CONTEXT, ContextKind.PRESUMED}:
        kind = ContextKind.CONTEXT if ContextKind.CONTEXT in kinds else ContextKind.PRESUMED
        sdks = {
            classification.sdk for classification in classifications if classification.kind is kind
        }
        return Classification(kind, sdks.pop() if len(sdks) == 1 else None)
    if kinds <= {ContextKind.PROJECT_CLASS, ContextKind.OTHER}:
        return max(
            classifications, key=lambda classification: classification.class_name, default=_OTHER
        )
    return _UNSURE


def _is_test_double(argument: ast.expr) -> bool:
    return isinstance(argument, ast.Call) and bool(_TEST_DOUBLE.match(last_name(argument.func)))


def _imports_only_other_frameworks(module: Module) -> bool:
    packages = module.imported_packages
    return bool(packages & _FRAMEWORKS) and not packages & SDK_PACKAGES


def _imported_sdk(module: Module) -> str | None:
    """Return the SDK that the file's imports point to, if they point to exactly one."""
    if "fastmcp" in module.imported_packages:
        both = any(imported.startswith("mcp.server.") for imported in module.imports)
        return None if both else "fastmcp"
    # A fastmcp server imports `mcp.types` too, so only a server class identifies mcp.
    servers = ("mcp.server.fastmcp", "mcp.server.mcpserver", "mcp.server.MCPServer")
    return "mcp" if any(imported.startswith(servers) for imported in module.imports) else None


def _parameters_with_foreign_attributes(module: Module) -> set[ast.AST]:
    """Return the binding of each `ctx` that is used with an attribute no MCP context has."""
    return {
        binding
        for node in module.nodes(ast.Attribute)
        if isinstance(node.value, ast.Name)
        and node.attr not in _CONTEXT_ATTRIBUTES
        and is_context_name(node.value.id)
        for binding in module.bindings(node.value.id, node)[:1]
    }
