"""Keep what was made from the provider in use."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def per_provider(make: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache `make` for the latest provider, by identity, as some providers cannot be hashed."""
    latest: list[tuple[object, T]] = []

    def get(provider: object) -> T:
        if not latest or latest[0][0] is not provider:
            latest[:] = [(provider, make(provider))]
        return latest[0][1]

    return get
