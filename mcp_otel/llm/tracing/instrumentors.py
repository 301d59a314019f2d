"""Switch on a client's official instrumentor, and give way to an application that has its own."""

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
from mcp_otel.llm.tracing.clients import ANTHROPIC, GOOGLE, Client
from mcp_otel.process import environment
from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry import records
from mcp_otel.telemetry.libraries.switch import Switch, instance_of
from mcp_otel.telemetry.logs import pipeline
from mcp_otel.telemetry.span_redaction import RedactingTracerProvider

_DISABLED = "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
_PREFIX = "OTEL_INSTRUMENTATION_GENAI_"
_REQUIREMENT_NAME = re.compile(r"[\w.-]*")

_switches: dict[Client, "_Switch"] = {}
_loading: set[Client] = set()
_has_hinted = False


def switch_on(client: Client, with_content: bool) -> None:
    """See to it that the client's calls are traced and counted. Calling again does no harm."""
    disabled = {name.strip() for name in os.environ.get(_DISABLED, "").split(",")}
    if disabled & {client.distribution, "*"} or client in _loading:
        return
    if client not in _switches:
        _loading.add(client)
        try:
            if not (instrumentor := _load(client)):
                return
            _switches[client] = _Switch(client, instrumentor)
        finally:
            _loading.discard(client)
    _switches[client].turn_on(with_content)


class _Switch:
    """One client's instrumentor, with the options that we give it."""

    def __init__(self, client: Client, instrumentor: Any) -> None:
        self._client, self._with_content = client, False
        self._switch = Switch(instrumentor, lambda: self.turn_on(self._with_content))

    def turn_on(self, with_content: bool) -> None:
        if with_content and not self._with_content and not _has_rival(self._client):
            self._switch.turn_off()  # It decides whether to collect content when it is switched on.
        self._with_content = with_content
        if self._switch.is_on or not self._is_supported():
            return
        has_rival = partial(_has_rival, self._client)
        with _steered(with_content):
            self._switch.turn_on(
                tracer_provider=RedactingTracerProvider(partial(make_span, has_rival=has_rival)),
                meter_provider=CallMeterProvider(),
                logger_provider=records.api().NoOpLoggerProvider(),  # Its events are not redacted.
            )

    def _is_supported(self) -> bool:
        client, conflict = self._client, self._switch.conflict()
        # The instrumentor (1.3b0) asks for google-genai below 3, but what it patches has not moved.
        if not conflict or (client is GOOGLE and _version(client).startswith("3.")):
            return True
        warn_once(
            f"{client.distribution} {_version(client)} is not supported by its instrumentor, which "
            f"needs {conflict.required}, so that stays off. Upgrade mcp-otel[{client.extra}] and "
            "the client, or put mcp_otel.llm_call around its calls."
        )
        return False


def _load(client: Client) -> Any:
    traces_itself = client is ANTHROPIC and client_patches.follow_anthropic()
    client_patches.follow_official_instrumentors()
    if traces_itself:
        reply_patches.follow(client)
    if not _is_installed(client.instrumentor_module):
        if not traces_itself:
            _hint(client)
        return None
    try:
        with warnings.catch_warnings():  # It imports the logs API under a deprecated name.
            warnings.simplefilter("ignore", DeprecationWarning)
            module = import_module(client.instrumentor_module)
    except ImportError as error:
        warn_once(
            f"the instrumentor for {client.distribution} cannot be loaded ({error}), so it stays "
            f"off. Upgrade mcp-otel[{client.extra}] and the client."
        )
        return None
    kind = getattr(module, client.instrumentor_class, None)
    if kind is None:  # It is still being imported, and its own hook will bring us back.
        return None
    if client is GOOGLE:
        client_patches.mend_google()
    reply_patches.follow(client)
    return instance_of(kind)


def _is_installed(module: str) -> bool:
    with suppress(ImportError):
        return find_spec(module) is not None
    return False


def _version(client: Client) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(client.distribution)
    return names.UNKNOWN


def _hint(client: Client) -> None:
    global _has_hinted
    if _has_hinted or runtime.threshold > LEVELS["info"] or not billing.is_watched():
        return
    if not _has_rival(client):
        _has_hinted = True
        hint = (
            f"mcp-otel: {client.module} is imported. To see its calls, tokens and cost, "
            f"install mcp-otel[{client.extra}]."
        )
        pipeline.log("info", hint, names.SCOPE, {}, None)


def _steered(with_content: bool) -> AbstractContextManager[None]:
    """An instrumentor takes these from the environment alone, and Google's assigns to one."""
    return environment.seen_as(
        {
            f"{_PREFIX}CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY" if with_content else "NO_CONTENT",
            f"{_PREFIX}COMPLETION_HOOK": "",  # It would upload prompts as they are.
            f"{_PREFIX}EMIT_EVENT": "false",
        }
    )


def _has_rival(client: Client) -> bool:
    """Whether another library's instrumentor is on for this client. That may change any time."""
    base = sys.modules.get("opentelemetry.instrumentation.instrumentor")
    kinds = base.BaseInstrumentor.__subclasses__() if base else []
    for kind in kinds:
        kinds += kind.__subclasses__()
        one = vars(kind).get("_instance")
        is_on = one and one.is_instrumented_by_opentelemetry
        is_official = kind.__module__.startswith(client.instrumentor_module)
        if is_on and not is_official and client.distribution in _targets(one):
            return True
    return client_patches.is_traced_by_logfire(client)


@cache
def _targets(instrumentor: Any) -> set[str]:
    with suppress(Exception):
        found = map(_REQUIREMENT_NAME.match, instrumentor.instrumentation_dependencies())
        return {name[0].lower().replace("_", "-") for name in found if name}
    return set()
