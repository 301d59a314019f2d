"""Read the id that a host gives its conversation, and pass it on to the servers that we call."""

from collections.abc import Mapping

from opentelemetry import baggage
from opentelemetry.context import Context

from mcp_otel.core.digests import digest_of
from mcp_otel.core.names import CONVERSATION
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_name
from mcp_otel.telemetry import spans

_HOSTS_KEYS = ("vscode.conversationId", "threadId", "openai/session")
"""The keys in `_meta` of VS Code, Codex and ChatGPT."""


def id_in(meta: Json, headers: Mapping[str, str] | None = None) -> str | None:
    """Return the id that a request claims, under a host's own key or else as baggage."""
    for key in _HOSTS_KEYS:
        if key in meta and (found := _bounded(meta[key])):
            return found
    for entries in (meta.get("baggage"), headers and headers.get("baggage")):
        if isinstance(entries, str) and CONVERSATION in entries:
            return _id_in_baggage(_with_baggage(entries, Context()))
    return None


def pass_on(meta: Json, sent_in: Context, served_id: str | None) -> tuple[str | None, Context]:
    """Return an outgoing request's id, and the context whose baggage takes it to the server.

    An id that the application gives wins over `served_id`, that of the request being served.
    """
    if own := id_in(meta) or _id_in_baggage(sent_in):
        return own, sent_in
    if not served_id:
        return None, sent_in
    # The context's baggage replaces the request's own on the wire, so it has to include that.
    sent_in = _with_baggage(meta.get("baggage"), sent_in)
    return served_id, baggage.set_baggage(CONVERSATION, served_id, sent_in)


def _with_baggage(entries: object, context: Context) -> Context:
    return spans.propagated({"baggage": entries}, context)[0]


def _id_in_baggage(context: Context) -> str | None:
    return _bounded(baggage.get_baggage(CONVERSATION, context))


def _bounded(claim: object) -> str | None:
    if type(claim) not in (str, int) or not (text := str(claim).strip()):
        return None
    if (shown := clean_name(text)) == text:
        return shown
    # Ids that were cut or masked may look alike, and the digest keeps them apart.
    digest = digest_of(text.encode(errors="backslashreplace"), 6)
    return f"{shown[:40]}~{digest}"
