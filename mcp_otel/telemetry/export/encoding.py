"""Encode a batch of the SDK's spans, log records or metrics as the body of an OTLP request."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches
from mcp_otel.telemetry.records import spelling

_MAX_SHARED_TEXT = 64
_MAX_SHARED_ATTRIBUTES = 1024


def load_encoder(signal: str) -> Callable[[Any], bytes]:
    """Import the official encoder of `traces`, `logs` or `metrics`."""
    module, function = {
        "traces": ("trace_encoder", "encode_spans"),
        "logs": (f"{spelling().removesuffix('s')}_encoder", "encode_logs"),
        "metrics": ("metrics_encoder", "encode_metrics"),
    }[signal]
    encode = getattr(import_module(f"opentelemetry.exporter.otlp.proto.common.{module}"), function)
    share_repeated_attributes()
    return lambda batch: encode(batch).SerializePartialToString()


def share_repeated_attributes() -> None:
    """Cache the encoder's attribute messages. Without the cache, export is only slower.

    Most attributes of a record or span are those of the one before, and building their messages
    is half of what export costs. Sharing is safe, as the encoder copies each into its parent.
    """
    patches.apply(patch_table.ENCODER_CACHE, _encode_key_value=_cached)


def _cached(encode: Any) -> Any:
    """Older encoders pass an option, which makes no difference to a text or a number."""
    shared: dict[tuple[str, str | int], Any] = {}

    def encode_key_value(key: Any, value: Any, *options: Any, **named: Any) -> Any:
        kind = type(value)
        if not ((kind is str and len(value) <= _MAX_SHARED_TEXT) or kind is int):
            return encode(key, value, *options, **named)
        if (message := shared.get((key, value))) is None:
            if len(shared) >= _MAX_SHARED_ATTRIBUTES:
                shared.clear()
            message = shared[key, value] = encode(key, value)
        return message

    return encode_key_value
