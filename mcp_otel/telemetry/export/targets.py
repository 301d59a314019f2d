"""Where each signal goes, by the standard `OTEL_*` variables. Nothing here loads the SDK."""

import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import urlsplit

from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.settings import clean

SIGNALS = ("traces", "logs", "metrics")
_EXPORTERS = ("otlp", "console")
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Target(NamedTuple):
    """A signal's exporters (none means no export), and the protocol and full address of `otlp`."""

    exporters: tuple[str, ...]
    protocol: str
    endpoint: str
    problems: tuple[str, ...]


def read(name: str, environ: Mapping[str, str] = os.environ) -> str:
    """Return a variable's value, or "" if it is unset."""
    return clean(environ.get(name, ""))


def option(signal: str, suffix: str, environ: Mapping[str, str] = os.environ) -> tuple[str, str]:
    """Return the name and value of an OTLP option: the signal's own, or else the shared one."""
    own, shared = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}"
    name = own if read(own, environ) else shared
    return name, read(name, environ)


def target(signal: str, environ: Mapping[str, str] = os.environ) -> Target:
    """Resolve `traces`, `logs` or `metrics`. With no endpoint and no exporter named, it is off."""
    known = (*_EXPORTERS, "prometheus") if signal == "metrics" else _EXPORTERS
    problems = []
    name, protocol = option(signal, "PROTOCOL", environ)
    if protocol.lower() not in ("", "grpc", "http/protobuf"):
        problems.append(
            f"{name}={protocol!r:.80} is not supported, so 'http/protobuf' applies. "
            "Use grpc or http/protobuf."
        )
    grpc = protocol.lower() == "grpc"

    name, endpoint = option(signal, "ENDPOINT", environ)
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    listed = read(variable, environ).lower() or ("otlp" if endpoint else "")
    wanted = {word.strip() for word in listed.split(",")} - {"", "none"}
    if unknown := wanted.difference(known):
        problems.append(
            f"{variable} names {', '.join(sorted(unknown)):.80}, which is skipped. "
            f"Use {', '.join(known)} or none, or set up a provider in the application."
        )
    if grpc and "otlp" in wanted and not _has_grpc():
        wanted.remove("otlp")
        problems.append(
            "The OTLP protocol is set to grpc, whose exporter is not installed, so nothing is sent "
            "that way. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and name the collector's HTTP "
            "port (usually 4318), or install opentelemetry-exporter-otlp-proto-grpc."
        )

    scheme, _, rest = (endpoint or f"localhost:{4317 if grpc else 4318}").rpartition("://")
    if not scheme and rest.lower().startswith(tuple(f"{host}:" for host in _LOOPBACK)):
        scheme = "http"
    if not grpc and scheme.lower() not in ("http", "https") and "otlp" in wanted:
        wanted.remove("otlp")
        problems.append(f"{name} must start with http:// or https://, so nothing is exported.")
    url = f"{scheme.lower()}://{rest}" if scheme else rest
    if not grpc and name == "OTEL_EXPORTER_OTLP_ENDPOINT":
        url = f"{url.rstrip('/')}/v1/{signal}"

    if read("OTEL_SDK_DISABLED", environ).lower() == "true":
        wanted.clear()
    exporters = tuple(exporter for exporter in known if exporter in wanted)
    protocol = "grpc" if grpc else "http/protobuf"
    return Target(exporters, protocol, url, tuple(problems))


def origin_of(url: str) -> tuple[str, str | None, int | None]:
    """Return the scheme, host and port."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def masked_url(url: str) -> str:
    """Hide the two parts of an address that carry credentials, whatever they are called."""
    if "@" in url.partition("?")[2]:  # A password may hold "?", and a query "@".
        return MASK
    return re.sub(r"\?.+", f"?{MASK}", re.sub(r"^(\w+://)?.*@", rf"\1{MASK}@", url))


def _has_grpc() -> bool:
    """Whether gRPC is installed. It is not on Windows for ARM, where grpcio has no wheel."""
    try:
        return all(map(find_spec, ("grpc", "opentelemetry.exporter.otlp.proto.grpc")))
    except (ImportError, ValueError):
        return False
