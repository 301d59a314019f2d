"""The one server that every contestant runs: `server.py CONTESTANT [FD]`, on HTTP if given an FD.

Each set-up follows its project's documentation and sends only to the loopback receiver.
"""

import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any

Log = Callable[[Any, str], Awaitable[None]]


async def nothing(ctx: Any, line: str) -> None:
    pass


async def through_context(ctx: Any, line: str) -> None:
    await ctx.info(line)


def through(write: Callable[[str], object]) -> Log:
    async def log(ctx: Any, line: str) -> None:
        write(line)

    return log


def providers() -> None:
    from opentelemetry import metrics, trace
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    tracing = TracerProvider()
    tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(tracing)
    metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]))


def hand_written(server: Any) -> Log:
    """structlog to stderr and OTLP, the SDK's own span, and a duration histogram."""
    import time

    import structlog
    from opentelemetry import metrics, trace
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.logs import SeverityNumber
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

    providers()
    logging = LoggerProvider()
    logging.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    otel_logger = logging.get_logger("app")
    duration = metrics.get_meter("app").create_histogram("mcp.server.operation.duration", "s")

    def export(_: Any, level: str, event: Any) -> Any:
        fields = {key: value for key, value in event.items() if key != "event"}
        otel_logger.emit(
            body=event["event"],
            severity_text=level,
            severity_number=SeverityNumber.INFO,
            attributes=fields,
        )
        span = trace.get_current_span().get_span_context()
        return event | {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}

    structlog.configure(
        [
            structlog.contextvars.merge_contextvars,
            export,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.JSONRenderer(),
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )

    async def middleware(ctx: Any, call_next: Any) -> Any:
        labels = {
            "mcp.method.name": ctx.method,
            "gen_ai.tool.name": (ctx.params or {}).get("name", ""),
        }
        started = time.perf_counter()
        with structlog.contextvars.bound_contextvars(**labels, request_id=str(ctx.request_id)):
            try:
                return await call_next(ctx)
            finally:
                duration.record(time.perf_counter() - started, labels)

    server.middleware.append(middleware)
    return through(structlog.get_logger().info)


def with_logfire(server: Any) -> Log:
    import logfire

    # Its console is stdout by default, which on stdio is the protocol.
    logfire.configure(send_to_logfire=False, console=logfire.ConsoleOptions(output=sys.stderr))
    return through(logfire.info)


def with_sentry(server: Any) -> Log:
    import sentry_sdk
    from sentry_sdk import logger
    from sentry_sdk.integrations.mcp import MCPIntegration

    dsn = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"].replace("://", "://key@") + "/1"
    sentry_sdk.init(dsn, traces_sample_rate=1.0, integrations=[MCPIntegration()])
    return through(logger.info)


def with_fastmcp_telemetry(server: Any) -> Log:
    from fastmcp.server.middleware.usage import UsageMiddleware

    providers()
    server.add_middleware(UsageMiddleware(user_id="omit"))
    return through_context


def with_mcp_otel(server: Any) -> Log:
    import mcp_otel

    mcp_otel.instrument(server)
    return through_context


SET_UPS: dict[str, Callable[[Any], Log]] = {
    "bare": lambda _: nothing,
    "stock": lambda _: through_context,
    "mcp-otel": with_mcp_otel,
    "mcp-otel, opted in": with_mcp_otel,
    "mcp-otel run": lambda _: through_context,
    "hand-written": hand_written,
    "Logfire": with_logfire,
    "Sentry": with_sentry,
    "bare fastmcp": lambda _: nothing,
    "fastmcp telemetry": with_fastmcp_telemetry,
}


def main(contestant: str, fd: str | None = None) -> None:
    if "fastmcp" in contestant:
        from fastmcp import Context
        from fastmcp import FastMCP as Server
    else:
        from mcp.server.mcpserver import Context
        from mcp.server.mcpserver import MCPServer as Server

    if contestant == "Sentry":  # It patches the class, so it comes first.
        log, server = with_sentry(None), Server("bench")
    else:
        server = Server("bench")
        log = SET_UPS[contestant](server)

    async def work(lines: int, ctx: Context) -> str:
        for index in range(lines):
            await log(ctx, f"row {index} of the orders table was read")
        return "done"

    async def big(size: int, width: int) -> str:
        return ("x" * (width - 1) + "\n") * (size // width)

    server.tool()(work)
    server.tool()(big)
    if fd:
        import uvicorn

        app = server.http_app() if "fastmcp" in contestant else server.streamable_http_app()
        uvicorn.run(app, fd=int(fd), access_log=False, timeout_graceful_shutdown=1)
    else:
        server.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
