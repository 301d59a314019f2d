"""Spare the official OTLP encoder from building the same attribute over and over.

Most attributes of a record or span are those of the one before (server, method, tool), and
building their protobuf messages is half of what export costs. The encoder copies each message
into its parent, so a shared one gives the same bytes.
"""

from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

MAX_SHARED, MAX_SHARED = 64, 1024


def share_repeated_attributes() -> None:
    """Put a cache before a private function of the encoder. Without it, export is only slower."""
    patches.apply(patch_table.ENCODER_CACHE, _encode_key_value=_cached)


def _cached(encode: Any) -> Any:
    """Older encoders pass an option, which makes no difference to a text or a number."""
    shared: dict[tuple[str, str | int], Any] = {}

    def encode_key_value(key: Any, value: Any, *options: Any, **named: Any) -> Any:
        kind = type(value)
        if not ((kind is str and len(value) <= MAX_SHARED) or kind is int):
            return encode(key, value, *options, **named)
        if (message := shared.get((key, value))) is None:
            if len(shared) >= MAX_SHARED:
                shared.clear()
            message = shared[key, value] = encode(key, value)
        return message

    return encode_key_value
