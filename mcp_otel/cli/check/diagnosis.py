"""Explain why an export or a request failed, and how to mend it."""

from urllib.parse import urlsplit

import requests

from mcp_otel.cli.check.port import diagnose_port
from mcp_otel.core.redact import errors
from mcp_otel.telemetry.export.otlp.options import SenderOptions
from mcp_otel.telemetry.export.otlp.results import (
    DELTA_ADVICE,
    ExportResult,
    NetworkError,
)
from mcp_otel.telemetry.export.targets import masked_url, origin_of

_PROXY = "A proxy is in the way; see HTTP_PROXY, HTTPS_PROXY and NO_PROXY."
_CREDENTIALS = "It wants other credentials; see OTEL_EXPORTER_OTLP_HEADERS."
_BUSY = "It is overloaded, or cannot reach its own backend."
_LIKELY_CAUSES: dict[int | str, str] = {
    400: "It may expect another protocol, or refuse an export that holds no data.",
    401: _CREDENTIALS,
    403: _CREDENTIALS,
    407: _PROXY,
    415: "It does not take protobuf over HTTP; try OTEL_EXPORTER_OTLP_PROTOCOL=grpc.",
    **dict.fromkeys((429, 502, 503, 504), _BUSY),
    "UNAUTHENTICATED": _CREDENTIALS,
    "PERMISSION_DENIED": _CREDENTIALS,
    "RESOURCE_EXHAUSTED": _BUSY,
}


def explain_export(options: SenderOptions, result: ExportResult) -> str | None:
    """Say what went wrong with an export and its likely cause, or None if nothing did."""
    if result.is_web_page:
        return "a web page answered. This is not an OTLP receiver's port or path."
    if result.is_accepted or DELTA_ADVICE in result.problem:
        return result.problem or None
    if result.network_error:
        return _explain_network_error(options, result)
    if isinstance(result.status, int):
        return _explain_http_status(options, result, result.status)
    if result.status:
        return _explain_grpc_code(options, result, result.status)
    return f"{result.problem}."


def why_unreachable(url: str, error: BaseException) -> str:
    """Explain a failed request to an MCP server, without quoting its address."""
    if isinstance(error, requests.exceptions.ProxyError):
        return f"the request did not get through. {_PROXY}"
    if isinstance(error, ValueError):
        return "the address or a header is malformed."
    *_, cause = errors.chain(error)
    if "CERTIFICATE_VERIFY_FAILED" in str(cause):
        return "its certificate is not trusted. For a private authority, set REQUESTS_CA_BUNDLE."
    if isinstance(cause, ConnectionRefusedError):
        return f"nothing listens on port {origin_of(url)[2]}. Start the server first."
    return f"{type(cause).__name__}, {cause}."


def address_of(options: SenderOptions) -> tuple[str, int]:
    """Return the endpoint's host and port. Raise `ValueError` if they are malformed."""
    url = urlsplit(options.endpoint if "://" in options.endpoint else f"//{options.endpoint}")
    return url.hostname or "", url.port or (443 if options.uses_tls or options.is_grpc else 80)


def _explain_http_status(options: SenderOptions, result: ExportResult, status: int) -> str:
    location = result.redirected_to
    if status < 400 and location:
        return f"HTTP {status}, to {masked_url(location)}. Use that address, unless it is a login."
    if status in (401, 403) and location and origin_of(location) != origin_of(options.endpoint):
        return (
            f"HTTP {status} after a redirect to {masked_url(location)}. Credentials do not "
            "follow to another origin, so use that address if you trust it."
        )
    if status in (404, 405):
        return f"HTTP {status}. {_explain_path(options.signal, urlsplit(options.endpoint).path)}"
    mismatch = _port_mismatch(options) if status == 400 else None  # A TLS server may answer 400.
    return f"{result.problem}. {mismatch or _LIKELY_CAUSES.get(status, '')}".strip()


def _explain_grpc_code(options: SenderOptions, result: ExportResult, code: str) -> str:
    if code == "UNIMPLEMENTED":
        return f"gRPC {code}: {_signal_not_served(options.signal)}"
    if code in _LIKELY_CAUSES or result.retry_after_s is not None:
        return f"gRPC {code}. {_LIKELY_CAUSES.get(code, _BUSY)}"
    if code in ("INVALID_ARGUMENT", "INTERNAL"):
        return f"gRPC {result.problem}"
    return _explain_network_error(options, result)


def _explain_network_error(options: SenderOptions, result: ExportResult) -> str:
    if result.network_error is NetworkError.PROXY:
        return f"the request did not get through. {_PROXY}"
    if "CERTIFICATE_VERIFY_FAILED" in result.problem:
        return (
            "its certificate is not trusted for this name. For a private authority, "
            "set OTEL_EXPORTER_OTLP_CERTIFICATE."
        )
    if mismatch := _port_mismatch(options):
        return mismatch
    if result.network_error is NetworkError.TIMEOUT:
        return f"it takes the connection, but gave no answer within {options.timeout_s} s."
    return f"{'gRPC ' if options.is_grpc else ''}{result.problem}."


def _port_mismatch(options: SenderOptions) -> str | None:
    return diagnose_port(address_of(options), tls=options.uses_tls, grpc=options.is_grpc)


def _explain_path(signal: str, path: str) -> str:
    if path.count("/v1/") > 1:
        return f"/v1/{signal} is added to OTEL_EXPORTER_OTLP_ENDPOINT, so leave it out there."
    if not path.endswith(f"/v1/{signal}"):
        return f"A signal's own endpoint is used as it stands, so end it with /v1/{signal}."
    return f"The path is wrong, or {_signal_not_served(signal)}"


def _signal_not_served(signal: str) -> str:
    return f"it takes no {signal}, in which case set OTEL_{signal.upper()}_EXPORTER=none."
