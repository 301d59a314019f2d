"""Notice when a server imports an LLM client. The code that traces one is loaded only then."""

from functools import partial
from types import ModuleType

from wrapt import register_post_import_hook

from mcp_otel.llm.tracing.clients import ANTHROPIC, GOOGLE, OPENAI, LLMClient
from mcp_otel.process.diagnostics import guarded

_imported: list[LLMClient] = []
_content_is_wanted = False


def watch() -> None:
    """Trace each client that is imported now, and the others once they are imported."""
    for client in (OPENAI, ANTHROPIC, GOOGLE):
        # An instrumentor imports its client before its own class exists, so both are watched.
        for module in (client.module, client.instrumentor_module):
            register_post_import_hook(partial(_trace, client), module)


def collect_content() -> None:
    """Make the instrumentors collect prompts and answers, because a server captures them."""
    global _content_is_wanted
    if not _content_is_wanted:
        _content_is_wanted = True
        for client in _imported.copy():
            _trace(client)


@guarded
def _trace(client: LLMClient, _: ModuleType | None = None) -> None:
    from mcp_otel.llm.tracing import instrumentors

    if client not in _imported:
        _imported.append(client)
    instrumentors.switch_on(client, _content_is_wanted)
