"""The result of one export, and when to try it again."""

import random
from enum import Enum, auto
from importlib import import_module
from typing import Any, NamedTuple

from mcp_otel.telemetry.export.otlp.options import SenderOptions

SERVICES = {"traces": "Trace", "logs": "Logs", "metrics": "Metrics"}
_PLAIN_SUCCESSES = (b"", b"\x0a\x00", b"{}")
MAX_RETRY_AFTER_S = 300.0
MAX_BACKOFF_S = 8.0
DELTA_ADVICE = (
    "The backend seems to refuse delta metrics: unset "
    "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE, and they are cumulative"
)


class NetworkError(Enum):
    """Why an export got no response."""

    TIMEOUT = auto()
    HANG_UP = auto()
    PROXY = auto()
    CONNECTION = auto()


class ExportResult(NamedTuple):
    """What became of one export. `problem` is empty only if all of it was accepted."""

    is_accepted: bool
    problem: str = ""
    rejected: int = 0
    """How many items the endpoint left out of a request that it accepted."""
    is_retryable: bool = False
    retry_after_s: float | None = None
    network_error: NetworkError | None = None
    may_have_arrived: bool = False
    """Whether the endpoint may have the data in spite of the failure, as after a time-out."""
    status: int | str | None = None
    """The HTTP status, or the name of the gRPC code."""
    message: str = ""
    """What the endpoint said in its body, fit to be shown."""
    redirected_to: str = ""
    """Where the last redirect pointed, whether or not it was followed."""
    is_web_page: bool = False


TIMED_OUT = ExportResult(
    False, "no answer in time", is_retryable=True, network_error=NetworkError.TIMEOUT
)


def backoff_s(failures: int) -> float:
    """Return how long to wait after so many failures in a row, if the endpoint names no delay."""
    # A generator of its own leaves the sequence of an application that seeds `random` alone.
    return min(2.0 ** min(failures - 1, 10), MAX_BACKOFF_S) * random.Random().uniform(0.8, 1.2)


def bounded_delay_s(delay_s: float) -> float:
    """Bound the delay that an endpoint asks for."""
    return min(max(delay_s, 0), MAX_RETRY_AFTER_S)


def result_of_success(
    options: SenderOptions, body: bytes, *, is_json: bool = False
) -> ExportResult:
    """Read the body of a successful response, which may still reject some of the items."""
    if body in _PLAIN_SUCCESSES:  # The usual answers are not worth loading protobuf for.
        return ExportResult(True)
    name = SERVICES[options.signal]
    module = f"opentelemetry.proto.collector.{name.lower()}.v1.{name.lower()}_service_pb2"
    response: Any = getattr(import_module(module), f"Export{name}ServiceResponse")()
    try:
        if is_json:
            from google.protobuf import json_format

            json_format.Parse(body, response, ignore_unknown_fields=True)
        else:
            response.ParseFromString(body)
    except Exception:  # Some backends answer with a body of their own.
        return ExportResult(True)
    partial = response.partial_success
    message = options.quote(partial.error_message)
    # Each signal has its own name for the count, which is the only number in the message.
    rejected = sum(value for _, value in partial.ListFields() if isinstance(value, int))
    if rejected <= 0:
        return ExportResult(True, message=message)
    advice = f". {DELTA_ADVICE}" if "temporality" in message.lower() else ""
    problem = f"it rejected {rejected:,}: {message or 'no reason given'}{advice}"
    return ExportResult(True, problem, rejected, message=message)


def result_of_error(error: BaseException) -> ExportResult:
    """Describe an exception that trying again will not mend, such as an unreadable certificate."""
    return ExportResult(False, f"{type(error).__name__}: {error}"[:300])
