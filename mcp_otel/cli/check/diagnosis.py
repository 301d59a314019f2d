"""Send one export to an endpoint, over HTTP or gRPC, and explain why it was refused."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import requests
from google.protobuf.message import DecodeError
from opentelemetry.util.re import parse_env_headers

from mcp_otel.cli.check.listener import diagnose
from mcp_otel.telemetry.export.otlp import results
from mcp_otel.telemetry.export.otlp.messages import PROTOBUF, REQUESTS
from mcp_otel.telemetry.export.otlp.results import DELTA_MEND
from mcp_otel.telemetry.export.targets import masked_url, read

TIMEOUT_S = 5
_SERVICES = {"traces": "Trace", "logs": "Logs", "metrics": "Metrics"}
_FILES = ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")

_CREDENTIALS = "It wants other credentials; see OTEL_EXPORTER_OTLP_HEADERS."
_BUSY = "It is overloaded, or cannot reach its own backend."
_LIKELY_CAUSES: dict[int | str, str] = {
    400: "It may expect another protocol, or refuse an export that holds no data.",
    401: _CREDENTIALS,
    403: _CREDENTIALS,
    407: "A proxy is in the way; see HTTP_PROXY, HTTPS_PROXY and NO_PROXY.",
    415: "It does not take protobuf over HTTP; try OTEL_EXPORTER_OTLP_PROTOCOL=grpc.",
    **dict.fromkeys((429, 502, 503, 504), _BUSY),
    "UNAUTHENTICATED": _CREDENTIALS,
    "PERMISSION_DENIED": _CREDENTIALS,
    "RESOURCE_EXHAUSTED": _BUSY,
}


class Refused(Exception):
    """What happened, and its likely cause. `answer` is None if the endpoint gave none."""

    def __init__(self, why: str, answer: results.Answer | None = None) -> None:
        super().__init__(why)
        self.answer = answer


class Options(NamedTuple):
    """What the environment says about reaching an endpoint, besides its address."""

    headers: Mapping[str, str]
    certificate: str
    client_certificate: str
    client_key: str
    insecure: str


def read_options(signal: str, environ: Mapping[str, str]) -> Options:
    """Read a signal's options. Raise `Refused` if one cannot be used."""

    def option(suffix: str) -> tuple[str, str]:
        own, shared = (f"OTEL_EXPORTER_OTLP_{part}{suffix}" for part in (f"{signal.upper()}_", ""))
        name = own if read(own, environ) else shared
        return name, read(name, environ)

    files = []
    for name, path in map(option, _FILES):
        try:
            if path:
                Path(path).open("rb").close()
        except OSError as error:
            raise Refused(f"{name} must name a file that can be read: {error.strerror}.") from None
        files.append(path)

    # The parser would log a malformed entry, secret and all.
    logging.getLogger(parse_env_headers.__module__).disabled = True
    name, listed = option("HEADERS")
    entries = filter(str.strip, listed.split(","))
    if not all(parse_env_headers(entry, liberal=True) for entry in entries):
        raise Refused(f"{name} has an entry that is not name=value, which is never sent.")
    headers = parse_env_headers(listed, liberal=True)
    return Options(headers, files[0], files[1], files[2], option("INSECURE")[1].lower())


def try_http(signal: str, endpoint: str, options: Options, body: bytes) -> None:
    """Post one export. Raise `Refused` unless all of it is taken."""
    url = urlsplit(endpoint)
    tls = url.scheme == "https"
    address = (url.hostname or "", url.port or (443 if tls else 80))
    pair = (options.client_certificate, options.client_key)
    try:
        response = results.post(
            requests.request,
            endpoint,
            data=body,
            headers={"Content-Type": PROTOBUF, **options.headers},
            timeout=TIMEOUT_S,
            verify=options.certificate or True,
            cert=pair if all(pair) else options.client_certificate or None,
        )
    except requests.exceptions.ProxyError:
        raise Refused(f"the request did not get through. {_LIKELY_CAUSES[407]}") from None
    except (requests.ConnectionError, requests.Timeout) as error:
        raise Refused(_unreachable(address, _root_cause(error), tls=tls, grpc=False)) from None

    status, answer = response.status_code, results.of_response(signal, response)
    if status // 100 == 2 and "html" in response.headers.get("Content-Type", "").lower():
        raise Refused("a web page answered. This is not an OTLP receiver's port or path.")
    if response.is_redirect:
        location = masked_url(response.headers["Location"])
        raise Refused(f"HTTP {status}, to {location}. Use that address, unless it is a login.")
    if status in (401, 403) and results.origin_of(response.url) != results.origin_of(endpoint):
        raise Refused(
            f"HTTP {status} after a redirect to {masked_url(response.url)}. Credentials do not "
            "follow to another origin, so use that address if you trust it."
        )
    if status in (404, 405):
        raise Refused(f"HTTP {status}. {_wrong_path(signal, url.path)}")
    if answer.is_taken or DELTA_MEND in answer.why:
        _judge(answer)
    else:
        # Some TLS servers answer plain HTTP with a 400.
        mismatch = diagnose(address, tls=tls, grpc=False) if status == 400 else None
        cause = mismatch or _LIKELY_CAUSES.get(status, "")
        raise Refused(f"{answer.why}. {cause}".strip(), answer)


def try_grpc(signal: str, endpoint: str, options: Options, body: bytes) -> None:
    """Send one export by gRPC. Raise `Refused` unless all of it is taken."""
    import grpc  # type: ignore[import-untyped, unused-ignore]

    url = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}")
    if "@" in url.netloc:
        raise Refused("gRPC takes no credentials in the address; use OTEL_EXPORTER_OTLP_HEADERS.")
    address = (url.hostname or "", url.port or 443)
    plain = options.insecure == "true" if options.insecure else url.scheme == "http"
    if tls := url.scheme == "https" or not plain:
        paths = (options.certificate, options.client_key, options.client_certificate)
        pems = [Path(path).read_bytes() if path else None for path in paths]
        if not all(pems[1:]):  # gRPC aborts the process over half a key pair.
            del pems[1:]
        channel = grpc.secure_channel(url.netloc, grpc.ssl_channel_credentials(*pems))
    else:
        channel = grpc.insecure_channel(url.netloc)
    service = _SERVICES[signal]
    method = f"/opentelemetry.proto.collector.{service.lower()}.v1.{service}Service/Export"
    try:
        with channel:
            export = channel.unary_unary(method)
            reply = export(body, timeout=TIMEOUT_S, metadata=tuple(options.headers.items()))
    except grpc.RpcError as error:
        code, answer = error.code().name, results.of_grpc_error(error)
        if code == "UNIMPLEMENTED":
            raise Refused(f"gRPC {code}: {_not_taken(signal)}") from None
        if code in _LIKELY_CAUSES or answer.retry_after_s is not None:
            raise Refused(f"gRPC {code}. {_LIKELY_CAUSES.get(code, _BUSY)}", answer) from None
        if code in ("INVALID_ARGUMENT", "INTERNAL"):
            raise Refused(f"gRPC {answer.why}", answer) from None
        detail = f"gRPC {code}, {error.details()}"
        raise Refused(_unreachable(address, detail, tls=tls, grpc=True)) from None
    kinds = import_module(REQUESTS[signal].__module__)
    with suppress(DecodeError):  # Some backends answer with a body of their own.
        _judge(results.of_body(getattr(kinds, f"Export{service}ServiceResponse").FromString(reply)))


def why_unreachable(url: str, error: BaseException) -> str:
    """Explain a failed request to an MCP server, without quoting its address."""
    if isinstance(error, requests.exceptions.ProxyError):
        return f"the request did not get through. {_LIKELY_CAUSES[407]}"
    if isinstance(error, ValueError):
        return "the address or a header is malformed."
    detail = _root_cause(error)
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return "its certificate is not trusted. For a private authority, set REQUESTS_CA_BUNDLE."
    if "ConnectionRefusedError" in detail:
        return f"nothing listens on port {results.origin_of(url)[2]}. Start the server first."
    return f"{detail}."


def _judge(answer: results.Answer) -> None:
    if answer.why:
        raise Refused(answer.why, answer)


def _wrong_path(signal: str, path: str) -> str:
    if path.count("/v1/") > 1:
        return f"/v1/{signal} is added to OTEL_EXPORTER_OTLP_ENDPOINT, so leave it out there."
    if not path.endswith(f"/v1/{signal}"):
        return f"A signal's own endpoint is used as it stands, so end it with /v1/{signal}."
    return f"The path is wrong, or {_not_taken(signal)}"


def _not_taken(signal: str) -> str:
    return f"it takes no {signal}, in which case set OTEL_{signal.upper()}_EXPORTER=none."


def _unreachable(address: tuple[str, int], detail: str, *, tls: bool, grpc: bool) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return (
            "its certificate is not trusted for this name. For a private authority, "
            "set OTEL_EXPORTER_OTLP_CERTIFICATE."
        )
    if "timed out" in detail or "DEADLINE_EXCEEDED" in detail:
        detail = f"it takes the connection, but gave no answer within {TIMEOUT_S} s"
    return diagnose(address, tls=tls, grpc=grpc) or f"{detail}."


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return f"{type(error).__name__}, {error}"
