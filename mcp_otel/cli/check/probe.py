"""Ask an OTLP endpoint whether it accepts a signal, and judge its answer as the export does."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import requests
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA

from mcp_otel.cli.check.diagnosis import Refused, read_options, try_grpc, try_http
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.telemetry.export.otlp.messages import REQUESTS
from mcp_otel.telemetry.export.otlp.results import DELTA_MEND
from mcp_otel.telemetry.export.targets import Target

_DEADLINE_S = 10  # With the diagnosis. A name lookup or a dripping answer obeys no timeout.
MAX_RETRY_S = 3
_EMPTY_EXPORT = b"\x0a\x00"  # One resource with nothing in it, for any of the three signals.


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


def _problem(signal: str, target: Target, environ: Mapping[str, str], body: bytes) -> str | None:
    try:
        options = read_options(signal, environ)
    except Refused as refusal:
        return str(refusal)
    attempt = try_grpc if target.protocol == "grpc" else try_http
    try:
        _deliver(partial(attempt, signal, target.endpoint, options), signal, body)
    except Refused as refusal:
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
    except Refused as refusal:
        answer = refusal.answer
        if signal != "metrics" or body == _EMPTY_EXPORT or not answer or answer.is_retryable:
            raise
        if DELTA_MEND in str(refusal):
            raise
        if not answer.is_taken:
            send(_EMPTY_EXPORT)  # If this is refused too, the point is not the cause.
        raise Refused(f"{answer.why.rstrip('.')}. {DELTA_MEND}") from None


def _send_and_retry(send: Callable[[bytes], None], body: bytes) -> None:
    try:
        send(body)
    except Refused as refusal:
        answer = refusal.answer
        if not answer or not answer.is_retryable or answer.retry_after_s is None:
            raise
        if answer.retry_after_s > MAX_RETRY_S:
            wait = f"It asks senders to wait {answer.retry_after_s:.0f} s, and servers do."
            raise Refused(f"{refusal} {wait}", answer) from None
        time.sleep(answer.retry_after_s)
        send(body)
