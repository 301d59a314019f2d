"""When the instrumentors go on, and how they get along with whatever else traces a client."""

import pytest

from mcp_otel.core import names
from tests.llm.tracing.api import KEY
from tests.llm.tracing.harness import (
    ANTHROPIC,
    INSTRUMENT,
    OPENAI,
    OWN_PROVIDERS,
    assert_each_traced_and_counted_once,
    call_each,
    figures,
    one_call,
    the_span,
    under,
    use,
)
from tests.support.environments import python_with

CLIENTS = ("openai", "anthropic", "genai-prices")
OFFICIAL = tuple(f"opentelemetry-instrumentation-genai-{client}>=1.3b0" for client in CLIENTS[:2])
RIVALS = ("openinference-instrumentation-openai", "opentelemetry-instrumentation-anthropic")
IMPORT_OFFICIAL = """
from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
"""
IMPORT_RIVALS = """
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
"""
SWITCH_ON = "OpenAIInstrumentor().instrument(); AnthropicInstrumentor().instrument()"
MODULES = """
@mcp.tool()
def modules():
    return " ".join(sys.modules)
"""
ORDERS = pytest.mark.parametrize("first", ["application", "mcp-otel"])


def in_order(first, *steps):
    return [*steps, INSTRUMENT] if first == "application" else [INSTRUMENT, *steps]


def hints(host):
    return [
        record["event"] for record in host.records if str(record["event"]).startswith("mcp-otel:")
    ]


@pytest.mark.slow
def test_server_that_imports_no_client_loads_nothing_for_one(serve):
    with serve(INSTRUMENT, MODULES) as host:
        loaded = host.call("modules").text.split()

    heavy = ("openai", "anthropic", "google.genai", "genai_prices", "opentelemetry.util.genai")
    assert [
        module for module in loaded if module.startswith((*heavy, "opentelemetry.instrumentation"))
    ] == []
    assert {module for module in loaded if module.startswith("mcp_otel.llm.")} <= {
        "mcp_otel.llm.tracing",
        "mcp_otel.llm.tracing.clients",
        "mcp_otel.llm.tracing.import_hooks",
    }


@ORDERS
@pytest.mark.slow
def test_official_instrumentor_of_the_application_is_left_in_charge(serve, collector, first):
    steps = in_order(first, OWN_PROVIDERS, IMPORT_OFFICIAL, SWITCH_ON)
    asks_for_content = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    with serve(*steps, use("openai", "anthropic"), **asks_for_content) as host:
        call_each(host, OPENAI + ANTHROPIC)

    assert_each_traced_and_counted_once(collector, OPENAI + ANTHROPIC)
    assert collector.total("gen_ai.client.operation.duration") == len(OPENAI + ANTHROPIC)
    for tool in ("openai_sync", "anthropic_sync"):
        assert "password=[REDACTED]" in the_span(collector, tool).attributes[names.INPUT_MESSAGES]
    assert KEY.encode() not in collector.raw
    assert "already instrumented" not in host.stderr


@pytest.mark.slow
def test_instrumentor_that_the_application_only_imports_or_cannot_start_is_on(serve, collector):
    too_new_for_it = """
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    from opentelemetry.instrumentation.google_genai import GoogleGenAiSdkInstrumentor
    GoogleGenAiSdkInstrumentor().instrument()
    """
    with serve(INSTRUMENT, too_new_for_it, use("openai", "google")) as host:
        call_each(host, ["openai_sync", "google_sync"])

    assert_each_traced_and_counted_once(collector, ["openai_sync", "google_sync"])


@ORDERS
@pytest.mark.slow
def test_other_librarys_instrumentor_makes_the_span_and_we_count(serve, collector, first):
    python = python_with(*CLIENTS, *OFFICIAL, *RIVALS)
    # OpenLLMetry never ends the span of a stream that is read only through `get_final_text`.
    tools = OPENAI + [tool for tool in ANTHROPIC if tool != "anthropic_async_stream_helper"]
    steps = in_order(first, IMPORT_RIVALS, SWITCH_ON)
    with serve(*steps, use("openai", "anthropic"), python=python) as host:
        call_each(host, tools)

    assert_each_traced_and_counted_once(collector, tools)
    assert {the_span(collector, tool).scope for tool in tools} == {
        "openinference.instrumentation.openai",
        "opentelemetry.instrumentation.anthropic",
    }
    assert collector.total("gen_ai.client.operation.duration", {names.PROVIDER: "openai"}) == 0


@pytest.mark.slow
def test_logfire_makes_the_span_and_we_count(serve, collector):
    python = python_with("logfire", "openai", "genai-prices", OFFICIAL[0])
    logfire = """
    import logfire
    logfire.configure(send_to_logfire=False, console=False)
    logfire.instrument_openai()
    """
    tools = ["openai_sync", "openai_async"]
    with serve(INSTRUMENT, logfire, use("openai"), python=python) as host:
        call_each(host, tools)

    assert_each_traced_and_counted_once(collector, tools)
    assert the_span(collector, "openai_sync").scope == "logfire.openai"


@pytest.mark.slow
def test_span_that_a_framework_makes_for_a_call_is_not_doubled(serve, collector):
    framework = """
    import use_openai
    from opentelemetry import trace

    @mcp.tool()
    def openai_agent(provider: str):
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider}
        with trace.get_tracer("framework").start_as_current_span("its own", attributes=attributes):
            return use_openai.openai_sync()

    mcp.tool("openai_for_sampling")(openai_agent)
    """
    with serve(INSTRUMENT, framework) as host:
        host.call("openai_agent", provider="openai")
        host.call("openai_for_sampling", provider="mcp")

    assert the_span(collector, "openai_agent").name == "its own"
    assert figures(collector, "openai_agent") == one_call("openai_agent")
    beside_sampling = sorted(span.name for span in under(collector, "openai_for_sampling"))
    assert beside_sampling == ["chat gpt-4o", "its own"]


@pytest.mark.slow
def test_without_extras_openai_gets_one_hint_and_anthropic_its_own_span(serve, collector):
    with serve(INSTRUMENT, use("openai", "anthropic"), python=python_with(*CLIENTS)) as host:
        call_each(host, ["openai_sync", "openai_async", *ANTHROPIC])

    assert hints(host) == [
        "mcp-otel: openai is imported. To see its calls, tokens and cost, install mcp-otel[openai]."
    ]
    assert under(collector, "openai_sync") == []
    assert_each_traced_and_counted_once(collector, ANTHROPIC)
    assert the_span(collector, "anthropic_sync").name == "anthropic.messages.create"
    assert collector.total("gen_ai.client.operation.duration") == len(ANTHROPIC)


@pytest.mark.parametrize(
    "quiet", [{"MCP_OTEL_LOG_LEVEL": "warning"}, {"OTEL_EXPORTER_OTLP_ENDPOINT": ""}]
)
@pytest.mark.slow
def test_hint_is_left_out_where_it_is_not_wanted(serve, quiet):
    with serve(INSTRUMENT, use("openai"), python=python_with(*CLIENTS), **quiet) as host:
        call_each(host, ["openai_sync"])

    assert hints(host) == []


@pytest.mark.slow
def test_client_that_is_too_old_for_its_instrumentor_is_left_alone_with_a_warning(serve):
    python = python_with("anthropic==0.40.0", OFFICIAL[1])
    patched = """
    import anthropic

    @mcp.tool()
    def kind():
        return type(vars(anthropic.resources.Messages)["create"]).__name__
    """
    with serve(INSTRUMENT, patched, python=python) as host:
        assert host.call("kind").text == "function"

    (warning,) = hints(host)
    assert "anthropic" in warning
    assert "stays off" in warning


@pytest.mark.parametrize(
    ("step", "variables"),
    [
        (INSTRUMENT, {"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "redis, openai"}),
        (f"{INSTRUMENT}; import openai; mcp_otel.instrument(mcp, enabled=False)", {}),
    ],
)
@pytest.mark.slow
def test_tracing_of_a_client_can_be_turned_off(serve, collector, step, variables):
    with serve(step, use("openai"), **variables) as host:
        call_each(host, ["openai_sync", "openai_stream"])

    assert collector.named("chat gpt-4o") == []
    assert collector.total(names.LLM_CALLS.name) == 0


@pytest.mark.slow
def test_instrumentor_starts_where_warnings_are_errors(serve, collector):
    strict = "import warnings; warnings.simplefilter('error')"
    with serve(INSTRUMENT, strict, use("openai")) as host:
        call_each(host, ["openai_sync"])

    assert_each_traced_and_counted_once(collector, ["openai_sync"])
