"""Find each named instrumentor by its entry point, and switch it on unless it is on."""

import os
import warnings
from difflib import get_close_matches
from functools import cache
from importlib import metadata

from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.telemetry.libraries import official
from mcp_otel.telemetry.libraries.library_span import make_span
from mcp_otel.telemetry.libraries.switch import Switch, instance_of
from mcp_otel.telemetry.span_redaction import RedactingTracerProvider

_DISABLED = "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
_tried: set[str] = set()


@guarded
def switch_on(typed: str) -> None:
    """Trace one library, or say why not. Calling again does nothing."""
    name = _plain(typed).removeprefix(official.PREFIX)
    name = official.ALIASES.get(name, name)
    if name in _tried:
        return
    _tried.add(name)
    if problem := _problem_with(name):
        warn_once(f"MCP_OTEL_LIBRARIES names {typed!r:.80}, {problem}")


def _problem_with(name: str) -> str | None:
    """Switch the instrumentor on, or return the rest of a sentence."""
    if name in official.COVERED:
        return "which is recorded without it. Leave that name out."
    if {name, "*"} & set(map(_plain, os.environ.get(_DISABLED, "").split(","))):
        return f"but {_DISABLED} keeps it off. Take it out of one of the two."
    if not (entry := _installed().get(name)):
        return _not_installed(name)
    package = entry.dist.name if entry.dist else name
    try:
        with warnings.catch_warnings():  # They import OpenTelemetry under deprecated names.
            warnings.simplefilter("ignore", DeprecationWarning)
            switch: Switch = Switch(instance_of(entry.load()), lambda: _turn_on(switch))
            conflict = _turn_on(switch)
    except Exception as error:
        return (
            f"but {package} cannot be switched on ({type(error).__name__}: {error}), so it is not "
            "traced. Install the library, and upgrade that package together with opentelemetry-sdk."
        )
    return conflict and f"but {package} needs {conflict}, so it is not traced. Install that."


def _turn_on(switch: Switch) -> str | None:
    if switch.is_on:
        return None
    if conflict := switch.conflict():
        return str(conflict.required)
    switch.turn_on(tracer_provider=RedactingTracerProvider(make_span))
    return None


def _not_installed(name: str) -> str:
    if package := official.PACKAGES.get(name):
        # With no floor, or without the SDK, a resolver picks versions that cannot be imported.
        install = f'pip install "{package}>=0.60b0" mcp-otel'
        return f"but {package} is not installed, so it is not traced. Run `{install}`."
    close = get_close_matches(name, [*official.PACKAGES, *_installed()], 1)
    remedy = f"Did you mean {close[0]}?" if close else "Use names such as httpx or sqlite3."
    return f"which is no instrumentor that is known or installed, so it is skipped. {remedy}"


@cache
def _installed() -> dict[str, metadata.EntryPoint]:
    """Where two packages use one name, the official one has it."""
    found: dict[str, metadata.EntryPoint] = {}
    for entry in metadata.entry_points(group="opentelemetry_instrumentor"):
        name = _plain(entry.name)
        if name not in found or (
            entry.dist and _plain(entry.dist.name) == official.PACKAGES.get(name)
        ):
            found[name] = entry
    return found


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-")
