"""Send stored spans and logs to an OTLP/HTTP endpoint, and count what it accepted."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import orjson

from mcp_otel.core.settings import clean
from mcp_otel.core.text import one_line
from mcp_otel.history.otlp.decode import request_of
from mcp_otel.history.otlp.items import Item, Span
from mcp_otel.telemetry.export.otlp.options import read_options
from mcp_otel.telemetry.export.otlp.results import ExportResult, NetworkError, backoff_s
from mcp_otel.telemetry.export.otlp.sender import OtlpSender
from mcp_otel.telemetry.export.targets import masked_url, read

BATCH_BYTES = 2**20
_TIMEOUT_S = 30
_MAX_RETRIES = 3
_MAX_PROBLEMS = 3
_CREDENTIALS = (
    "It wants credentials. OTEL_EXPORTER_OTLP_HEADERS is sent if OTEL_EXPORTER_OTLP_ENDPOINT is "
    "this URL."
)
_HINTS: dict[object, str] = {
    401: _CREDENTIALS,
    403: _CREDENTIALS,
    404: "Give the base URL, without /v1/….",
}


@dataclass(slots=True)
class Tally:
    """How one signal fared. Once the endpoint `has_refused` it, the rest is only counted."""

    found: int = 0
    accepted: int = 0
    problems: list[str] = field(default_factory=list)
    has_refused: bool = False
    waiting: list[Item] = field(default_factory=list)
    waiting_bytes: int = 0


class Replay:
    """Posts in batches, the last ones when its `with` block ends. A bad URL is a `ValueError`."""

    def __init__(self, url: str, environ: Mapping[str, str]) -> None:
        self._url = clean(url).rstrip("/")
        if re.fullmatch(r"(?i)(localhost|127\.0\.0\.1|\[::1\]):\d+", self._url):
            self._url = f"http://{self._url}"
        if not re.fullmatch(r"(?i)https?://[^\s?#]+", self._url):
            raise ValueError("--send takes a base URL, such as http://127.0.0.1:4318.")
        self.shown_url = one_line(masked_url(self._url))
        self.tallies = {"traces": Tally(), "logs": Tally()}
        # Credentials go only to the endpoint that they were set for.
        if read("OTEL_EXPORTER_OTLP_ENDPOINT", environ).rstrip("/").lower() != self._url.lower():
            environ = {}
        self._senders = {}
        for signal in self.tallies:
            options = read_options(signal, f"{self._url}/v1/{signal}", "http/protobuf", environ)
            try:
                self._senders[signal] = OtlpSender(replace(options, timeout_s=_TIMEOUT_S))
            except LookupError as error:
                raise ValueError(f"{error}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        for signal, sender in self._senders.items():
            if error_type is None:
                self._send(signal)
            sender.close()

    def add(self, item: Item) -> None:
        """Take a span or a log."""
        if not item.source:  # What a state file tells was never a record.
            return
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
        result = self._send_with_retries(signal, body)
        if result.is_accepted and not result.is_web_page:
            tally.accepted += max(0, len(items) - result.rejected)
            if result.message:
                self._note(signal, f"it said: {result.message}")
        elif result.status in (400, 413):  # This batch may be too old or large, and the next not.
            self._note(signal, f"HTTP {result.status} {result.message}")
        else:
            tally.has_refused = True
            self._note(signal, f"{_describe_refusal(result)} The rest was not sent.")

    def _send_with_retries(self, signal: str, body: bytes) -> ExportResult:
        """Wait for an endpoint that is busy or hangs up, but not for one that is down."""
        for failures in range(1, _MAX_RETRIES + 1):
            result = self._senders[signal].send(body)
            if not result.is_retryable or result.network_error not in (None, NetworkError.HANG_UP):
                return result
            asked_s = result.retry_after_s
            time.sleep(backoff_s(failures) if asked_s is None else asked_s)
        return self._senders[signal].send(body)

    def _note(self, signal: str, problem: str) -> None:
        problems = self.tallies[signal].problems
        if (problem := one_line(problem, 300)) not in problems and len(problems) < _MAX_PROBLEMS:
            problems.append(problem)


def _describe_refusal(result: ExportResult) -> str:
    if result.is_web_page:
        return "what answered is not an OTLP receiver."
    return f"{result.problem}. {_HINTS.get(result.status, '')}".strip()
