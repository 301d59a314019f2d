"""List what works on earlier revisions of the protocol and cannot work on 2026-07-28.

These features are not deprecated, so their findings are advice unless the user gives `--strict`.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from mcp_otel.migrate.analysis.contexts import ContextAnalysis, ContextKind
from mcp_otel.migrate.analysis.features import DeprecatedFeature
from mcp_otel.migrate.analysis.module import Module, last_name
from mcp_otel.migrate.findings import Finding, Status

_ELICITATION = DeprecatedFeature(
    "elicitation",
    "on 2026-07-28 a server cannot ask mid-call, so this fails there. Return the question: with "
    "a resolver that returns `Elicit`, or in an `InputRequiredResult`",
    methods={"elicit", "elicit_form", "elicit_url"},
    unique_methods={"send_elicit_complete"},
    types={"UrlElicitationRequiredError", "elicit_with_validation"},
)
_SERVER_REQUEST = DeprecatedFeature(
    "server-request",
    "on 2026-07-28 a server sends no requests, so this fails there. Return an "
    "`InputRequiredResult`",
)
_CHANGES = DeprecatedFeature(
    "change-notification",
    "on 2026-07-28 this notification is dropped. Also publish the change to "
    "`subscriptions/listen`, as `ctx.notify_tools_changed()` and its relatives do",
    unique_methods={
        *(f"send_{kind}_list_changed" for kind in ("tool", "prompt", "resource")),
        "send_resource_updated",
    },
)
_SUBSCRIBE = DeprecatedFeature(
    "subscribe",
    "`resources/subscribe` and `resources/unsubscribe` are gone from 2026-07-28. Clients use "
    "`subscriptions/listen`, and the server calls `ctx.notify_resource_updated(uri)`",
    unique_methods={"subscribe_resource", "unsubscribe_resource"},
    types={"SubscribeRequest", "UnsubscribeRequest"},
    keywords={"on_subscribe_resource", "on_unsubscribe_resource"},
    wire_names={"resources/subscribe", "resources/unsubscribe"},
)
_HANDSHAKE = DeprecatedFeature(
    "handshake",
    "2026-07-28 has no `initialize`, so this never runs there. Do the work in the server's "
    "lifespan, or for each request",
    types={"InitializedNotification", "InitializeRequest"},
    wire_names={"notifications/initialized"},
)
_SESSION = DeprecatedFeature(
    "session-state",
    "2026-07-28 has no session, so what is kept under one lasts for one request there. Give the "
    "client a handle to pass back, or keep it under the verified user",
    wire_names={"mcp-session-id", "Mcp-Session-Id", "MCP-Session-Id", "MCP-Session-ID"},
)
_RESUMPTION = DeprecatedFeature(
    "resumption",
    "a stream cannot be resumed on 2026-07-28. Make the call safe to repeat, or return a handle "
    "that the client polls",
    unique_methods={"close_sse_stream", "close_standalone_sse_stream"},
)
_TASKS = DeprecatedFeature(
    "tasks",
    "the experimental tasks are gone from 2026-07-28 and from mcp 2.x. Do the work in the call "
    "and report progress, or use the tasks extension",
    wire_names={"tasks/result", "tasks/list"},
)
_NOT_FOUND = DeprecatedFeature(
    "not-found-code",
    "2026-07-28 has no error -32002. A resource that is not found is -32602 there",
)
_FEATURES = (
    *(_ELICITATION, _SERVER_REQUEST, _CHANGES, _SUBSCRIBE, _HANDSHAKE),
    *(_SESSION, _RESUMPTION, _TASKS, _NOT_FOUND),
)
RULES = frozenset(feature.rule for feature in _FEATURES)
_OTHER_USE_WORDS = ("session", "set_state", "experimental", "on_initialize", "32002", "event_store")


def find(contexts: ContextAnalysis, module: Module) -> Iterator[Finding]:
    uses = [(feature, node) for feature in _FEATURES for node in feature.uses(contexts, module)]
    if any(hint in module.source.text for hint in _OTHER_USE_WORDS):
        uses += _other_uses(contexts, module)
    for feature, node in uses:
        if not (feature is _CHANGES and _also_publishes(module, node)):
            yield replace(feature.finding(module, node), status=Status.ADVICE)


def _other_uses(
    contexts: ContextAnalysis, module: Module
) -> Iterator[tuple[DeprecatedFeature, ast.AST]]:
    """Yield the uses that a `DeprecatedFeature`'s lists of names cannot describe."""

    def is_context(node: ast.expr) -> bool:
        kind = contexts.classify(module, node).kind
        return (
            kind in (ContextKind.CONTEXT, ContextKind.PRESUMED)
            or last_name(node) == "request_context"
        )

    for node in module.nodes(ast.Attribute):
        match node:
            case ast.Attribute(owner, "session_id", ast.Load()) if is_context(owner):
                yield _SESSION, node
            # State that middleware sets is meant for the current request, which still works.
            case ast.Attribute(owner, "set_state") if is_context(owner):
                if not _in_middleware(module, node):
                    yield _SESSION, node
            case ast.Attribute(owner, "session") if _is_key(module, node) and is_context(owner):
                yield _SESSION, node
            case ast.Attribute(ast.Attribute(owner, "session"), "send_request") if is_context(
                owner
            ):
                yield _SERVER_REQUEST, node
            case ast.Attribute(ast.Attribute(attr="experimental"), name) if "task" in name:
                yield _TASKS, node
    for function in module.nodes(ast.AsyncFunctionDef):
        if function.name == "on_initialize" and _in_middleware(module, function):
            yield _HANDSHAKE, function
    for keyword in module.nodes(ast.keyword):
        if keyword.arg == "event_store" and _takes_transport_options(module.parent[keyword]):
            yield _RESUMPTION, keyword
    for negative in module.nodes(ast.UnaryOp):
        if isinstance(negative.operand, ast.Constant) and negative.operand.value == 32002:
            yield _NOT_FOUND, negative


def _takes_transport_options(call: ast.AST) -> bool:
    name = last_name(call.func) if isinstance(call, ast.Call) else ""
    return name == "run" or "http" in name.lower() or "MCP" in name


def _in_middleware(module: Module, node: ast.AST) -> bool:
    owner = module.class_around(node)
    return owner is not None and any("Middleware" in last_name(base) for base in owner.bases)


def _is_key(module: Module, node: ast.AST) -> bool:
    match module.parent[node]:
        case ast.Subscript(slice=key) | ast.Call(func=ast.Name(id="id"), args=[key]):
            return key is node
        case ast.Call(func=ast.Attribute(attr="get" | "setdefault" | "add"), args=[key, *_]):
            return key is node
    return False


def _also_publishes(module: Module, node: ast.AST) -> bool:
    """Whether the same function also sends the new notification, and so serves both revisions."""
    nearby = (
        inner for function in module.functions_around(node)[:1] for inner in ast.walk(function)
    )
    return any(last_name(inner).startswith(("notify_", "publish")) for inner in nearby)
