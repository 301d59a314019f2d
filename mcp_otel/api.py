"""The public functions. Each imports what it needs when called, so `import mcp_otel` is free."""

from __future__ import annotations

TYPE_CHECKING = False  # Importing `typing` would slow `mcp-otel run` and every pytest start.
if TYPE_CHECKING:
    import re
    from collections.abc import Iterable, Mapping
    from pathlib import Path
    from typing import TypeVar

    from mcp_otel.logs.logger import Logger
    from mcp_otel.providers.manual import LLMCall

    S = TypeVar("S")


def instrument(
    server: S,
    *,
    enabled: bool | None = None,
    log_level: str | int | None = None,
    log_format: str | None = None,
    stdout_guard: bool | str | None = None,
    redact: bool | None = None,
    redact_keys: str | Iterable[str] | None = None,
    redact_pattern: str | re.Pattern[str] | None = None,
    libraries: str | Iterable[str] | None = None,
    history: bool | str | Path | None = None,
    history_limit: str | int | None = None,
    models: str | Mapping[str, str] | None = None,
    llm_max_tokens: int | str | None = None,
    llm_budget: str | None = None,
    roots: str | Mapping[str, str | Path] | None = None,
    bridge: str | bool | None = None,
    capture_content: bool | str | None = None,
    sampling: str | None = None,
    sampling_limit: str | None = None,
    on_deprecated: str | None = None,
    request_log: str | None = None,
    untraced: str | Iterable[str] | None = None,
    capture_user: bool | None = None,
) -> S:
    """Give an MCP server logs, spans, metrics and the opt-in bridge, and return it.

    Each keyword is the `MCP_OTEL_*` variable of the same name, and the variable wins. A later
    call applies its keywords and instruments nothing twice. A bad value, or an object that is
    no supported server, gets a warning on stderr rather than an exception.
    """
    keywords = {name: it for name, it in locals().items() if name != "server" and it is not None}
    from mcp_otel import adapters

    adapters.instrument(server, keywords)
    return server


def get_logger(name: str | None = None, *, client: bool = True) -> Logger:
    """Return a structlog logger that writes to stderr and OTLP, and to a client that opted in.

    With `client=False` the client never gets its records. It is safe at import time, in sync
    code and in threads, and it never writes to stdout.
    """
    from mcp_otel.logs.logger import make_logger

    return make_logger("root" if name is None else name, client)


def llm_call(provider: str, model: str) -> LLMCall:
    """Return a context manager that gives one call to a model its span, tokens and cost.

    It is for a provider with no instrumentor, in sync or async code. Tell it what the provider
    reported with `record`. An exception is noted on the span and passes through.
    """
    from mcp_otel.providers.manual import LLMCall

    return LLMCall(provider, model)
