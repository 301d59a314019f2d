"""Spare the official OTLP encoder from building the same attribute over and over.

Most attributes of a record or span are those of the one before (server, method, tool), and
building their protobuf messages is half of what export costs. The encoder copies each message
into its parent, so a shared one gives the same bytes.
"""

from functools import cache, lru_cache
from importlib import import_module
from typing import Any

_LONGEST_SHARED = 64


@cache
def share_repeated_attributes() -> None:
    """Put a cache before a private function of the encoder. Without it, export is only slower."""
    encoder: Any = import_module("opentelemetry.exporter.otlp.proto.common._internal")
    if not (encode := getattr(encoder, "_encode_key_value", None)):
        return
    encode_once = lru_cache(maxsize=512)(encode)

    def encode_key_value(key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        is_short_text = type(value) is str and len(value) <= _LONGEST_SHARED
        return (encode_once if is_short_text else encode)(key, value, *args, **kwargs)

    encoder._encode_key_value = encode_key_value
