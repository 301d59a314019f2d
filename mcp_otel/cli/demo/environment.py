"""Keep the user's own telemetry settings out of the demo."""

import re
from collections.abc import MutableMapping

from mcp_otel.telemetry.export.targets import read

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
_CONNECTION_SUFFIXES = ("PROTOCOL", "HEADERS", "CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")
_LOOPBACK = re.compile(r"(?i)(https?://)?(.*@)?(localhost|127(\.\d+){3}|\[::1\])([:/]|$)")


def isolate(environ: MutableMapping[str, str], endpoint: str | None) -> None:
    """Remove every `OTEL_*` and `MCP_OTEL_*` variable, and bypass proxies for loopback.

    The user's OTLP credentials are kept only if `endpoint` is the one that they were set for.
    """
    kept = []
    if endpoint and endpoint.rstrip("/").lower() == read(ENDPOINT, environ).rstrip("/").lower():
        kept = [f"OTEL_EXPORTER_OTLP_{suffix}" for suffix in _CONNECTION_SUFFIXES]
    for name in list(environ):
        if name.startswith(("OTEL_", "MCP_OTEL_")) and name not in kept:
            del environ[name]
    if endpoint is None or _LOOPBACK.match(endpoint):
        for name in [name for name in environ if name.lower().endswith("_proxy")]:
            del environ[name]
        environ["no_proxy"] = "*"  # This also overrides the system's proxy on macOS and Windows.
