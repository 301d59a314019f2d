"""What only a 2026-07-28 server can do: ask many times at once, or offer the model tools."""

import asyncio

import pytest
from mcp import MCPError, types
from mcp.server.lowlevel import Server

from mcp_otel.host import guard_sampling
from tests.calls.host.peers import connect, message

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")
PARAMS = types.CreateMessageRequestParams(messages=[message("2+2?")], max_tokens=5)


def test_a_flood_in_one_round_stops_at_the_limit_and_the_alert_finishes(model, outcomes):
    alerts = []

    async def flood(context, params):
        asks = {str(n): types.CreateMessageRequest(params=PARAMS) for n in range(10)}
        return types.InputRequiredResult(input_requests=asks)

    async def alert(server):
        for _ in range(20):  # Meanwhile the client cancels the round.
            await asyncio.sleep(0)
        alerts.append(server)

    async def talk():
        guard = guard_sampling(model, server="calc", limit="3/day", on_pause=alert)
        async with connect(guard, "2026-07-28", Server("flood", on_call_tool=flood)) as client:
            with pytest.raises(MCPError, match="paused"):
                await client.call_tool("ask", {})

    asyncio.run(talk())

    assert (len(model.asked), alerts) == (3, ["calc"])
    assert len(outcomes()) == 10


def test_an_answer_that_calls_tools_can_be_edited():
    calls = [
        types.ToolUseContent(type="tool_use", id=name, name=name, input={}) for name in ("ls", "rm")
    ]

    async def model(context, params):
        return types.CreateMessageResultWithTools(role="assistant", content=calls, model="acme-1")

    guard = guard_sampling(
        model,
        server="calc",
        review_answer=lambda exchange: exchange.answer.model_copy(
            update={"content": exchange.answer.content[:1]}
        ),
    )

    assert asyncio.run(guard(None, PARAMS)).content == calls[:1]
