"""The official exporters, each made to try once and to say what it was answered.

Trying again is the outlet's job, since only that knows when the process is ending.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.log_suppression import suppress_logs
from mcp_otel.process.patches import patches
from mcp_otel.telemetry.export import variables
from mcp_otel.telemetry.export.encoding import share_repeated_attributes
from mcp_otel.telemetry.export.otlp import results
from mcp_otel.telemetry.export.otlp.results import TAKEN, Answer
from mcp_otel.telemetry.export.targets import Target
from mcp_otel.telemetry.records import spelling


class Sender:
    """One exporter of `traces`, `logs` or `metrics`. Building it imports what it needs."""

    def __init__(self, signal: str, kind: str, target: Target) -> None:
        self._signal = signal
        self._answer: Answer | None = None
        package, console, otlp = {
            "traces": ("trace", "Span", "Span"),
            "logs": (spelling(), "LogRecord", "Log"),
            "metrics": ("metrics", "Metric", "Metric"),
        }[signal]
        with variables.tidied():
            if kind == "console":
                module = import_module(f"opentelemetry.sdk.{package}.export")
                self._exporter = getattr(module, f"Console{console}Exporter")(out=sys.stderr)
                return
            wire = "grpc" if target.protocol == "grpc" else "http"
            name = f"opentelemetry.exporter.otlp.proto.{wire}.{package.removesuffix('s')}_exporter"
            build = getattr(import_module(name), f"OTLP{otlp}Exporter")
            share_repeated_attributes()
            self._exporter = (self._grpc if wire == "grpc" else self._http)(build, target)

    def send(self, data: Any) -> Answer:
        """Export a batch, once."""
        self._answer = None
        with suppress_logs():
            result = self._exporter.export(data)
        if self._answer:
            return self._answer
        why = "the exporter failed"
        return TAKEN if result.name == "SUCCESS" else Answer(False, why)

    def _http(self, build: Callable[..., Any], target: Target) -> Any:
        import requests

        session = _credential_session(self._signal) or requests.Session()
        send = session.request

        def request(method: str, url: str, **options: Any) -> Any:
            self._answer = self._post(send, url, options)
            accepted = requests.Response()
            accepted.status_code = 200
            return accepted

        session.request = request  # type: ignore[method-assign]
        return build(endpoint=target.endpoint, session=session)

    def _post(self, send: Callable[..., Any], url: str, options: dict[str, Any]) -> Answer:
        from requests import exceptions

        for _ in range(2):  # The other side may have closed an idle connection.
            try:
                return results.of_response(self._signal, results.post(send, url, **options))
            except exceptions.Timeout as error:
                was_sent = not isinstance(error, exceptions.ConnectTimeout)
                return Answer(False, "no answer in time", 0, True, None, True, was_sent)
            except exceptions.ConnectionError as error:
                why = _root_cause(error)
            except Exception as error:  # A certificate that cannot be read, say.
                return Answer(False, _root_cause(error))
        return Answer(False, why, is_retryable=True, is_unreachable=True)

    def _grpc(self, build: Callable[..., Any], target: Target) -> Any:
        grpc = import_module("grpc")
        # Left to read the variable, this exporter would refuse the standard value `none`.
        kinds = grpc.Compression
        compression = kinds.Gzip if target.compression == "gzip" else kinds.NoCompression
        exporter = build(endpoint=target.endpoint, compression=compression)

        def noting(export: Any) -> Any:
            def call(**options: Any) -> None:
                try:
                    self._answer = results.of_body(export(**options))
                except grpc.RpcError as error:
                    self._answer = results.of_grpc_error(error)

            return call

        patches.apply(patch_table.GRPC_RESPONSES, exporter, Export=noting)
        return exporter


def _credential_session(signal: str) -> Any:
    """Return the session of a credential provider, which the exporter would else have loaded."""
    for infix in ("", f"{signal.upper()}_"):
        if name := os.environ.get(f"OTEL_PYTHON_EXPORTER_OTLP_HTTP_{infix}CREDENTIAL_PROVIDER"):
            from importlib.metadata import entry_points

            return entry_points(group="opentelemetry_otlp_credential_provider")[name].load()()
    return None


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return f"{type(error).__name__}: {error}"[:300]
