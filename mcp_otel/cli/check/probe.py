"""Ask an OTLP endpoint whether it accepts a signal, through the sender that the export uses."""

import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA

from mcp_otel.cli.check.diagnosis import address_of, explain_export
from mcp_otel.telemetry.export.otlp.messages import REQUESTS
from mcp_otel.telemetry.export.otlp.options import SenderOptions, parse_headers, read_options
from mcp_otel.telemetry.export.otlp.results import DELTA_ADVICE, ExportResult, result_of_error
from mcp_otel.telemetry.export.otlp.sender import MALFORMED, OtlpSender
from mcp_otel.telemetry.export.targets import Target, option

_TIMEOUT_S = 5
_DEADLINE_S = 10  # A name lookup or a dripping response obeys no time-out.
_MAX_RETRY_AFTER_S = 3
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
    """Return an export of one delta of zero, under a name that nothing else uses."""
    request: Any = REQUESTS["metrics"]()
    batch = request.resource_metrics.add()
    batch.resource.attributes.add(key="service.name").value.string_value = "mcp-otel-check"
    counter = batch.scope_metrics.add().metrics.add(name="mcp_otel.check").sum
    counter.is_monotonic, counter.aggregation_temporality = True, AGGREGATION_TEMPORALITY_DELTA
    now_ns = time.time_ns()
    counter.data_points.add(start_time_unix_nano=now_ns - 10**9, time_unix_nano=now_ns, as_int=0)
    return bytes(request.SerializeToString())


def _problem(signal: str, target: Target, environ: Mapping[str, str], body: bytes) -> str | None:
    options = read_options(signal, target.endpoint, target.protocol, environ)
    if problem := _unusable_option(options, environ):
        return problem
    try:
        sender = OtlpSender(replace(options, timeout_s=_TIMEOUT_S))
    except Exception as error:  # A credential provider is another package's code.
        return f"{result_of_error(error).problem}."
    with closing(sender):
        result = sender.send(body)
        if result.is_retryable and result.retry_after_s is not None:
            if result.retry_after_s > _MAX_RETRY_AFTER_S:
                wait = f"It asks senders to wait {result.retry_after_s:.0f} s, and servers do."
                return f"{explain_export(sender.options, result)} {wait}"
            time.sleep(result.retry_after_s)
            result = sender.send(body)
        if signal == "metrics" and body != _EMPTY_EXPORT and _may_refuse_deltas(result):
            # If an export without the delta is refused too, the delta is not the cause.
            without = result if result.is_accepted else sender.send(_EMPTY_EXPORT)
            if without.is_accepted:
                return f"{result.problem.rstrip('.')}. {DELTA_ADVICE}"
            result = without
        return explain_export(sender.options, result)


def _may_refuse_deltas(result: ExportResult) -> bool:
    is_refusal = result.problem and result.status and not result.is_retryable
    return bool(is_refusal) and DELTA_ADVICE not in result.problem


def _unusable_option(options: SenderOptions, environ: Mapping[str, str]) -> str | None:
    for suffix in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"):
        name, path = option(options.signal, suffix, environ)
        try:
            if path:
                Path(path).open("rb").close()
        except OSError as error:
            return f"{name} must name a file that can be read: {error.strerror}."
    name, listed = option(options.signal, "HEADERS", environ)
    if not all(map(parse_headers, filter(str.strip, listed.split(",")))):
        return f"{name} has an entry that is not name=value, which is never sent."
    if options.is_grpc and "@" in options.endpoint:
        return "gRPC takes no credentials in the address; use OTEL_EXPORTER_OTLP_HEADERS."
    try:
        address_of(options)
    except ValueError:
        return f"{MALFORMED}."
    return None
