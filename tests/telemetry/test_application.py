"""The application's own logging and providers keep working, and our bugs stay ours."""

import json
import sys

import pytest

from mcp_otel.core import names
from mcp_otel.process.diagnostics import INTERNAL_ERROR

TOOLS = """
    @mcp.tool()
    async def work(ctx: Context) -> str:
        await ctx.info("from ctx")
        logging.getLogger("lib").warning("from stdlib")
        own()
        return "done"
"""
SETUPS = {
    "basicConfig": """
        logging.basicConfig(filename="own.log", force=True)
        own = lambda: logging.error("own line")
    """,
    "cleared handlers": """
        logging.root.handlers.clear()
        logging.root.addHandler(logging.StreamHandler(sys.stdout))
        logging.root.addHandler(logging.FileHandler("own.log"))
        own = lambda: logging.error("own line")
    """,
    "queue listener": """
        import atexit, logging.handlers, queue
        records = queue.Queue()
        logging.root.handlers[:] = [logging.handlers.QueueHandler(records)]
        outputs = logging.StreamHandler(), logging.FileHandler("own.log")
        listener = logging.handlers.QueueListener(records, *outputs)
        listener.start()
        atexit.register(listener.stop)
        own = lambda: logging.error("own line")
    """,
    "structlog": """
        import structlog
        assert not structlog.is_configured()
        structlog.configure(logger_factory=structlog.WriteLoggerFactory(open("own.log", "w")))
        own = lambda: structlog.get_logger().info("own line")
    """,
    "loguru": """
        from loguru import logger
        logger.add("own.log")
        own = lambda: logger.info("own line")
    """,
}
PROVIDERS = """
    import atexit, json
    from opentelemetry import logs, metrics, trace
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans, records = InMemorySpanExporter(), InMemoryLogRecordExporter()
    reader = InMemoryMetricReader()
    tracer = trace.get_tracer("app")
    own = lambda: tracer.start_span("own span").end()

    def set_up():
        tracing, logging_ = TracerProvider(), LoggerProvider()
        tracing.add_span_processor(SimpleSpanProcessor(spans))
        logging_.add_log_record_processor(SimpleLogRecordProcessor(records))
        trace.set_tracer_provider(tracing)
        logs.set_logger_provider(logging_)
        metrics.set_meter_provider(MeterProvider([reader]))

    def seen() -> str:
        scopes = reader.get_metrics_data().resource_metrics[0].scope_metrics
        return json.dumps([
            [span.name for span in spans.get_finished_spans()],
            [record.log_record.body for record in records.get_finished_logs()],
            [metric.name for scope in scopes for metric in scope.metrics],
        ])
"""


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("setup", SETUPS)
def test_its_files_keep_working_and_our_records_appear_once(
    server, collector, tmp_path, setup, when
):
    script = (
        {"before": SETUPS[setup]} if when == "before" else {"end": SETUPS[setup] + "    mcp.run()"}
    )
    with server(TOOLS, **script) as host:
        host.call("work")

    assert (tmp_path / "own.log").read_text().count("own line") == 1
    for event in ("from ctx", "from stdlib"):
        assert host.stderr.count(event) == len(host.logged(event)) == 1
        assert [record.body for record in collector.logs].count(event) == 1


def test_the_operators_level_does_not_reach_into_its_files_or_past_its_filters(server, tmp_path):
    before = """
        console = logging.StreamHandler()
        console.addFilter(lambda record: "hidden" not in record.msg)
        logging.basicConfig(handlers=[console, logging.FileHandler("own.log")])
        private = logging.getLogger("private")
        private.propagate = False
        private.addHandler(logging.FileHandler("private.log"))

        def own():
            logging.getLogger("lib").debug("detail")
            logging.error("hidden")
            private.error("for the file")
    """
    with server(TOOLS, before=before, MCP_OTEL_LOG_LEVEL="debug") as host:
        host.call("work")

    assert [record["event"] for record in host.records] == ["from ctx", "from stdlib", "detail"]
    assert (tmp_path / "own.log").read_text() == "WARNING:lib:from stdlib\nERROR:root:hidden\n"
    assert (tmp_path / "private.log").read_text() == "for the file\n"


@pytest.mark.parametrize("when", ["before", "after", "while serving"])
def test_its_providers_are_used_whenever_it_sets_them(server, collector, when):
    before = PROVIDERS + ("    set_up()" if when == "before" else "")
    end = f"mcp.tool()(seen); mcp.tool()(set_up); {'set_up();' * (when == 'after')} mcp.run()"
    with server(TOOLS, before=before, end=end) as host:
        if when == "while serving":
            host.call("work")
            host.call("set_up")
        host.call("work")
        spans, records, metrics = json.loads(host.call("seen").text)

    assert spans[-2:] == ["own span", "tools/call work"]
    assert records == ["from ctx", "from stdlib"]
    assert {names.OPERATION_DURATION.name, names.LOG_RECORDS.name} <= set(metrics)
    earlier = int(when == "while serving")
    assert len(collector.named("own span")) == len(collector.named("tools/call work")) == earlier
    assert len(collector.logs) == 2 * earlier
    assert "Overriding" not in host.stderr


def test_without_providers_of_its_own_its_spans_and_metrics_go_out_with_ours(server, collector):
    before = """
        from opentelemetry import metrics, trace
        tracer, rows = trace.get_tracer("app"), metrics.get_meter("app").create_counter("rows")

        def own():
            with tracer.start_as_current_span("query"):
                log.info("inside")
                rows.add(5)
    """
    with server(TOOLS, before=before) as host:
        host.call("work")

    query = collector.span("query")
    assert query.parent_id == collector.span("tools/call work").span_id
    assert host.logged("inside")[0]["span_id"] == query.span_id
    assert collector.total("rows") == 5


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_worker_exports_to_instruments_that_it_inherited(server, collector):
    tools = """
        import multiprocessing
        from opentelemetry import metrics

        rows = metrics.get_meter("app").create_counter("rows")
        metrics.get_meter("app").create_counter("a name that only the SDK refuses!").add(1)
        metrics.get_meter("app").create_observable_counter(
            "reads", [lambda _: [metrics.Observation(7)]]
        )

        @mcp.tool()
        def work() -> None:
            rows.add(1)
            worker = multiprocessing.get_context("fork").Process(target=rows.add, args=[10])
            worker.start()
            worker.join()
    """
    with server(tools) as host:
        host.call("work")

    assert (collector.total("rows"), collector.total("reads")) == (11, 7)


@pytest.mark.internal_errors
@pytest.mark.parametrize(
    "broken",
    [
        "process.streams.rendering.orjson",
        "telemetry.spans.start_served",
        "calls.server.endings.of_result",
        "telemetry.metrics.observe",
        "telemetry.metrics.count",
        "calls.server.outgoing.bridge.open_for",
    ],
)
def test_a_bug_of_ours_is_reported_once_and_harms_no_request(server, broken):
    end = f"""
        import mcp_otel.{broken.rpartition(".")[0]}
        own = lambda: None
        mcp_otel.{broken} = None
        mcp.run()
    """
    with server(TOOLS, end=end) as host:
        for _ in range(3):
            assert host.call("work", level="info").text == "done"

    places = [record["where"] for record in host.logged(INTERNAL_ERROR)]
    assert len(places) == len(set(places)) > 0
    with pytest.raises(AssertionError, match="internal error"):
        host.clean_up()
