"""What an OTLP endpoint's answer means: taken, taken in part, worth another try, or refused.

The official exporters take a redirect for a success and never read the body.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from importlib import import_module
from time import time
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

_RETRYABLE = (429, 502, 503, 504)
_RETRYABLE_CODES = {
    *("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
}
_KEEPS_THE_BODY = (307, 308)
MAX_REDIRECTS = 5
MAX_RETRY_AFTER_S = 300.0
_NO_CREDENTIAL = ("content-type", "content-encoding", "user-agent")
_SERVICES = {"traces": "trace", "logs": "logs", "metrics": "metrics"}
DELTA_MEND = (
    "The backend seems to refuse delta metrics: put a Collector in front of it, or start "
    "Prometheus with --enable-feature=otlp-deltatocumulative,created-timestamp-zero-ingestion"
)


class Answer(NamedTuple):
    """`why` is empty only if all was taken."""

    is_taken: bool
    why: str = ""
    rejected: int = 0
    """Items of a request that was taken, which the endpoint then left out."""
    is_retryable: bool = False
    retry_after_s: float | None = None
    is_unreachable: bool = False
    may_have_arrived: bool = False
    """Whether a failure leaves it open if the endpoint has the data, as a time-out does."""


TAKEN = Answer(True)


def origin_of(url: str) -> tuple[str, str | None, int | None]:
    """Return the scheme, host and port."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def post(send: Callable[..., Any], url: str, **options: Any) -> Any:
    """POST with a `requests` session's `request` method, and follow redirects that keep the body.

    Another origin gets no header that might be a credential, and no client certificate.
    """
    import requests

    options["allow_redirects"] = False
    response = send("POST", url, **options)
    for _ in range(MAX_REDIRECTS):
        if response.status_code not in _KEEPS_THE_BODY or "Location" not in response.headers:
            break
        following = urljoin(url, response.headers["Location"])
        if urlsplit(following).scheme not in ("https", urlsplit(url).scheme):
            break
        if origin_of(following) != origin_of(url):
            sent = response.request.headers
            options.setdefault("verify", getattr(getattr(send, "__self__", None), "verify", True))
            options["headers"] = {name: sent[name] for name in _NO_CREDENTIAL if name in sent}
            send, options["cert"] = requests.request, None
        url, response = following, send("POST", following, **options)
    return response


def of_response(signal: str, response: Any) -> Answer:
    """Judge a `requests` response to an export of `traces`, `logs` or `metrics`."""
    status, kind = response.status_code, response.headers.get("Content-Type", "").lower()
    why = f"HTTP {status}"
    if 300 <= status < 400:
        return Answer(False, f"{why}, a redirect that an export cannot follow")
    if status >= 400:
        if signal == "metrics" and b"temporality" in response.content.lower():
            why = f"{why}. {DELTA_MEND}"
        wait_s = retry_after_s(response.headers.get("Retry-After"))
        return Answer(False, why, 0, status in _RETRYABLE, wait_s, may_have_arrived=status == 504)
    if "html" in kind and response.content:
        return Answer(False, f"{why} with a web page, which no OTLP endpoint sends")
    name = _SERVICES[signal]
    service = import_module(f"opentelemetry.proto.collector.{name}.v1.{name}_service_pb2")
    body = getattr(service, f"Export{name.title()}ServiceResponse")()
    with suppress(Exception):  # Some backends answer with a body of their own.
        if "json" in kind:
            parse = import_module("google.protobuf.json_format").Parse
            parse(response.content, body, ignore_unknown_fields=True)
        else:
            body.ParseFromString(response.content)
    return of_body(body)


def of_body(body: Any) -> Answer:
    """Judge an `Export...ServiceResponse`."""
    partial = body.partial_success
    rejected = sum(value for _, value in partial.ListFields() if isinstance(value, int))
    if rejected <= 0:
        return TAKEN
    said = partial.error_message[:200] or "no reason given"
    mend = f". {DELTA_MEND}" if "temporality" in said.lower() else ""
    return Answer(True, f"it rejected {rejected:,}: {said}{mend}", rejected)


def of_grpc_error(error: Any) -> Answer:
    """Judge a `grpc.RpcError`."""
    code, wait_s = error.code().name, _retry_delay_s(dict(error.trailing_metadata() or ()))
    is_unreachable = code in ("UNAVAILABLE", "DEADLINE_EXCEEDED") and wait_s is None
    is_retryable = code in _RETRYABLE_CODES or (code == "RESOURCE_EXHAUSTED" and wait_s is not None)
    why = f"{code}: {str(error.details())[:200]}"
    return Answer(False, why, 0, is_retryable, wait_s, is_unreachable, code == "DEADLINE_EXCEEDED")


def _retry_delay_s(trailers: dict[str, Any]) -> float | None:
    """OTLP puts `RetryInfo` in the status details. Some servers give it a trailer of its own."""
    from google.protobuf.message import DecodeError
    from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
    from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

    with suppress(DecodeError):
        details = Status.FromString(trailers.get("grpc-status-details-bin", b"")).details
        found = (detail.value for detail in details if detail.Is(RetryInfo.DESCRIPTOR))
        if (advice := next(found, trailers.get("google.rpc.retryinfo-bin"))) is not None:
            delay = RetryInfo.FromString(advice).retry_delay
            return _bounded(delay.seconds + delay.nanos / 1e9)
    return None


def retry_after_s(header: str | None) -> float | None:
    """Read a `Retry-After` header, which holds seconds or a date."""
    text = (header or "").strip()
    with suppress(ValueError, OverflowError):
        if text.isdecimal():
            return _bounded(int(text))
        date = parsedate_to_datetime(text)  # One of HTTP's forms names no zone, and means UTC.
        return _bounded(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time())
    return None


def _bounded(wait_s: float) -> float:
    return min(max(wait_s, 0), MAX_RETRY_AFTER_S)
