"""OTLP over HTTP: compression, redirects, and what a response or a network error means."""

import gzip
import re
import zlib
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from time import time
from urllib.parse import urljoin, urlsplit

from urllib3 import exceptions

from mcp_otel.core.redact import errors
from mcp_otel.telemetry.export.otlp.http_clients import Response, open_client
from mcp_otel.telemetry.export.otlp.options import USER_AGENT, SenderOptions
from mcp_otel.telemetry.export.otlp.results import (
    DELTA_ADVICE,
    TIMED_OUT,
    ExportResult,
    NetworkError,
    bounded_delay_s,
    result_of_error,
    result_of_success,
)
from mcp_otel.telemetry.export.targets import origin_of

_RETRYABLE_STATUSES = (429, 502, 503, 504)
_REDIRECTS_THAT_KEEP_THE_BODY = (307, 308)
_MAX_REDIRECTS = 5


class HttpTransport:
    """Posts protobuf. Credentials go only to the origin that they were set for."""

    def __init__(self, options: SenderOptions) -> None:
        self._options, self._client = options, open_client(options)
        self._public_headers = {"content-type": "application/x-protobuf", "user-agent": USER_AGENT}
        if options.compression in ("gzip", "deflate"):
            self._public_headers["content-encoding"] = options.compression

    def send(self, body: bytes) -> ExportResult:
        """Post an export, and once more if the endpoint has closed an idle connection."""
        if self._options.compression == "gzip":
            body = gzip.compress(body)
        elif self._options.compression == "deflate":
            body = zlib.compress(body)
        result = self._try(body)
        return self._try(body) if result.network_error is NetworkError.HANG_UP else result

    def close(self) -> None:
        """Close the connections."""
        self._client.close()

    def _try(self, body: bytes) -> ExportResult:
        try:
            response, redirected_to = self._post_following_redirects(body)
        except ValueError:  # Both libraries' errors for a malformed address are network errors too.
            raise
        except (OSError, exceptions.HTTPError) as error:
            return _result_of_network_error(error)
        result = self._result_of(response)
        return result._replace(status=response.status, redirected_to=redirected_to)

    def _post_following_redirects(self, body: bytes) -> tuple[Response, str]:
        url, location, is_own_origin = self._options.endpoint, "", True
        for _ in range(_MAX_REDIRECTS + 1):
            if is_own_origin:
                headers = {**self._public_headers, **self._options.headers}
                response = self._client.post(url, body, headers)
            else:
                response = self._post_without_credentials(url, body)
            if response.status // 100 != 3 or "Location" not in response.headers:
                break
            location = response.headers["Location"]
            following = urljoin(url, location)
            is_safe = urlsplit(following).scheme in ("https", urlsplit(url).scheme)
            if response.status not in _REDIRECTS_THAT_KEEP_THE_BODY or not is_safe:
                break
            is_own_origin &= origin_of(following) == origin_of(url)
            url = location = following
        return response, location

    def _post_without_credentials(self, url: str, body: bytes) -> Response:
        options = replace(
            self._options, endpoint=url, client_certificate="", credential_provider=""
        )
        with closing(open_client(options)) as client:
            return client.post(url, body, self._public_headers)

    def _result_of(self, response: Response) -> ExportResult:
        status, problem = response.status, f"HTTP {response.status}"
        if 300 <= status < 400:
            return ExportResult(False, f"{problem}, a redirect that an export cannot follow")
        if status >= 400:
            if self._options.signal == "metrics" and b"temporality" in response.body.lower():
                problem = f"{problem}. {DELTA_ADVICE}"
            # The body is text, JSON or a protobuf `Status`. Its printable part suits all three.
            printable = re.sub(rb"[^ -~]+", b" ", response.body).decode().strip()
            return ExportResult(
                False,
                problem,
                is_retryable=status in _RETRYABLE_STATUSES,
                retry_after_s=retry_after_s(response.headers.get("Retry-After", "")),
                may_have_arrived=status == 504,
                message=self._options.quote(printable),
            )
        content_type = response.headers.get("Content-Type", "").lower()
        if "html" not in content_type:
            return result_of_success(self._options, response.body, is_json="json" in content_type)
        if not response.body:  # Some web frameworks label an empty body as HTML.
            return ExportResult(True, is_web_page=True)
        problem = f"{problem} with a web page, which no OTLP endpoint sends"
        return ExportResult(False, problem, is_web_page=True)


def retry_after_s(header: str) -> float | None:
    """Read a `Retry-After` header, which holds seconds or a date."""
    text = header.strip()
    with suppress(ValueError, OverflowError):
        if text.isdecimal():
            return bounded_delay_s(int(text))
        date = parsedate_to_datetime(text)  # One of HTTP's forms names no zone, and means UTC.
        return bounded_delay_s(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time())
    return None


def _result_of_network_error(error: Exception) -> ExportResult:
    chain = list(errors.chain(error))
    root = chain[-1]
    if any(isinstance(cause, exceptions.ProxyError) for cause in chain):
        kind = NetworkError.PROXY
    elif isinstance(root, TimeoutError):
        never_connected = any(isinstance(cause, exceptions.ConnectTimeoutError) for cause in chain)
        return TIMED_OUT._replace(may_have_arrived=not never_connected)
    elif isinstance(root, ConnectionResetError | ConnectionAbortedError | BrokenPipeError):
        kind = NetworkError.HANG_UP
    elif isinstance(root, FileNotFoundError) or type(error) is OSError:  # A certificate is missing.
        return result_of_error(root)
    else:
        kind = NetworkError.CONNECTION
    return result_of_error(root)._replace(is_retryable=True, network_error=kind)
