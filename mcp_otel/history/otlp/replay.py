"""Send stored spans and logs to an OTLP/HTTP endpoint, and count what it accepted."""

import logging
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import orjson
import requests
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.util.re import parse_env_headers

from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.settings import clean
from mcp_otel.core.text import one_line
from mcp_otel.history.otlp.decode import request_of
from mcp_otel.history.otlp.items import Item, Span
from mcp_otel.telemetry.export.otlp.messages import PROTOBUF
from mcp_otel.telemetry.export.otlp.results import retry_after_s
from mcp_otel.telemetry.export.targets import masked_url

BATCH_BYTES = 2**20
_TIMEOUT_S = 30
_ATTEMPTS = 4
_BUSY = (429, 502, 503, 504)
MAX_ANSWER = 2**16
_NAMED_PROBLEMS = 3
_ANSWERS = {
    "traces": (ExportTraceServiceResponse, "rejected_spans"),
    "logs": (ExportLogsServiceResponse, "rejected_log_records"),
}
_CREDENTIALS = (
    "It wants credentials. OTEL_EXPORTER_OTLP_HEADERS is sent if OTEL_EXPORTER_OTLP_ENDPOINT is "
    "this URL."
)
_HINTS = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: "Give the base URL, without /v1/…."}


@dataclass(slots=True)
class Tally:
    """How one signal fared. Once the endpoint `has_refused` it, the rest is only counted."""

    found: int = 0
    accepted: int = 0
    problems: list[str] = field(default_factory=list)
    has_refused: bool = False
    waiting: list[Item] = field(default_factory=list)
    waiting_bytes: int = 0


class _Refused(Exception):
    """Why the endpoint will take nothing more."""


class Replay:
    """Posts in batches, the last ones when its `with` block ends. A bad URL is a `ValueError`."""

    def __init__(self, url: str, environ: Mapping[str, str]) -> None:
        self._url = clean(url).rstrip("/")
        if re.fullmatch(r"(?i)(localhost|127\.0\.0\.1|\[::1\]):\d+", self._url):
            self._url = f"http://{self._url}"
        if not re.fullmatch(r"(?i)https?://[^\s?#]+", self._url):
            raise ValueError("--send takes a base URL, such as http://127.0.0.1:4318.")
        self.shown_url = one_line(masked_url(self._url))
        self.tallies = {signal: Tally() for signal in _ANSWERS}
        # Credentials go only to the endpoint that they were set for.
        is_theirs = _option(environ, "ENDPOINT").rstrip("/").lower() == self._url.lower()
        self._environ = environ if is_theirs else {}
        self._session = requests.Session()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._session:
            for signal in self.tallies if kind is None else ():
                self._send(signal)

    def add(self, item: Item) -> None:
        """Take a span or a log."""
        signal = "traces" if isinstance(item, Span) else "logs"
        tally = self.tallies[signal]
        tally.found += 1
        if not tally.has_refused:
            tally.waiting.append(item)
            tally.waiting_bytes += len(orjson.dumps(item.source))
            if tally.waiting_bytes >= BATCH_BYTES:
                self._send(signal)

    def _send(self, signal: str) -> None:
        tally = self.tallies[signal]
        items, tally.waiting, tally.waiting_bytes = tally.waiting, [], 0
        if not items:
            return
        try:
            body = request_of(signal, items).SerializeToString()
        except ValueError:
            self._note(signal, "a batch was not sent, as the history holds something not OTLP.")
            return
        try:
            tally.accepted += max(0, len(items) - self._rejected(signal, body, len(items)))
        except _Refused as refusal:
            tally.has_refused = True
            self._note(signal, f"{refusal} The rest was not sent.")

    def _rejected(self, signal: str, body: bytes, count: int) -> int:
        """Post a batch, and return how many of its items were turned down."""
        response, content = self._post(signal, body)
        status, kind = response.status_code, response.headers.get("Content-Type", "").lower()
        if status in (400, 413):  # This batch, such as one that is too old. The next may pass.
            quoted = re.sub(rb"[^ -~]+", b" ", content).decode().strip()
            self._note(signal, f"HTTP {status} {quoted}")
            return count
        if status // 100 != 2:
            raise _Refused(f"HTTP {status}. {_HINTS.get(status, '')}".strip())
        answer, key = _ANSWERS[signal][0](), _ANSWERS[signal][1]
        try:
            if "html" in kind:
                raise DecodeError
            if "json" in kind:
                json_format.Parse(content or b"{}", answer, ignore_unknown_fields=True)
            elif not kind.startswith("text/"):
                answer.ParseFromString(content)
        except (DecodeError, json_format.Error, ValueError):
            raise _Refused("what answered is not an OTLP receiver.") from None
        partial: Any = answer.partial_success
        if partial.error_message:
            self._note(signal, f"it said: {partial.error_message}")
        return max(0, int(getattr(partial, key)))

    def _post(self, signal: str, body: bytes) -> tuple[requests.Response, bytes]:
        certificate, key = (self._own(signal, f"CLIENT_{part}") for part in ("CERTIFICATE", "KEY"))
        attempt = 1
        while True:
            asked_s = None
            try:
                with self._session.post(
                    f"{self._url}/v1/{signal}",
                    body,
                    headers={**self._headers(signal), "Content-Type": PROTOBUF},
                    timeout=_TIMEOUT_S,
                    verify=self._own(signal, "CERTIFICATE") or True,
                    cert=(certificate, key) if key else certificate or None,
                    allow_redirects=False,
                    stream=True,
                ) as response:
                    content = next(response.iter_content(MAX_ANSWER), b"")
            except (OSError, ValueError) as error:  # Its text may quote a header.
                cause = _root_cause(error)
                has_hung_up = isinstance(cause, ConnectionResetError | BrokenPipeError)
                if not has_hung_up or attempt == _ATTEMPTS:
                    why = getattr(cause, "strerror", None) or type(cause).__name__
                    raise _Refused(f"no answer ({why}).") from None
            else:
                if response.status_code not in _BUSY or attempt == _ATTEMPTS:
                    return response, content
                asked_s = retry_after_s(response.headers.get("Retry-After"))
            backoff_s = 2 ** (attempt - 1) * random.uniform(0.8, 1.2)
            time.sleep(backoff_s if asked_s is None else asked_s)
            attempt += 1

    def _own(self, signal: str, suffix: str) -> str:
        return _option(self._environ, f"{signal.upper()}_{suffix}") or _option(
            self._environ, suffix
        )

    def _headers(self, signal: str) -> Mapping[str, str]:
        # The parser would log a malformed entry, secret and all.
        logging.getLogger(parse_env_headers.__module__).disabled = True
        return parse_env_headers(self._own(signal, "HEADERS"), liberal=True)

    def _note(self, signal: str, problem: str) -> None:
        for secret in filter(None, self._headers(signal).values()):  # An answer may quote them.
            problem = problem.replace(secret, MASK)
        problems = self.tallies[signal].problems
        if (problem := one_line(problem, 300)) not in problems and len(problems) < _NAMED_PROBLEMS:
            problems.append(problem)


def _option(environ: Mapping[str, str], suffix: str) -> str:
    return clean(environ.get(f"OTEL_EXPORTER_OTLP_{suffix}", ""))


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
