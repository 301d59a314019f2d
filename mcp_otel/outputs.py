"""Start the export and the history, once.

The proxy, and a host that only guards sampling, need none of the rest of `startup`.
"""

from functools import cache

from mcp_otel.calls.sampling import own_model
from mcp_otel.core.protocol import Json
from mcp_otel.process import log_suppression
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.loading import off_loop
from mcp_otel.process.runtime import runtime
from mcp_otel.telemetry.export.setup import Export


def start(*, is_proxy: bool = False) -> None:
    """Export telemetry and deliver it at exit. The proxy has no application to listen to."""
    own_model.new_completion = _new_completion
    _start_exporters()
    if runtime.settings.history:
        _start_history()
    if not is_proxy and (runtime.sinks.records or runtime.sinks.telemetry_sinks):
        _keep_api_records()
    guarded(runtime.install_exit_hooks)()


def _new_completion(params: Json, span_attributes: Json) -> own_model.SamplingCompletion:
    from mcp_otel.llm.models.completions import Completion

    return Completion(params, span_attributes)


@cache
@guarded
def _start_exporters() -> None:
    log_suppression.install()
    off_loop(runtime.state(Export).start)


@cache
@guarded
def _start_history() -> None:
    from mcp_otel.history.files import writer

    writer.start()


@guarded
def _keep_api_records() -> None:
    from mcp_otel.telemetry import api_records

    api_records.install()
