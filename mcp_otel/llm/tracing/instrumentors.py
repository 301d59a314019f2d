"""Switch on a client's official instrumentor, unless the application does so itself."""

import os
import re
import sys
import warnings
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any

from mcp_otel.core import names
from mcp_otel.core.levels import LEVELS
from mcp_otel.llm.money import billing
from mcp_otel.llm.tracing import client_patches, reply_patches
from mcp_otel.llm.tracing.call_tracer import CallMeterProvider, make_span
from mcp_otel.llm.tracing.clients import ANTHROPIC, GOOGLE, LLMClient
from mcp_otel.process import environment
from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import records
from mcp_otel.telemetry.libraries.shared_instrumentor import SharedInstrumentor, instance_of
from mcp_otel.telemetry.logs import pipeline
from mcp_otel.telemetry.span_redaction import RedactingTracerProvider

_DISABLED_VARIABLE = "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
_PREFIX = "OTEL_INSTRUMENTATION_GENAI_"
_REQUIREMENT_NAME = re.compile(r"[\w.-]*")

_instrumentors: dict[LLMClient, "_ClientInstrumentor"] = {}
_loading: set[LLMClient] = set()
_has_suggested_extra = False


def switch_on(client: LLMClient, with_content: bool) -> None:
    """Trace and count the client's calls. A later call applies a new `with_content`."""
    disabled = {name.strip() for name in os.environ.get(_DISABLED_VARIABLE, "").split(",")}
    if disabled & {client.distribution, "*"} or client in _loading:
        return
    if client not in _instrumentors:
        _loading.add(client)
        try:
            if not (instrumentor := _load(client)):
                return
            _instrumentors[client] = _ClientInstrumentor(client, instrumentor)
        finally:
            _loading.discard(client)
    _instrumentors[client].turn_on(with_content)


class _ClientInstrumentor:
    """One client's instrumentor, with the options that we give it."""

    def __init__(self, client: LLMClient, instrumentor: Any) -> None:
        self._client, self._with_content = client, False
        self._shared = SharedInstrumentor(instrumentor, lambda: self.turn_on(self._with_content))

    def turn_on(self, with_content: bool) -> None:
        if with_content and not self._with_content and not _is_traced_elsewhere(self._client):
            self._shared.turn_off()  # An instrumentor reads that option only as it starts.
        self._with_content = with_content
        if self._shared.is_on or not self._is_supported():
            return
        is_traced_elsewhere = partial(_is_traced_elsewhere, self._client)
        with _options_in_environment(with_content):
            self._shared.turn_on(
                tracer_provider=RedactingTracerProvider(
                    partial(make_span, is_traced_elsewhere=is_traced_elsewhere)
                ),
                meter_provider=CallMeterProvider(),
                logger_provider=records.api().NoOpLoggerProvider(),  # Events are not redacted.
            )

    def _is_supported(self) -> bool:
        client, conflict = self._client, self._shared.conflict()
        # The instrumentor (1.3b0) asks for google-genai below 3, but what it patches has not moved.
        if not conflict or (client is GOOGLE and _version(client).startswith("3.")):
            return True
        warn_once(
            f"{client.distribution} {_version(client)} is not supported by its instrumentor, which "
            f"needs {conflict.required}, so that stays off. Upgrade mcp-otel[{client.extra}] and "
            "the client, or put mcp_otel.llm_call around its calls."
        )
        return False


def _load(client: LLMClient) -> Any:
    traces_itself = client is ANTHROPIC and client_patches.wrap_anthropic_tracer()
    client_patches.wrap_official_instrumentors()
    if traces_itself:
        reply_patches.install(client)
    if not _is_installed(client.instrumentor_module):
        if not traces_itself:
            _suggest_extra(client)
        return None
    try:
        with warnings.catch_warnings():  # The instrumentor imports a deprecated name.
            warnings.simplefilter("ignore", DeprecationWarning)
            module = import_module(client.instrumentor_module)
    except ImportError as error:
        warn_once(
            f"the instrumentor for {client.distribution} cannot be loaded ({error}), so it stays "
            f"off. Upgrade mcp-otel[{client.extra}] and the client."
        )
        return None
    kind = getattr(module, client.instrumentor_class, None)
    if kind is None:  # The module is half imported. Its import hook calls this again.
        return None
    if client is GOOGLE:
        client_patches.copy_google_config()
    reply_patches.install(client)
    return instance_of(kind)


def _is_installed(module: str) -> bool:
    with suppress(ImportError):
        return find_spec(module) is not None
    return False


def _version(client: LLMClient) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(client.distribution)
    return names.UNKNOWN


def _suggest_extra(client: LLMClient) -> None:
    global _has_suggested_extra
    if _has_suggested_extra or runtime.threshold > LEVELS["info"] or not billing.has_destination():
        return
    if not _is_traced_elsewhere(client):
        _has_suggested_extra = True
        hint = (
            f"mcp-otel: {client.module} is imported. To see its calls, tokens and cost, "
            f"install mcp-otel[{client.extra}]."
        )
        pipeline.log("info", hint, names.SCOPE, {}, None)


def _options_in_environment(with_content: bool) -> AbstractContextManager[None]:
    """Instrumentors read these options only from the environment, and Google's writes one."""
    return environment.seen_as(
        {
            f"{_PREFIX}CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY" if with_content else "NO_CONTENT",
            f"{_PREFIX}COMPLETION_HOOK": "",  # A hook would upload prompts unredacted.
            f"{_PREFIX}EMIT_EVENT": "false",
        }
    )


def _is_traced_elsewhere(client: LLMClient) -> bool:
    """Whether another library's instrumentor traces this client at this moment."""
    base = sys.modules.get("opentelemetry.instrumentation.instrumentor")
    kinds = base.BaseInstrumentor.__subclasses__() if base else []
    for kind in kinds:
        kinds += kind.__subclasses__()
        one = vars(kind).get("_instance")
        is_on = one and one.is_instrumented_by_opentelemetry
        is_official = kind.__module__.startswith(client.instrumentor_module)
        if is_on and not is_official and client.distribution in _traced_distributions(one):
            return True
    return client_patches.is_traced_by_logfire(client)


@cache
def _traced_distributions(instrumentor: Any) -> set[str]:
    with suppress(Exception):
        found = map(_REQUIREMENT_NAME.match, instrumentor.instrumentation_dependencies())
        return {name[0].lower().replace("_", "-") for name in found if name}
    return set()
