"""Ask an OTLP endpoint whether it accepts a signal, and judge its answer as the export does."""

import logging
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from google.protobuf.message import DecodeError
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA
from opentelemetry.util.re import parse_env_headers

from mcp_otel.export import answers
from mcp_otel.export.answers import DELTA_MEND
from mcp_otel.export.targets import Target, read
from mcp_otel.otlp.listener import diagnose
from mcp_otel.otlp.requests import PROTOBUF, REQUESTS
from mcp_otel.redact.secrets import MASK

TIMEOUT_S = 5
_DEADLINE_S = 10  # With the diagnosis. A name lookup or a dripping answer obeys no timeout.
_LONGEST_RETRY_S = 3
_EMPTY_EXPORT = b"\x0a\x00"  # One resource with nothing in it, for any of the three signals.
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


class _Refused(Exception):
    """What happened, and its likely cause. `answer` is None if the endpoint gave none."""

    def __init__(self, why: str, answer: answers.Answer | None = None) -> None:
        super().__init__(why)
        self.answer = answer


class _Options(NamedTuple):
    headers: Mapping[str, str]
    certificate: str
    client_certificate: str
    client_key: str
    insecure: str


def probe(
    targets: Mapping[str, Target],
    environ: Mapping[str, str],
    bodies: Mapping[str, bytes] | None = None,
) -> dict[str, str | None]:
    """Try the signals side by side. Return, for each, why it was not accepted, or None.

    A signal without a body gets an export that holds no data.
    """
    problems: dict[str, str | None] = dict.fromkeys(targets, f"no answer within {_DEADLINE_S} s.")

    def attempt(signal: str) -> None:
        body = (bodies or {}).get(signal, _EMPTY_EXPORT)
        problems[signal] = _problem(signal, targets[signal], environ, body)

    threads = [threading.Thread(target=attempt, args=(name,), daemon=True) for name in targets]
    for thread in threads:
        thread.start()
    deadline_s = time.monotonic() + _DEADLINE_S
    for thread in threads:
        thread.join(max(0, deadline_s - time.monotonic()))
    return dict(problems)


def delta_point() -> bytes:
    """An export of one delta of zero, under a name that nothing else uses."""
    request: Any = REQUESTS["metrics"]()
    batch = request.resource_metrics.add()
    batch.resource.attributes.add(key="service.name").value.string_value = "mcp-otel-check"
    counter = batch.scope_metrics.add().metrics.add(name="mcp_otel.check").sum
    counter.is_monotonic, counter.aggregation_temporality = True, AGGREGATION_TEMPORALITY_DELTA
    now_ns = time.time_ns()
    counter.data_points.add(start_time_unix_nano=now_ns - 10**9, time_unix_nano=now_ns, as_int=0)
    return bytes(request.SerializeToString())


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
        return f"nothing listens on port {answers.origin_of(url)[2]}. Start the server first."
    return f"{detail}."


def masked_url(url: str) -> str:
    """Hide the two parts of an address that carry credentials, whatever they are called."""
    if "@" in url.partition("?")[2]:  # Either a password or a query holds the other's mark.
        return MASK
    return re.sub(r"\?.+", f"?{MASK}", re.sub(r"^(\w+://)?.*@", rf"\1{MASK}@", url))


def _problem(signal: str, target: Target, environ: Mapping[str, str], body: bytes) -> str | None:
    try:
        options = _options(signal, environ)
    except _Refused as refusal:
        return str(refusal)
    attempt = _try_grpc if target.protocol == "grpc" else _try_http
    try:
        _deliver(partial(attempt, signal, target.endpoint, options), signal, body)
    except _Refused as refusal:
        problem = str(refusal)
        for secret in filter(None, options.headers.values()):  # An answer may quote them.
            problem = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, problem)
        return problem
    except (ValueError, requests.RequestException):
        return "the address or a header is malformed. Check the host, the port and the headers."
    return None


def _deliver(send: Callable[[bytes], None], signal: str, body: bytes) -> None:
    try:
        _send_and_retry(send, body)
    except _Refused as refusal:
        answer = refusal.answer
        if signal != "metrics" or body == _EMPTY_EXPORT or not answer or answer.is_retryable:
            raise
        if DELTA_MEND in str(refusal):
            raise
        if not answer.is_taken:
            send(_EMPTY_EXPORT)  # If this is refused too, the point is not the cause.
        raise _Refused(f"{answer.why.rstrip('.')}. {DELTA_MEND}") from None


def _send_and_retry(send: Callable[[bytes], None], body: bytes) -> None:
    try:
        send(body)
    except _Refused as refusal:
        answer = refusal.answer
        if not answer or not answer.is_retryable or answer.retry_after_s is None:
            raise
        if answer.retry_after_s > _LONGEST_RETRY_S:
            wait = f"It asks senders to wait {answer.retry_after_s:.0f} s, and servers do."
            raise _Refused(f"{refusal} {wait}", answer) from None
        time.sleep(answer.retry_after_s)
        send(body)


def _options(signal: str, environ: Mapping[str, str]) -> _Options:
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
            raise _Refused(f"{name} must name a file that can be read: {error.strerror}.") from None
        files.append(path)

    # The parser would log a malformed entry, secret and all.
    logging.getLogger(parse_env_headers.__module__).disabled = True
    name, listed = option("HEADERS")
    entries = filter(str.strip, listed.split(","))
    if not all(parse_env_headers(entry, liberal=True) for entry in entries):
        raise _Refused(f"{name} has an entry that is not name=value, which is never sent.")
    headers = parse_env_headers(listed, liberal=True)
    return _Options(headers, files[0], files[1], files[2], option("INSECURE")[1].lower())


def _try_http(signal: str, endpoint: str, options: _Options, body: bytes) -> None:
    url = urlsplit(endpoint)
    tls = url.scheme == "https"
    address = (url.hostname or "", url.port or (443 if tls else 80))
    pair = (options.client_certificate, options.client_key)
    try:
        response = answers.post(
            requests.request,
            endpoint,
            data=body,
            headers={"Content-Type": PROTOBUF, **options.headers},
            timeout=TIMEOUT_S,
            verify=options.certificate or True,
            cert=pair if all(pair) else options.client_certificate or None,
        )
    except requests.exceptions.ProxyError:
        raise _Refused(f"the request did not get through. {_LIKELY_CAUSES[407]}") from None
    except (requests.ConnectionError, requests.Timeout) as error:
        raise _Refused(_unreachable(address, _root_cause(error), tls=tls, grpc=False)) from None

    status, answer = response.status_code, answers.of_response(signal, response)
    if status // 100 == 2 and "html" in response.headers.get("Content-Type", "").lower():
        raise _Refused("a web page answered. This is not an OTLP receiver's port or path.")
    if response.is_redirect:
        location = masked_url(response.headers["Location"])
        raise _Refused(f"HTTP {status}, to {location}. Use that address, unless it is a login.")
    if status in (401, 403) and answers.origin_of(response.url) != answers.origin_of(endpoint):
        raise _Refused(
            f"HTTP {status} after a redirect to {masked_url(response.url)}. Credentials do not "
            "follow to another origin, so use that address if you trust it."
        )
    if status in (404, 405):
        raise _Refused(f"HTTP {status}. {_wrong_path(signal, url.path)}")
    if answer.is_taken or DELTA_MEND in answer.why:
        _judge(answer)
    else:
        # Some TLS servers answer plain HTTP with a 400.
        mismatch = diagnose(address, tls=tls, grpc=False) if status == 400 else None
        cause = mismatch or _LIKELY_CAUSES.get(status, "")
        raise _Refused(f"{answer.why}. {cause}".strip(), answer)


def _judge(answer: answers.Answer) -> None:
    if answer.why:
        raise _Refused(answer.why, answer)


def _wrong_path(signal: str, path: str) -> str:
    if path.count("/v1/") > 1:
        return f"/v1/{signal} is added to OTEL_EXPORTER_OTLP_ENDPOINT, so leave it out there."
    if not path.endswith(f"/v1/{signal}"):
        return f"A signal's own endpoint is used as it stands, so end it with /v1/{signal}."
    return f"The path is wrong, or {_not_taken(signal)}"


def _not_taken(signal: str) -> str:
    return f"it takes no {signal}, in which case set OTEL_{signal.upper()}_EXPORTER=none."


def _try_grpc(signal: str, endpoint: str, options: _Options, body: bytes) -> None:
    import grpc  # type: ignore[import-untyped, unused-ignore]

    url = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}")
    if "@" in url.netloc:
        raise _Refused("gRPC takes no credentials in the address; use OTEL_EXPORTER_OTLP_HEADERS.")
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
        code, answer = error.code().name, answers.of_grpc_error(error)
        if code == "UNIMPLEMENTED":
            raise _Refused(f"gRPC {code}: {_not_taken(signal)}") from None
        if code in _LIKELY_CAUSES or answer.retry_after_s is not None:
            raise _Refused(f"gRPC {code}. {_LIKELY_CAUSES.get(code, _BUSY)}", answer) from None
        if code in ("INVALID_ARGUMENT", "INTERNAL"):
            raise _Refused(f"gRPC {answer.why}", answer) from None
        detail = f"gRPC {code}, {error.details()}"
        raise _Refused(_unreachable(address, detail, tls=tls, grpc=True)) from None
    kinds = import_module(REQUESTS[signal].__module__)
    with suppress(DecodeError):  # Some backends answer with a body of their own.
        _judge(answers.of_body(getattr(kinds, f"Export{service}ServiceResponse").FromString(reply)))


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
