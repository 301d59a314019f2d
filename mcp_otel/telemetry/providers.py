"""Find the providers that the application has set, and keep what was made from one."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from mcp_otel.process.patch_table import SET_LOGGERS, SET_METERS

T = TypeVar("T")

_asked: set[str] = set()


def application_meters() -> Any:
    """Return the meter provider that the application has set, if any."""
    return _set_in(sys.modules.get("opentelemetry.metrics"), "get_meter_provider", SET_METERS)


def application_loggers() -> Any:
    """Return the logger provider that the application has set, if any."""
    api = sys.modules.get("opentelemetry.logs") or sys.modules.get("opentelemetry._logs")
    return _set_in(api, "get_logger_provider", SET_LOGGERS)


def _set_in(api: object, getter: str, kept_as: str) -> Any:
    # Nothing can be set before the API is imported. Until something is, it gives out a proxy.
    get = getattr(api, getter, None)
    # The getter looks into the environment each time, which is slow and matters only once.
    if kept_as in _asked and getattr(get, "__globals__", {}).get(kept_as, True) is None:
        return None
    if not get:
        return None
    _asked.add(kept_as)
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
