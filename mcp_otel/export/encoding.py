"""Spare the official OTLP encoder from building the same attribute over and over.

Most attributes of a record or span are those of the one before (server, method, tool), and
building their protobuf messages is half of what export costs. The encoder copies each message
into its parent, so a shared one gives the same bytes.
"""

from functools import lru_cache
from typing import Any

from mcp_otel.runtime import patch_table
from mcp_otel.runtime.patches import patches

_LONGEST_SHARED = 64


def share_repeated_attributes() -> None:
    """Put a cache before a private function of the encoder. Without it, export is only slower."""
    patches.apply(patch_table.ENCODER_CACHE, _encode_key_value=_cached)


def _cached(encode: Any) -> Any:
    encode_once = lru_cache(maxsize=512, typed=True)(encode)

    def encode_key_value(key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        kind = type(value)
        is_small = (kind is str and len(value) <= _LONGEST_SHARED) or kind is int
        return (encode_once if is_small else encode)(key, value, *args, **kwargs)

    return encode_key_value
