"""OTLP's rules for trying again, against a real gRPC server."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import grpc
import pytest
from google.rpc.error_details_pb2 import QuotaFailure, RetryInfo
from google.rpc.status_pb2 import Status

from mcp_otel.cli.check.probe import probe
from mcp_otel.telemetry.export.otlp.http_transport import retry_after_s
from mcp_otel.telemetry.export.otlp.options import read_options
from mcp_otel.telemetry.export.otlp.sender import OtlpSender
from mcp_otel.telemetry.export.targets import target
from tests.telemetry.test_answers import ONLY_LOGS, TOOLS

SERVICE = "opentelemetry.proto.collector.logs.v1.LogsService"
RETRYABLE = {
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
}


def delay(seconds):
    advice = RetryInfo()
    advice.retry_delay.FromMilliseconds(int(seconds * 1000))
    return advice


def in_details(code, *details):
    status = Status(code=grpc.StatusCode[code].value[0], message="busy")
    for detail in details:
        status.details.add().Pack(detail)
    return code, [("grpc-status-details-bin", status.SerializeToString())]


@pytest.fixture
def backend():
    """Gives each of its `refusals` once, and then takes what it is sent."""
    seen = SimpleNamespace(refusals=[], times=[], taken=[])

    def export(body, context):
        seen.times.append(time.monotonic())
        if seen.refusals:
            code, trailers = seen.refusals.pop(0)
            context.set_trailing_metadata(trailers)
            context.abort(grpc.StatusCode[code], "busy")
        seen.taken.append(body)
        return b""

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    handler = grpc.method_handlers_generic_handler(SERVICE, methods)
    listening = grpc.server(ThreadPoolExecutor(1), [handler])
    seen.address = f"127.0.0.1:{listening.add_insecure_port('127.0.0.1:0')}"
    seen.variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{seen.address}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
    }
    listening.start()
    yield seen
    listening.stop(None)


def judged(backend, refusal):
    backend.refusals.append(refusal)
    with closing(
        OtlpSender(read_options("logs", f"http://{backend.address}", "grpc", {}))
    ) as sender:
        result = sender.send(b"")
    assert result.status == refusal[0]
    return result.is_retryable, result.retry_after_s


def test_every_code_is_judged_as_the_specification_says(backend):
    for code in {code.name for code in grpc.StatusCode} - {"OK"}:
        assert judged(backend, (code, [])) == (code in RETRYABLE, None)
        is_retryable = code in RETRYABLE or code == "RESOURCE_EXHAUSTED"
        assert judged(backend, in_details(code, QuotaFailure(), delay(1.5))) == (is_retryable, 1.5)


@pytest.mark.parametrize(
    "trailers, verdict",
    [
        (in_details("RESOURCE_EXHAUSTED", RetryInfo())[1], (True, 0)),
        (in_details("RESOURCE_EXHAUSTED", delay(-5))[1], (True, 0)),
        (in_details("RESOURCE_EXHAUSTED", delay(86_400))[1], (True, 300)),
        (in_details("RESOURCE_EXHAUSTED", QuotaFailure())[1], (False, None)),
        ([("google.rpc.retryinfo-bin", delay(2).SerializeToString())], (True, 2)),
        ([("google.rpc.retryinfo-bin", b"\xff")], (False, None)),
        ([("grpc-status-details-bin", b"\xff")], (False, None)),
    ],
)
def test_odd_advice(backend, trailers, verdict):
    assert judged(backend, ("RESOURCE_EXHAUSTED", trailers)) == verdict


def test_a_throttled_batch_is_sent_again_after_the_delay(server, backend):
    backend.refusals.append(in_details("RESOURCE_EXHAUSTED", delay(2)))
    with server(TOOLS, **backend.variables, **ONLY_LOGS) as host:
        host.call("work")
        host.wait_for_stderr("works again")

    assert backend.times[1] - backend.times[0] >= 2
    assert b"".join(backend.taken).count(b"working") == 1
    assert "was lost" not in host.stderr


def test_check_waits_out_a_short_delay(backend):
    backend.refusals.append(in_details("RESOURCE_EXHAUSTED", delay(0.1)))

    assert probe({"logs": target("logs", backend.variables)}, {}) == {"logs": None}


def test_a_retry_after_date_without_a_zone_is_in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        wait_s = retry_after_s(time.asctime(time.gmtime(time.time() + 100)))
    time.tzset()

    assert 60 < wait_s <= 100
