"""Send one encoded export, over HTTP or gRPC, and say what became of it.

The official exporters do not serve: they take a redirect or a partial rejection for a success,
and they retry by themselves, although only the caller knows when the process is ending.
"""

from typing import Protocol

from opentelemetry import context

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches
from mcp_otel.telemetry.export.otlp.options import SenderOptions
from mcp_otel.telemetry.export.otlp.results import ExportResult, result_of_error

MALFORMED = "the address or a header is malformed. Check the host, the port and the headers"


class _Transport(Protocol):
    def send(self, body: bytes) -> ExportResult: ...

    def close(self) -> None: ...


class OtlpSender:
    """One signal's connection to its endpoint. Building it imports the protocol's library."""

    def __init__(self, options: SenderOptions) -> None:
        self.options = options
        self._transport: _Transport
        if options.is_grpc:
            from mcp_otel.telemetry.export.otlp.grpc_transport import GrpcTransport

            self._transport = GrpcTransport(options)
        else:
            from mcp_otel.telemetry.export.otlp.http_transport import HttpTransport

            self._transport = HttpTransport(options)

    def send(self, body: bytes) -> ExportResult:
        """Send a serialised `Export...ServiceRequest`. A failure is returned, and never raised."""
        # An instrumented HTTP or gRPC client would otherwise trace the export of its own spans.
        can_suppress = patches.check(patch_table.UNTRACED_EXPORT)
        key = context._SUPPRESS_INSTRUMENTATION_KEY if can_suppress else ""
        token = context.attach(context.set_value(key, True))
        try:
            return self._transport.send(body)
        except ValueError:  # The text of this error may quote a header or a password.
            return ExportResult(False, MALFORMED)
        except Exception as error:
            return result_of_error(error)
        finally:
            context.detach(token)

    def close(self) -> None:
        """Close the connection."""
        self._transport.close()
