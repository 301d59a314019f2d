"""Notice when a server imports an LLM client. The code that traces one is loaded only then."""

from functools import partial
from types import ModuleType

from wrapt import register_post_import_hook

from mcp_otel.llm.tracing.clients import ANTHROPIC, GOOGLE, OPENAI, Client
from mcp_otel.process.diagnostics import guarded

_imported: list[Client] = []
_content_is_wanted = False


def watch() -> None:
    """Trace each client from now if it is imported, or else from when it is."""
    for client in (OPENAI, ANTHROPIC, GOOGLE):
        # The application may import the instrumentor, which imports the client halfway through.
        for module in (client.module, client.instrumentor_module):
            register_post_import_hook(partial(_trace, client), module)


def collect_content() -> None:
    """Have the instrumentors collect content, which they do not until some server captures it."""
    global _content_is_wanted
    if not _content_is_wanted:
        _content_is_wanted = True
        for client in _imported.copy():
            _trace(client)


@guarded
def _trace(client: Client, _: ModuleType | None = None) -> None:
    from mcp_otel.llm.tracing import instrumentors

    if client not in _imported:
        _imported.append(client)
    instrumentors.switch_on(client, _content_is_wanted)
