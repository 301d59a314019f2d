import pytest

from mcp_otel import names

ASK = """
@mcp.tool()
async def ask(provider: str, model: str, usage: dict) -> str:
    with mcp_otel.llm_call(provider, model) as call:
        call.record(**usage)
    return "done"
"""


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
