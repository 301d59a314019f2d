"""Find each named instrumentor by its entry point, and switch it on unless it is on."""

import os
import warnings
from difflib import get_close_matches
from functools import cache
from importlib import metadata

from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.telemetry.libraries import known_packages
from mcp_otel.telemetry.libraries.library_span import make_span
from mcp_otel.telemetry.libraries.shared_instrumentor import SharedInstrumentor, instance_of
from mcp_otel.telemetry.span_redaction import RedactingTracerProvider

_DISABLED_VARIABLE = "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
_tried: set[str] = set()


@guarded
def switch_on(typed: str) -> None:
    """Trace the library that the user named, or warn why not. A second call does nothing."""
    name = _normalized(typed).removeprefix(known_packages.PREFIX)
    name = known_packages.ALIASES.get(name, name)
    if name in _tried:
        return
    _tried.add(name)
    if problem := _try_switch_on(name):
        warn_once(f"MCP_OTEL_LIBRARIES names {typed!r:.80}, {problem}")


def _try_switch_on(name: str) -> str | None:
    """Switch the instrumentor on. If that fails, return the end of the warning."""
    if name in known_packages.RECORDED_BY_US:
        return "which is recorded without it. Leave that name out."
    if {name, "*"} & set(map(_normalized, os.environ.get(_DISABLED_VARIABLE, "").split(","))):
        return f"but {_DISABLED_VARIABLE} keeps it off. Take it out of one of the two."
    if not (entry := _entry_points().get(name)):
        return _why_not_installed(name)
    package = entry.dist.name if entry.dist else name
    try:
        with warnings.catch_warnings():  # Instrumentors import deprecated names.
            warnings.simplefilter("ignore", DeprecationWarning)
            shared: SharedInstrumentor = SharedInstrumentor(
                instance_of(entry.load()), lambda: _turn_on(shared)
            )
            conflict = _turn_on(shared)
    except Exception as error:
        return (
            f"but {package} cannot be switched on ({type(error).__name__}: {error}), so it is not "
            "traced. Install the library, and upgrade that package together with opentelemetry-sdk."
        )
    return conflict and f"but {package} needs {conflict}, so it is not traced. Install that."


def _turn_on(shared: SharedInstrumentor) -> str | None:
    if shared.is_on:
        return None
    if conflict := shared.conflict():
        return str(conflict.required)
    shared.turn_on(tracer_provider=RedactingTracerProvider(make_span))
    return None


def _why_not_installed(name: str) -> str:
    if package := known_packages.PACKAGES.get(name):
        # Without the minimum version and mcp-otel, pip may pick versions that fail to import.
        install = f'pip install "{package}>=0.60b0" mcp-otel'
        return f"but {package} is not installed, so it is not traced. Run `{install}`."
    close = get_close_matches(name, [*known_packages.PACKAGES, *_entry_points()], 1)
    remedy = f"Did you mean {close[0]}?" if close else "Use names such as httpx or sqlite3."
    return f"which is no instrumentor that is known or installed, so it is skipped. {remedy}"


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    """Return the entry points by name. If two packages use a name, the official one wins."""
    found: dict[str, metadata.EntryPoint] = {}
    for entry in metadata.entry_points(group="opentelemetry_instrumentor"):
        name = _normalized(entry.name)
        if name not in found or (
            entry.dist and _normalized(entry.dist.name) == known_packages.PACKAGES.get(name)
        ):
            found[name] = entry
    return found


def _normalized(name: str) -> str:
    return name.strip().lower().replace("_", "-")
