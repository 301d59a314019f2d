"""How to reach an OTLP endpoint, as the standard `OTEL_EXPORTER_OTLP_*` variables describe it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.util.re import parse_env_headers

from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.version import VERSION
from mcp_otel.process import log_suppression
from mcp_otel.telemetry.export import variables
from mcp_otel.telemetry.export.targets import option, read

USER_AGENT = f"mcp-otel/{VERSION}"
_MAX_QUOTE = 400  # gRPC names the cause of a failed handshake after about 200 characters.


@dataclass(frozen=True)
class SenderOptions:
    """The endpoint of `traces`, `logs` or `metrics`, and its settings. An unset one is empty."""

    signal: str
    endpoint: str
    is_grpc: bool
    headers: Mapping[str, str] = field(repr=False)
    timeout_s: float
    compression: str
    certificate: str
    client_certificate: str
    client_key: str
    insecure: str
    credential_provider: str

    @property
    def uses_tls(self) -> bool:
        """Whether the connection is encrypted. Only gRPC has an `INSECURE` option."""
        scheme = self.endpoint.partition("://")[0].lower()
        if self.is_grpc and self.insecure and scheme != "https":
            return self.insecure != "true"
        return scheme != "http"

    def load_credentials(self) -> Any:
        """Return the provider's `requests.Session`, or for gRPC its `ChannelCredentials`."""
        from importlib.metadata import entry_points

        providers = entry_points(group="opentelemetry_otlp_credential_provider")
        if self.credential_provider not in providers.names:
            raise LookupError(f"no credential provider is named {self.credential_provider!r}")
        return providers[self.credential_provider].load()()

    def quote(self, text: str) -> str:
        """Shorten what the endpoint said, and mask the header values that it repeats."""
        for value in filter(None, self.headers.values()):
            # A short value, such as a tenant's number, is also a part of innocent words.
            pattern = re.escape(value) if len(value) >= 8 else rf"(?<!\w){re.escape(value)}(?!\w)"
            text = re.sub(pattern, MASK, text)
        return text[:_MAX_QUOTE]


def read_options(
    signal: str, endpoint: str, protocol: str, environ: Mapping[str, str] = os.environ
) -> SenderOptions:
    """Read a signal's options. A value that is not valid counts as unset."""

    def text(suffix: str) -> str:
        return option(signal, suffix, environ)[1]

    def checked(suffix: str) -> str:
        own = variables.valid(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}", environ)
        return own or variables.valid(f"OTEL_EXPORTER_OTLP_{suffix}", environ)

    is_grpc = protocol == "grpc"
    prefix = f"OTEL_PYTHON_EXPORTER_OTLP_{'GRPC' if is_grpc else 'HTTP'}"
    own_provider = read(f"{prefix}_{signal.upper()}_CREDENTIAL_PROVIDER", environ)
    return SenderOptions(
        signal=signal,
        endpoint=endpoint,
        is_grpc=is_grpc,
        headers=parse_headers(text("HEADERS")),
        timeout_s=variables.timeout_s(checked("TIMEOUT")),
        compression=checked("COMPRESSION"),
        certificate=text("CERTIFICATE"),
        client_certificate=text("CLIENT_CERTIFICATE"),
        client_key=text("CLIENT_KEY"),
        insecure=text("INSECURE").lower(),
        credential_provider=own_provider or read(f"{prefix}_CREDENTIAL_PROVIDER", environ),
    )


def parse_headers(listed: str) -> Mapping[str, str]:
    """Parse `name=value,...`, and skip a malformed entry, which the parser would log in full."""
    log_suppression.install()
    with log_suppression.suppress_logs():
        return parse_env_headers(listed, liberal=True)
