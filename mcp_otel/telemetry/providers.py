"""Tell the API's placeholders from real providers, and keep what was made from the one in use."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_PLACEHOLDERS = ("_ProxyMeterProvider", "ProxyLoggerProvider")


def is_placeholder(provider: object) -> bool:
    """Whether this is what the API returns while no meter or logger provider is set."""
    kind = type(provider)  # Logfire has real providers of the same names.
    return kind.__name__ in _PLACEHOLDERS and kind.__module__.startswith("opentelemetry.")


def per_provider(make: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache `make` for the latest provider, by identity, as some providers cannot be hashed."""
    latest: list[tuple[object, T]] = []

    def get(provider: object) -> T:
        if not latest or latest[0][0] is not provider:
            latest[:] = [(provider, make(provider))]
        return latest[0][1]

    return get
