"""What `generate` leaves behind in a real server, with the clients' instrumentors and without."""

import json

import pytest

from mcp_otel.core import names
from tests.llm.models.api import CLAUDE, GEMINI, GPT, KEY
from tests.llm.tracing.harness import PRICES, figures, one_call, the_span, under

MODELS = f"openai={GPT}, anthropic={CLAUDE}, google={GEMINI}, both={GPT}|{CLAUDE}"
TOOLS = """
from mcp_otel.llm.models.generate import generate

PROMPT = "Ask Ada, password=hunter2"

def add(name, profile, **options):
    async def tool() -> str:
        answer = await generate(PROMPT, profile=profile, **options)
        return answer.model
    mcp.tool(name=name)(tool)

for profile in ("openai", "anthropic", "google", "both", "unknown"):
    add(profile, profile, system="Be brief.")
add("dear", "openai", max_tokens=1_000_000)

@mcp.tool()
def loaded() -> str:
    return str("pydantic_ai" in sys.modules)
"""
NO_INSTRUMENTORS = """
for name in ("genai.openai", "genai.anthropic", "google_genai"):
    sys.modules[f"opentelemetry.instrumentation.{name}"] = None
"""
PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "google": "gcp.gemini"}

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def audited(host, tool):
    return [
        record
        for record in host.records
        if record["logger"] == names.AUDIT_LOGGER and record[names.TOOL] == tool
    ]


@pytest.mark.parametrize(
    "more",
    [{}, {"before": NO_INSTRUMENTORS, "MCP_OTEL_CAPTURE_CONTENT": "true"}],
    ids=["with", "without"],
)
def test_each_attempt_is_one_span_and_each_call_one_record(server, env, api, collector, more):
    with server(TOOLS, **env, **more, MCP_OTEL_MODELS=MODELS, MCP_OTEL_LLM_BUDGET="1/day") as host:
        assert host.call("loaded").text == "False"
        for tool in PROVIDERS:
            assert not host.call(tool).result.get("isError"), host.stderr
        api.script = [429]
        assert host.call("both").text == "claude-haiku-4-5"
        assert all(host.call(tool).result["isError"] for tool in ("unknown", "dear"))

    for tool, provider in PROVIDERS.items():
        span, (record,) = the_span(collector, tool), audited(host, tool)
        assert span.name.startswith("chat ") and span.attributes[names.PROVIDER] == provider
        assert span.attributes[names.LLM_PROFILE] == record[names.LLM_PROFILE] == tool
        assert span.attributes[names.INPUT_TOKENS] == record[names.INPUT_TOKENS] == 1000
        assert (record[names.LLM_OUTCOME], record[names.PROMPT_SIZE]) == ("answered", 34)
        assert ("Ask Ada" in span.attributes.get(names.INPUT_MESSAGES, "")) == bool(more)
    assert [figures(collector, tool) for tool in ("openai", "google")] == [
        one_call(tool) for tool in ("openai", "google")
    ]
    assert figures(collector, "anthropic")[:3] == (1, 1000, 100)

    failed, answered = sorted(under(collector, "both"), key=lambda span: span.start_ns)
    assert (failed.name, failed.attributes[names.ERROR_TYPE]) == ("chat gpt-4o", "429")
    assert (answered.name, answered.status) == ("chat claude-haiku-4-5", "UNSET")
    assert figures(collector, "both")[:3] == (2, 1000, 100)
    assert figures(collector, "both")[3] == pytest.approx(answered.attributes[names.COST])
    assert answered.attributes[names.COST] >= PRICES["anthropic"]
    assert [record[names.LLM_MODEL] for record in audited(host, "both")] == ["claude-haiku-4-5"]

    for tool, outcome in (("unknown", "denied"), ("dear", "over_budget")):
        assert the_span(collector, tool).attributes[names.LLM_OUTCOME] == outcome
        assert [record[names.LLM_OUTCOME] for record in audited(host, tool)] == [outcome]
        assert collector.total(names.LLM_CALLS.name, {names.LLM_OUTCOME: outcome}) == 1
    everything = collector.raw.decode(errors="replace") + json.dumps(host.records)
    assert KEY not in everything and "hunter2" not in everything
    assert ("Ask Ada" in everything) == bool(more)
