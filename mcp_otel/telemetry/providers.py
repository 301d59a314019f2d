"""Find the providers that the application has set, and cache what is made from a provider."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from mcp_otel.process.patch_table import SET_LOGGERS, SET_METERS

T = TypeVar("T")

_asked: set[str] = set()


def application_meters() -> Any:
    """Return the meter provider that the application has set, if any."""
    return _application_provider(
        sys.modules.get("opentelemetry.metrics"), "get_meter_provider", SET_METERS
    )


def application_loggers() -> Any:
    """Return the logger provider that the application has set, if any."""
    api = sys.modules.get("opentelemetry.logs") or sys.modules.get("opentelemetry._logs")
    return _application_provider(api, "get_logger_provider", SET_LOGGERS)


def _application_provider(api: object, getter: str, global_name: str) -> Any:
    # No provider can be set before the API is imported. Until one is, the getter returns a proxy.
    get = getattr(api, getter, None)
    # The getter reads the environment on every call, which is slow and is needed only once.
    if global_name in _asked and getattr(get, "__globals__", {}).get(global_name, True) is None:
        return None
    if not get:
        return None
    _asked.add(global_name)
    found = get()
    kind = type(found)
    return None if "Proxy" in kind.__name__ and kind.__module__[:13] == "opentelemetry" else found


def per_provider(make: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache `make` for the latest provider, by identity, as some providers cannot be hashed."""
    latest: list[tuple[object, T]] = []

    def get(provider: object) -> T:
        if not latest or latest[0][0] is not provider:
            latest[:] = [(provider, make(provider))]
        return latest[0][1]

    return get
