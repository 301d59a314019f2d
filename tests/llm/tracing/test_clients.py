"""The three clients, traced by the instrumentors that we switch on."""

import json
import signal

import pytest

from mcp_otel.core import names
from tests.llm.tracing.api import KEY
from tests.llm.tracing.harness import (
    ANTHROPIC,
    GOOGLE,
    INSTRUMENT,
    OPENAI,
    OWN_PROVIDERS,
    PRICES,
    assert_each_traced_and_counted_once,
    call_each,
    figures,
    the_span,
    under,
    use,
)

ALL = use("openai", "anthropic", "google")
TOOLS = OPENAI + ANTHROPIC + GOOGLE
MODELS = {
    "openai": ("chat gpt-4o", "openai", "gpt-4o-2024-08-06"),
    "anthropic": ("chat claude-haiku-4-5", "anthropic", "claude-haiku-4-5"),
    "google": ("generate_content gemini-2.5-flash", "gcp.gemini", "gemini-2.5-flash"),
}
SYNC = [f"{client}_sync" for client in MODELS]
CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
OWN_LOGS = """
from opentelemetry import logs
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

own_logs = LoggerProvider()
own_logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
logs.set_logger_provider(own_logs)
"""


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        pytest.param([INSTRUMENT, ALL], {}, id="imported after instrument"),
        pytest.param([ALL, INSTRUMENT], {}, id="imported before instrument"),
        pytest.param([ALL], {"under_run": True}, id="under run"),
        pytest.param([ALL, INSTRUMENT, OWN_PROVIDERS], {}, id="providers of the application"),
    ],
)
@pytest.mark.slow
def test_each_call_is_one_span_under_its_tool_with_tokens_and_cost(
    serve, collector, steps, options
):
    with serve(*steps, **options) as host:
        call_each(host, TOOLS)

    assert_each_traced_and_counted_once(collector, TOOLS)
    for tool in TOOLS:
        span, (name, provider, model) = the_span(collector, tool), MODELS[tool.partition("_")[0]]
        assert span.name == name or "interaction" in tool
        assert (span.kind, span.status) == ("CLIENT", "UNSET")
        assert ("owner" in span.resource) == (OWN_PROVIDERS in steps)
        expected = {
            names.PROVIDER: provider,
            names.RESPONSE_MODEL: model,
            names.INPUT_TOKENS: 1000,
            names.OUTPUT_TOKENS: 100,
            names.CACHE_READ_TOKENS: 400,
            names.LLM_OUTCOME: "answered",
        }
        assert expected.items() <= span.attributes.items()
        labels = {names.SERVER: "demo", names.TOOL: tool, names.LLM_SOURCE: "provider"}
        labels |= {names.PROVIDER: provider, names.LLM_MODEL: model}
        assert collector.total(names.LLM_DURATION.name, labels) == 1
    assert collector.totals_by("gen_ai.client.operation.duration", names.PROVIDER) == {
        "openai": len(OPENAI),
        "anthropic": len(ANTHROPIC),
        "gcp.gemini": len(GOOGLE),
    }
    bounds = {point.name: point.bounds for point in collector.points}
    seconds = [0.01 * 2**step for step in range(14)]
    for name in ("duration", "time_to_first_chunk", "time_per_output_chunk"):
        assert bounds[f"gen_ai.client.operation.{name}"] == seconds
    assert bounds["gen_ai.client.token.usage"] == [4**step for step in range(14)]
    assert b"two and two" not in collector.raw
    assert "mcp-otel:" not in host.stderr


@pytest.mark.slow
def test_cost_follows_what_was_billed_or_else_is_left_out(serve, collector):
    cache_write = (300 * 1 + 400 * 0.1 + 100 * 1.25 + 200 * 2 + 100 * 5) / 1e6
    expected = {
        "anthropic_cache_write": (1, 1000, 100, cache_write, 0),
        "anthropic_cache_write_stream": (1, 1000, 100, cache_write, 0),
        "anthropic_stream_left_early": (1, 1000, 1, 0, 1),
        "anthropic_count": (0, 0, 0, 0, 0),
        "openai_stream_without_usage": (1, 0, 0, 0, 1),
        "openai_embed": (1, 1000, 0, 1000 * 0.02 / 1e6, 0),
        "openai_in_llm_call": (1, 1000, 100, PRICES["openai"], 0),
        "google_embed": (1, 1000, 0, 1000 * 0.15 / 1e6, 0),
        "google_functions": (1, 1000, 100, 0, 1),
        "google_chat_functions": (2, 2000, 200, 2 * PRICES["google"], 0),
    }
    with serve(INSTRUMENT, ALL) as host:
        for tool in expected:
            assert not host.call(tool).result["isError"], host.stderr[-3000:]
        host.call("openai_sync", tier="priority")
        host.call("anthropic_sync", model="private-model")

    expected["openai_sync"] = (1, 1000, 100, (600 * 4.25 + 400 * 2.125 + 100 * 17) / 1e6, 0)
    expected["anthropic_sync"] = (1, 1000, 100, 0, 1)
    assert {tool: figures(collector, tool) for tool in expected} == {
        tool: pytest.approx(wanted) for tool, wanted in expected.items()
    }
    assert the_span(collector, "openai_sync").attributes[names.COST] == pytest.approx(0.0051)
    assert names.COST not in the_span(collector, "anthropic_sync").attributes
    assert the_span(collector, "openai_in_llm_call").name == "chat my-deployment"
    assert collector.total("gen_ai.client.operation.duration") == collector.total(
        names.LLM_CALLS.name
    )
    assert sorted(span.name for span in under(collector, "google_functions")) == [
        "execute_tool add",
        "generate_content gemini-2.5-flash",
    ]


@pytest.mark.slow
def test_captured_content_and_errors_are_redacted_on_the_applications_provider(serve, collector):
    capture = "mcp_otel.instrument(mcp, capture_content=True)"
    with serve(OWN_PROVIDERS, ALL, capture, under_run=True) as host:
        tools = [tool for tool in TOOLS if tool not in SYNC]
        call_each(host, tools)
        host.call("openai_image")
        for tool in SYNC:
            assert host.call(tool, model="refused").result["isError"]

    assert_each_traced_and_counted_once(collector, tools)
    for tool in tools:
        attributes = the_span(collector, tool).attributes
        asked = json.loads(attributes[names.INPUT_MESSAGES])[0]["parts"][0]["content"]
        assert asked == "What is two and two? My password=[REDACTED] and key [REDACTED]"
        assert "four [REDACTED]" in attributes[names.OUTPUT_MESSAGES]
    long = the_span(collector, "openai_image").attributes[names.INPUT_MESSAGES]
    image, text = json.loads(long)[0]["parts"]
    assert image == {"type": "blob", "modality": "image", "mime_type": "image/png"}
    assert text["content"].endswith("[cut from 100000 characters]")
    for tool in SYNC:
        span = the_span(collector, tool)
        assert (span.status, span.attributes[names.LLM_OUTCOME]) == ("ERROR", "error")
        assert "[REDACTED] is not valid" in span.description
        assert figures(collector, tool) == (1, 0, 0, 0, 0)
    assert KEY.encode() not in collector.raw
    assert b"hunter2" not in collector.raw


@pytest.mark.slow
def test_the_instrumentors_own_variables_capture_nothing(serve, collector, tmp_path):
    uploads = tmp_path / "uploads"
    uploads.mkdir()
    theirs = {
        CONTENT_VARIABLE: "SPAN_AND_EVENT",
        "OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK": "upload",
        "OTEL_INSTRUMENTATION_GENAI_UPLOAD_BASE_PATH": str(uploads),
    }
    show = """
    @mcp.tool()
    def environment():
        return {key: value for key, value in os.environ.items() if "_GENAI_" in key}
    """
    with serve(OWN_PROVIDERS, OWN_LOGS, INSTRUMENT, ALL, show, **theirs) as host:
        call_each(host, SYNC)
        assert json.loads(host.call("environment").text) == theirs

    assert_each_traced_and_counted_once(collector, SYNC)
    assert b"two and two" not in collector.raw
    assert {record.scope for record in collector.logs} <= {names.SCOPE}
    assert "CompletionHook" not in host.stderr
    assert not list(uploads.iterdir())


@pytest.mark.slow
def test_content_is_captured_only_for_the_server_that_asks_for_it(serve, collector):
    other = "mcp_otel.instrument(MCPServer('other'), capture_content=True)"
    with serve(other, INSTRUMENT, use("openai")) as host:
        call_each(host, OPENAI)

    assert_each_traced_and_counted_once(collector, OPENAI)
    assert b"two and two" not in collector.raw


@pytest.mark.slow
def test_calls_are_counted_when_no_trace_is_sampled(serve, collector):
    with serve(INSTRUMENT, use("openai"), OTEL_TRACES_SAMPLER="always_off") as host:
        call_each(host, ["openai_stream"])

    assert collector.spans == []
    assert figures(collector, "openai_stream") == pytest.approx((1, 1000, 100, PRICES["openai"], 0))


@pytest.mark.slow
def test_models_that_a_caller_makes_up_do_not_mint_series(serve, collector):
    with serve(INSTRUMENT, use("openai")) as host:
        for number in range(60):
            host.call("openai_async", model=f"refused-{number}-for {KEY}")

    for metric, label in [
        (names.LLM_CALLS.name, names.LLM_MODEL),
        ("gen_ai.client.operation.duration", names.REQUEST_MODEL),
    ]:
        totals = collector.totals_by(metric, label)
        assert (len(totals), totals[names.OTHER]) == (51, 10)
    assert KEY.encode() not in collector.raw


@pytest.mark.slow
def test_call_that_hangs_until_the_server_is_killed_has_its_span(serve, api, collector):
    with serve(INSTRUMENT, use("openai")) as host:
        host.start("openai_async", model="hanging")
        assert api.hanging.wait(60)
        host.stop(signal.SIGTERM)

    assert the_span(collector, "openai_async").attributes[names.ERROR_TYPE] == "cancelled"
    assert figures(collector, "openai_async") == (1, 0, 0, 0, 1)
