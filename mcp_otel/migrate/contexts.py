"""Decide whether an expression is an MCP context, and of which SDK."""

import ast
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property

from mcp_otel.migrate.callers import Callers
from mcp_otel.migrate.module import Function, Module, last_name
from mcp_otel.migrate.project import SDK_PACKAGES, Project
from mcp_otel.migrate.values import Defined, External, Instance, Opaque, Resolver, Untyped, Value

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


class Kind(Enum):
    """How sure the analysis is that an expression is an MCP context."""

    CONTEXT = auto()
    PRESUMED = auto()
    """The expression is untyped, but named like a context, in a package that uses an SDK."""
    OWN = auto()
    """The expression is an instance of one of the project's classes that has log methods."""
    UNSURE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    sdk: str | None = None
    """`mcp` or `fastmcp`, or None if the code does not show which SDK it uses."""
    class_name: str = ""


_OTHER, _UNSURE = Verdict(Kind.OTHER), Verdict(Kind.UNSURE)


def is_context_name(name: str) -> bool:
    return _CONTEXT_NAME.fullmatch(name) is not None


def has_context_word(name: str) -> bool:
    return _CONTEXT_WORD.search(name) is not None


def has_no_effect(receiver: ast.expr) -> bool:
    """Whether evaluating `receiver` has no side effect, so that a rewrite may drop it."""
    match receiver:
        case ast.Attribute(value=owner):
            return has_no_effect(owner)
        case ast.Call(func=function, args=[], keywords=[]):
            return last_name(function).endswith("get_context") and has_no_effect(function)
    return isinstance(receiver, ast.Name)


def log_methods_of(cls: ast.AST) -> list[Function]:
    body = cls.body if isinstance(cls, ast.ClassDef) else []
    return [
        member for member in body if isinstance(member, Function) and member.name in LOG_METHODS
    ]


def sdk_of_context_class(name: str) -> str | None:
    package = name.partition(".")[0]
    return package if package in SDK_PACKAGES and name.endswith(".Context") else None


class Contexts:
    """Classifies expressions, and holds the project and the resolver that the rules share."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.resolver = Resolver(project)
        self._parameters: dict[ast.arg, Verdict] = {}
        self._foreign_uses = cache(_parameters_with_foreign_attributes)
        self.callers = Callers(self.resolver)

    def verdict(self, module: Module, node: ast.expr) -> Verdict:
        verdict = self._evidence(module, node)
        names = f"{last_name(node)} {verdict.class_name}"
        if verdict.kind is Kind.OWN and not has_context_word(names):
            return _OTHER
        if verdict.kind in (Kind.OWN, Kind.UNSURE) and (
            module.is_test or not self.project.uses_sdk(module)
        ):
            return _OTHER
        return verdict

    def _evidence(self, module: Module, node: ast.expr) -> Verdict:
        values = self.resolver.of(module, node)
        return _agree({self._judge(module, value, last_name(node)) for value in values})

    def _judge(self, module: Module, value: Value, name: str) -> Verdict:
        match value:
            case Instance(cls):
                return self._instance(cls)
            case Untyped(home, parameter):
                if parameter not in self._parameters:
                    # A recursive function asks about its own parameter, and gets this guess.
                    by_name = Verdict(Kind.PRESUMED) if is_context_name(parameter.arg) else _OTHER
                    self._parameters[parameter] = by_name
                    self._parameters[parameter] = self._parameter(home, parameter)
                return self._parameters[parameter]
            case Opaque.ANY if is_context_name(name):
                return self._presume(module)
            case Opaque.UNKNOWN if is_context_name(name) and not _other_frameworks(module):
                return _UNSURE
        return _OTHER

    def _instance(self, cls: External | Defined) -> Verdict:
        lineage = self.resolver.lineage(cls)
        if isinstance(cls, Defined) and any(
            log_methods_of(base.node) or base.module.bindings_in("__getattr__", base.node)
            for base in lineage
            if isinstance(base, Defined)
        ):
            return Verdict(Kind.OWN, class_name=getattr(cls.node, "name", ""))
        names = [base.name for base in lineage if isinstance(base, External)]
        if sdks := {sdk for sdk in map(sdk_of_context_class, names) if sdk}:
            return Verdict(Kind.CONTEXT, sdks.pop() if len(sdks) == 1 else None)
        # Another distribution may re-export an SDK's `Context` under its own name.
        passed_on = any(re.fullmatch(r"(?!(fast)?mcp\.).*mcp.*\.Context", name) for name in names)
        return _UNSURE if passed_on else _OTHER

    def _parameter(self, module: Module, parameter: ast.arg) -> Verdict:
        """Classify an untyped parameter by its callers, its decorators and its name."""
        function = module.parent[module.parent[parameter]]
        decorators = self._decorator_packages(module, function)
        if decorators & _FRAMEWORKS or module.is_test:
            return _OTHER
        arguments = list(self.callers.arguments_for(module, function, parameter))
        if not is_context_name(parameter.arg):
            verdict = _agree({self.verdict(*argument) for argument in arguments})
            return _OTHER if verdict.kind is Kind.PRESUMED else verdict

        known = (
            argument for argument in arguments if self.resolver.of(*argument) != {Opaque.UNKNOWN}
        )
        passed = {self._evidence(*argument) for argument in known if not _is_double(argument[1])}
        if not self.own_classes:
            # The project has no context class of its own, so an unsure `ctx` is an SDK's.
            passed.discard(_UNSURE)
        if any(judged.kind is not Kind.PRESUMED for judged in passed):
            return _agree(passed)
        if decorators & SDK_PACKAGES:
            return Verdict(Kind.PRESUMED, _sdk_shown(module))
        verdict = self._presume(module)
        frameworks = module.imported_packages & _FRAMEWORKS
        may_be_framework = frameworks - _SYNC_FRAMEWORKS or (
            frameworks and not isinstance(function, ast.AsyncFunctionDef)
        )
        has_doubt = may_be_framework or parameter in self._foreign_uses(module)
        return _UNSURE if has_doubt and verdict is not _OTHER else verdict

    def _presume(self, module: Module) -> Verdict:
        """Classify an expression when its name is the only evidence."""
        if _other_frameworks(module) or not self.project.uses_sdk(module):
            return _OTHER
        return _UNSURE if self.own_classes else Verdict(Kind.PRESUMED, _sdk_shown(module))

    @cached_property
    def own_classes(self) -> list[tuple[Module, ast.ClassDef]]:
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

    def is_declared(self, cls: ast.ClassDef) -> bool:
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


def _agree(verdicts: set[Verdict]) -> Verdict:
    """Combine the verdicts on the values that one expression may have."""
    kinds = {verdict.kind for verdict in verdicts}
    if len(verdicts) == 1:
        return next(iter(verdicts))
    if kinds and kinds <= {Kind.CONTEXT, Kind.PRESUMED}:
        kind = Kind.CONTEXT if Kind.CONTEXT in kinds else Kind.PRESUMED
        sdks = {verdict.sdk for verdict in verdicts if verdict.kind is kind}
        return Verdict(kind, sdks.pop() if len(sdks) == 1 else None)
    if kinds <= {Kind.OWN, Kind.OTHER}:
        return max(verdicts, key=lambda verdict: verdict.class_name, default=_OTHER)
    return _UNSURE


def _is_double(argument: ast.expr) -> bool:
    return isinstance(argument, ast.Call) and bool(_TEST_DOUBLE.match(last_name(argument.func)))


def _other_frameworks(module: Module) -> bool:
    packages = module.imported_packages
    return bool(packages & _FRAMEWORKS) and not packages & SDK_PACKAGES


def _sdk_shown(module: Module) -> str | None:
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
