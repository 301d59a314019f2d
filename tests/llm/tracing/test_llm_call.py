import json
import signal
import subprocess
import sys

import pytest

from mcp_otel.core import names
from mcp_otel.llm.money import cost
from tests.llm.tracing.api import KEY
from tests.llm.tracing.harness import OWN_PROVIDERS
from tests.support.environments import python_with
from tests.support.manual import code_block
from tests.support.process import environment

ASK = """
@mcp.tool()
async def ask(provider: str, model: str, usage: dict) -> str:
    with mcp_otel.llm_call(provider, model) as call:
        call.record(**usage)
    return "done"
"""


@pytest.mark.slow
def test_call_is_one_span_under_its_tool_and_is_priced_even_at_a_quick_exit(server, collector):
    with server(ASK) as host:
        usage = {"input_tokens": 1000, "output_tokens": 100}
        host.call("ask", provider="openai", model="gpt-4o", usage=usage)

    span = collector.span("chat gpt-4o")
    assert (span.kind, span.parent_id) == ("CLIENT", collector.span("tools/call ask").span_id)
    assert span.attributes[names.COST] == pytest.approx(0.0035)
    labels = {names.SERVER: "demo", names.TOOL: "ask", names.LLM_MODEL: "gpt-4o"}
    assert collector.total(names.LLM_COST.name, labels) == pytest.approx(0.0035)
    tokens = collector.totals_by(names.LLM_TOKENS.name, names.TOKEN_TYPE)
    assert tokens == {"input": 1000, "output": 100}


@pytest.mark.slow
def test_price_depends_on_provider_model_and_cache_and_is_never_guessed(server, collector):
    plain = {"input_tokens": 1000, "output_tokens": 100}
    cached = plain | {"cache_read_tokens": 400, "cache_write_tokens": 300}
    calls = [
        ("anthropic", "claude-haiku-4-5", cached, (300 + 400 * 0.1 + 300 * 1.25 + 500) / 1e6),
        ("openai", "alias", plain | {"model": "gpt-4o-mini"}, (150 + 60) / 1e6),
        ("gcp.gen_ai", "models/gemini-2.5-flash", plain, (300 + 250) / 1e6),
        ("x_ai", "grok-3", plain, (3000 + 1500) / 1e6),
        ("azure.ai.openai", "gpt-4.1", plain, (2000 + 800) / 1e6),
        ("openai", "gpt-4", {"input_tokens": 0, "output_tokens": 0}, 0),
        ("acme", "gpt-4o", plain, None),
        ("openai", "no-such-model", plain, None),
        ("openai", "o1", {"input_tokens": 1000}, None),
        ("openai", "o3", {}, None),
        ("openai", "o3-mini", plain | {"cache_read_tokens": 1001}, None),
    ]
    with server(ASK) as host:
        for provider, model, usage, _ in calls:
            assert host.call("ask", provider=provider, model=model, usage=usage).text == "done"

    costs = [collector.span(f"chat {call[1]}").attributes.get(names.COST) for call in calls]
    assert costs == pytest.approx([call[3] for call in calls])
    unpriced = collector.totals_by(names.LLM_UNPRICED_CALLS.name, names.LLM_MODEL)
    assert unpriced == {model: 1 for _, model, _, dollars in calls if dollars is None}
    assert collector.total(names.LLM_COST.name, {names.LLM_MODEL: "gpt-4o-mini"}) > 0
    assert collector.total("gen_ai.client.operation.duration") == len(calls)
    usage = next(point for point in collector.points if point.name == "gen_ai.client.token.usage")
    assert (usage.unit, usage.bounds) == ("{token}", [4**step for step in range(14)])


def test_address_says_who_bills_a_call_made_with_another_providers_client():
    cost.prepare()
    cost.wait(60)
    call = {names.PROVIDER: "openai", names.REQUEST_MODEL: "llama-3.3-70b-versatile"}
    call |= {names.INPUT_TOKENS: 10**6, names.OUTPUT_TOKENS: 0}

    assert cost.price(call | {"server.address": "api.groq.com"}) == pytest.approx(0.59)
    assert cost.price(call | {"server.address": "127.0.0.1"}) is None


def test_audio_tokens_have_their_own_price():
    cost.prepare()
    cost.wait(60)
    call = {names.PROVIDER: "gcp.gemini", names.REQUEST_MODEL: "gemini-2.0-flash"}
    call |= {names.INPUT_TOKENS: 2 * 10**6, "gen_ai.usage.audio.input_tokens": 10**6}

    assert cost.price(call) == pytest.approx(0.1 + 0.7)


SLOW_PRICES = """
import threading
prices_may_load = threading.Event()

def hold_back(event, details):
    if event == "import" and details[0] == "genai_prices.data":
        prices_may_load.wait()

sys.addaudithook(hold_back)
"""
PRICED = {"provider": "openai", "model": "gpt-4o"}
PRICED["usage"] = {"input_tokens": 1000, "output_tokens": 100}


@pytest.mark.parametrize("providers", ["", OWN_PROVIDERS], ids=["ours", "the application's"])
@pytest.mark.slow
def test_server_answers_while_prices_load_and_exit_waits_for_them(server, collector, providers):
    end = "mcp.run(); prices_may_load.set()"
    with server(ASK, before=SLOW_PRICES + providers, end=end) as host:
        assert [host.call("ask", **PRICED).text for _ in range(2)] == ["done", "done"]

    assert len(collector.named("chat gpt-4o")) == 2
    assert collector.total(names.LLM_COST.name) == pytest.approx(2 * 0.0035)


@pytest.mark.slow
def test_call_is_unpriced_but_not_lost_if_a_signal_comes_before_the_prices(server, collector):
    with server(ASK, before=SLOW_PRICES, OTEL_METRIC_EXPORT_INTERVAL="50") as host:
        host.call("ask", **PRICED)
        collector.wait_for(lambda: collector.named("tools/call ask") and collector.points)
        host.stop(signal.SIGTERM)

    assert names.COST not in collector.span("chat gpt-4o").attributes
    assert collector.total(names.LLM_UNPRICED_CALLS.name) == 1


@pytest.mark.slow
def test_pricing_opens_no_connection(server, collector):
    watch = """
    reached = set()
    def note(event, details):
        if event == "socket.getaddrinfo":
            reached.add(details[0])
        elif event == "socket.connect":
            reached.add(details[1][0])
    sys.addaudithook(note)
    """
    tools = ASK + "@mcp.tool()\ndef hosts(): return ' '.join(reached)"
    with server(tools, before=watch) as host:
        host.call("ask", **PRICED)
        collector.wait_for(lambda: collector.named("chat gpt-4o"))
        assert host.call("hosts").text == "127.0.0.1"

    assert names.COST in collector.span("chat gpt-4o").attributes


@pytest.mark.slow
def test_without_the_prices_a_call_is_unpriced(launch, collector, tmp_path):
    script = tmp_path / "server.py"
    start = "import mcp_otel\nfrom mcp.server.mcpserver import MCPServer\n"
    script.write_text(f"{start}mcp = mcp_otel.instrument(MCPServer('demo'))\n{ASK}\nmcp.run()")
    with launch([python_with("mcp>=2.4"), script]) as host:
        host.call("ask", **PRICED)

    assert collector.total(names.LLM_TOKENS.name) == 1100
    assert collector.total(names.LLM_UNPRICED_CALLS.name) == 1
    assert "mcp-otel:" not in host.stderr


@pytest.mark.slow
def test_exception_passes_through_and_is_redacted_like_the_content(server, collector):
    tools = f"""
    @mcp.tool()
    def fail() -> bool:
        raised = ConnectionError("{KEY} was refused")
        try:
            with mcp_otel.llm_call("acme", "model-1") as call:
                call.record(prompt="use {KEY}", answer=[{{"api_key": "plain"}}])
                raise raised
        except ConnectionError as error:
            return error is raised

    @mcp.tool()
    async def give_up() -> None:
        async def wait():
            with mcp_otel.llm_call("acme", "model-2"):
                await asyncio.Event().wait()
        task = asyncio.create_task(wait())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
    """
    with server(tools, before=OWN_PROVIDERS, keywords="capture_content=True") as host:
        assert host.call("fail").text == "true"
        host.call("give_up")

    span = collector.span("chat model-1")
    assert span.parent_id == collector.span("tools/call fail").span_id
    assert span.status == "ERROR"
    assert span.description.endswith("[REDACTED] was refused")
    assert span.attributes[names.ERROR_TYPE] == "ConnectionError"
    assert [name for name, _ in span.events] == ["exception"]
    assert json.loads(span.attributes[names.INPUT_MESSAGES]) == [
        {"role": "user", "parts": [{"type": "text", "content": "use [REDACTED]"}]}
    ]
    assert json.loads(span.attributes[names.OUTPUT_MESSAGES]) == [{"api_key": "[REDACTED]"}]
    assert KEY.encode() not in collector.raw
    assert collector.span("chat model-2").attributes[names.ERROR_TYPE] == "cancelled"
    assert collector.totals_by(names.LLM_CALLS.name, names.LLM_OUTCOME) == {"error": 2}
    assert collector.total(names.LLM_UNPRICED_CALLS.name) == 1  # The cancelled one may be billed.


@pytest.mark.slow
def test_bad_values_are_ignored_with_a_warning_and_labels_stay_bounded(server, collector):
    tools = """
    class Hostile:
        def __getattr__(self, _): raise RuntimeError
        def __index__(self): raise RuntimeError
        def __str__(self): raise RuntimeError

    @mcp.tool()
    def careless() -> str:
        for bad in (-1, True, "12", 1.5, float("nan"), float("inf"), 10**30, [1], Hostile()):
            with mcp_otel.llm_call(bad, bad) as call:
                call.record(input_tokens=bad, output_tokens=7.0, model=bad, prompt=bad)
                call.record(output_tokens=None, answer="private")
        call.record(input_tokens=5)
        for number in range(70):
            with mcp_otel.llm_call(f"provider-{number}", f"model-{number}"):
                pass
        return "done"
    """
    with server(tools) as host:
        assert host.call("careless").text == "done"

    assert collector.totals_by(names.LLM_TOKENS.name, names.TOKEN_TYPE) == {"output": 9 * 7}
    assert collector.total(names.LLM_UNPRICED_CALLS.name) == 9 + 70
    assert host.stderr.count("given a value of type float") == 1
    assert host.stderr.count("outside its llm_call block") == 1
    for metric in (names.LLM_CALLS.name, "gen_ai.client.operation.duration"):
        assert len(collector.totals_by(metric, names.PROVIDER)) == 21
    assert len(collector.totals_by(names.LLM_CALLS.name, names.LLM_MODEL)) == 51
    assert b"private" not in collector.raw


@pytest.mark.slow
def test_concurrent_calls_and_generators_keep_their_own_parents(server, collector):
    tools = """
    async def chunks(model):
        with mcp_otel.llm_call("acme", model):
            await asyncio.sleep(0)
            yield "one"
            yield "two"

    @mcp.tool()
    async def several() -> None:
        async def drain(model):
            return [chunk async for chunk in chunks(model)]
        await asyncio.gather(drain("a"), drain("b"))
        left = chunks("c")
        await asyncio.create_task(anext(left))
        await left.aclose()
    """
    with server(tools) as host:
        host.call("several")

    tool = collector.span("tools/call several").span_id
    spans = [collector.span(f"chat {model}") for model in "abc"]
    assert [(span.parent_id, span.status) for span in spans] == [(tool, "UNSET")] * 3
    assert "detach" not in host.stderr


@pytest.mark.slow
def test_forked_child_prices_its_own_calls_and_not_its_parents(server, collector):
    tools = """
    def call(model):
        with mcp_otel.llm_call("openai", model) as call:
            call.record(input_tokens=1000, output_tokens=100)

    @mcp.tool()
    def fork() -> None:
        call("gpt-4o")
        if not (child := os.fork()):
            call("gpt-4o-mini")
            os._exit(0)
        os.waitpid(child, 0)
    """
    with server(tools) as host:
        host.call("fork")

    costs = collector.totals_by(names.LLM_COST.name, names.LLM_MODEL)
    assert costs == pytest.approx({"gpt-4o": 0.0035, "gpt-4o-mini": 0.00021})


SCRIPT = """
import sys, mcp_otel
with mcp_otel.llm_call("openai", "gpt-4o") as call:
    call.record(input_tokens=1000, output_tokens=100)
"""


def run(code, **variables):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment(**variables), capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_with_nobody_listening_it_is_silent_and_loads_no_prices():
    then = "import threading; print(threading.active_count(), 'genai_prices' in sys.modules)"
    assert run(SCRIPT + then) == (0, "1 False\n", "")


@pytest.mark.slow
def test_with_no_server_it_uses_the_applications_providers(collector):
    assert run(OWN_PROVIDERS + SCRIPT, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint) == (
        0,
        "",
        "",
    )

    assert collector.span("chat gpt-4o").parent_id == ""
    (point,) = (measured for measured in collector.points if measured.name == names.LLM_COST.name)
    assert point.value == pytest.approx(0.0035)
    assert point.attributes.keys() == {names.LLM_SOURCE, names.PROVIDER, names.LLM_MODEL}


def test_disabled_it_does_nothing(collector):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint, "MCP_OTEL_ENABLED": "false"}
    assert run(OWN_PROVIDERS + SCRIPT, **variables) == (0, "", "")

    assert (collector.spans, collector.points) == ([], [])


@pytest.mark.slow
def test_example_in_the_manual_is_priced(collector):
    example = code_block("models.md", "Trace a provider's client")
    assert run(OWN_PROVIDERS + example, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)[0] == 0

    assert collector.total(names.LLM_COST.name) > 0
