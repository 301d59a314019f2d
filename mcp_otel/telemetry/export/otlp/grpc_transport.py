"""OTLP over gRPC."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc  # type: ignore[import-untyped, unused-ignore]
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

from mcp_otel.telemetry.export.otlp.options import USER_AGENT, SenderOptions
from mcp_otel.telemetry.export.otlp.results import (
    SERVICES,
    ExportResult,
    NetworkError,
    bounded_delay_s,
    result_of_success,
)

_NETWORK_ERRORS = {
    "UNAVAILABLE": NetworkError.CONNECTION,
    "DEADLINE_EXCEEDED": NetworkError.TIMEOUT,
}
_RETRYABLE_CODES = {*_NETWORK_ERRORS, "CANCELLED", "ABORTED", "OUT_OF_RANGE", "DATA_LOSS"}


class GrpcTransport:
    """Calls a signal's `Export` method with bytes, so that it needs no generated stub."""

    def __init__(self, options: SenderOptions) -> None:
        self._options = options
        service = SERVICES[options.signal]
        self._method = (
            f"/opentelemetry.proto.collector.{service.lower()}.v1.{service}Service/Export"
        )
        has_provider = options.credential_provider and options.uses_tls
        self._credentials = options.load_credentials() if has_provider else None
        self._channel: Any = None

    def send(self, body: bytes) -> ExportResult:
        """Make one call."""
        options = self._options
        self._channel = self._channel or self._open_channel()
        export = self._channel.unary_unary(self._method)
        try:
            reply = export(body, options.timeout_s, tuple(options.headers.items()))
        except grpc.RpcError as error:
            result = self._result_of(error)
            if result.network_error:
                self.close()  # A channel that has failed waits ever longer to connect again.
            return result
        return result_of_success(options, reply)._replace(status="OK")

    def close(self) -> None:
        """Close the channel. The next `send` opens another."""
        if self._channel:
            self._channel.close()
            self._channel = None

    def _open_channel(self) -> Any:
        options = self._options
        address = urlsplit(options.endpoint).netloc or options.endpoint
        settings = [("grpc.primary_user_agent", USER_AGENT)]
        compression = grpc.Compression.Gzip if options.compression == "gzip" else None
        if not options.uses_tls:
            return grpc.insecure_channel(address, settings, compression)
        paths = [options.certificate]
        if options.client_key and options.client_certificate:  # Half a pair aborts the process.
            paths += options.client_key, options.client_certificate
        credentials = self._credentials or grpc.ssl_channel_credentials(
            *(Path(path).read_bytes() if path else None for path in paths)
        )
        return grpc.secure_channel(address, credentials, settings, compression)

    def _result_of(self, error: Any) -> ExportResult:
        code, message = error.code().name, self._options.quote(str(error.details()))
        delay_s = _retry_delay_s(dict(error.trailing_metadata() or ()))
        is_throttled = code == "RESOURCE_EXHAUSTED" and delay_s is not None
        return ExportResult(
            False,
            f"{code}: {message}",
            is_retryable=code in _RETRYABLE_CODES or is_throttled,
            retry_after_s=delay_s,
            network_error=_NETWORK_ERRORS.get(code) if delay_s is None else None,
            may_have_arrived=code == "DEADLINE_EXCEEDED",
            status=code,
            message=message,
        )


def _retry_delay_s(trailers: dict[str, Any]) -> float | None:
    """OTLP puts `RetryInfo` in the status details. Some servers give it a trailer of its own."""
    with suppress(DecodeError):
        details = Status.FromString(trailers.get("grpc-status-details-bin", b"")).details
        found = (detail.value for detail in details if detail.Is(RetryInfo.DESCRIPTOR))
        if (advice := next(found, trailers.get("google.rpc.retryinfo-bin"))) is not None:
            delay = RetryInfo.FromString(advice).retry_delay
            return bounded_delay_s(delay.seconds + delay.nanos / 1e9)
    return None
