"""The public functions. Each imports what it needs when called, so `import mcp_otel` is free."""

from __future__ import annotations

TYPE_CHECKING = False  # Importing `typing` would slow `mcp-otel run` and every pytest start.
if TYPE_CHECKING:
    import re
    from collections.abc import Iterable, Mapping, Sequence
    from os import PathLike
    from pathlib import Path
    from typing import TypeVar

    from mcp_otel.llm.models.generate import ModelAnswer
    from mcp_otel.llm.tracing.llm_call import LLMCall
    from mcp_otel.telemetry.logs.logger import Logger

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
    caller_key: str | None = None,
    bridge: str | bool | None = None,
    capture_content: bool | str | None = None,
    sampling: str | None = None,
    sampling_limit: str | None = None,
    on_deprecated: str | None = None,
    request_log: str | None = None,
    untraced: str | Iterable[str] | None = None,
    capture_user: bool | None = None,
    debug_on_failure: bool | None = None,
) -> S:
    """Give an MCP server logs, spans, metrics and the opt-in bridge, and return it.

    Each keyword is the `MCP_OTEL_*` variable of the same name, and the variable wins. A later
    call applies its keywords and instruments nothing twice. A bad value, or an object that is
    no supported server, gets a warning on stderr rather than an exception.
    """
    keywords = {key: value for key, value in locals().items() if value is not None}
    keywords.pop("server", None)
    from mcp_otel import entry

    entry.instrument(server, keywords)
    return server


def setup(**settings: object) -> None:
    """Switch on logs and export in a process that has no server, such as an agent or a worker.

    It takes the keywords of `instrument`, which does all this too.
    """
    from mcp_otel import entry
    from mcp_otel.core.settings import Settings

    if unknown := settings.keys() - Settings._fields:
        raise TypeError(f"setup() got an unexpected keyword argument {min(unknown)!r}")
    entry.setup({key: value for key, value in settings.items() if value is not None})


def flush(timeout_s: float = 2.0) -> bool:
    """Deliver what is queued, and return True once all of it has arrived.

    False means that time ran out, or that something was lost since the last call. It blocks, and
    is for serverless handlers and tests; a process that ends flushes by itself.
    """
    from mcp_otel.process.runtime import runtime

    return bool(runtime.flush(timeout_s))


def bind(**fields: object) -> None:
    """Put fields on this request's span and on its later records, the closing one too.

    They are redacted and bounded like any field, and a name that clashes becomes `field.NAME`.
    """
    from mcp_otel.process.runtime import runtime

    if runtime.settings.enabled:
        from mcp_otel.calls.server import binding

        binding.bind(fields)


async def generate(
    prompt: str | Sequence[object],
    *,
    profile: str | None = None,
    system: str | None = None,
    max_tokens: int | None = None,
) -> ModelAnswer:
    """Ask the model that `MCP_OTEL_MODELS` gives a profile, by default the first one.

    The prompt is a text or a list of MCP sampling messages. The answer has `text` and `model`.
    """
    from mcp_otel.llm.models.generate import generate

    return await generate(prompt, profile=profile, system=system, max_tokens=max_tokens)


def resolve_path(root: str, path: str | PathLike[str]) -> Path:
    """Return `path` inside the folder that `MCP_OTEL_ROOTS` names `root`, or raise `ValueError`."""
    from mcp_otel.calls.server.outgoing.roots import resolve_path

    return resolve_path(root, path)


def get_logger(name: str | None = None, *, client: bool = True) -> Logger:
    """Return a structlog logger that writes to stderr and OTLP, and to a client that opted in.

    With `client=False` the client never gets its records. It is safe at import time, in sync
    code and in threads, and it never writes to stdout.
    """
    from mcp_otel.telemetry.logs.logger import make_logger

    return make_logger("root" if name is None else name, client)


def llm_call(provider: str, model: str) -> LLMCall:
    """Return a context manager that gives one call to a model its span, tokens and cost.

    It is for a provider with no instrumentor, in sync or async code. Tell it what the provider
    reported with `record`. An exception is noted on the span and passes through.
    """
    from mcp_otel.process.runtime import runtime

    if not runtime.settings.enabled:
        return _DisabledLLMCall()  # type: ignore[return-value]
    from mcp_otel.llm.tracing.llm_call import LLMCall

    return LLMCall(provider, model)


class _DisabledLLMCall:
    """Replaces `LLMCall` when mcp-otel is disabled, so that OpenTelemetry is not imported."""

    def __enter__(self) -> _DisabledLLMCall:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def record(self, **_: object) -> None:
        pass
