"""The demo's agent, which records client spans, guards sampling, loops and makes a hung call.

The agent runs in its own process, because `mcp_otel.setup` takes over a process's logging.
"""

import asyncio
import random
import sys
import threading
from contextlib import suppress

from mcp import Client, MCPError
from mcp.types import ElicitRequestParams, ElicitResult

import mcp_otel
from mcp_otel.cli.demo.background import end_of_input
from mcp_otel.cli.demo.client import connect, fake_model
from mcp_otel.cli.demo.workload import PROMPT_INJECTION_REVIEW, send_requests, tool
from mcp_otel.host import guard_sampling

_LOOP_CALLS = 25
_HUNG_CALL_TIMEOUT_S = 600  # The hung call must last long enough to fire its alert.


async def _repeat_one_call(client: Client) -> None:
    for _ in range(_LOOP_CALLS):
        await client.call_tool("find_order", {"order_id": 8})


async def _keep_a_call_hanging(client: Client) -> None:
    while True:
        with suppress(MCPError):
            await client.call_tool("track_parcel", read_timeout_seconds=_HUNG_CALL_TIMEOUT_S)
        await asyncio.sleep(1)


async def _answer_elicitation(_: object, request: ElicitRequestParams) -> ElicitResult:
    await asyncio.sleep(random.uniform(0.1, 0.6))
    if "7" in request.message:
        return ElicitResult(action="decline")
    return ElicitResult(action="accept", content={"sure": True})


async def _main(stopped: threading.Event) -> None:
    guard = guard_sampling(
        fake_model, server="demo-shop", review_prompt=lambda review: not review.flags
    )
    requests = [
        *(tool("cancel_order", order_id=order_id) for order_id in (7, 8)),
        *(tool("summarize", review=review) for review in ("It works.", PROMPT_INJECTION_REVIEW)),
        *(tool("refund", order_id=order_id) for order_id in (8, 9)),
        tool("catalogue"),
        tool("pay", tenant="initech"),
    ]
    callbacks = {"sampling_callback": guard, "elicitation_callback": _answer_elicitation}
    server = {"OTEL_SERVICE_NAME": "demo-shop"}
    async with connect("demo-agent", "demo-shop", server, sys.stderr, **callbacks) as client:
        hanging = asyncio.create_task(_keep_a_call_hanging(client))
        # This client uses an older revision, because only those have sessions to measure.
        async with connect("demo-agent", "demo-shop", server, sys.stderr, mode="legacy") as older:
            await _repeat_one_call(older)
        await send_requests(client, requests, stopped.is_set)
        hanging.cancel()
        await asyncio.wait([hanging])


if __name__ == "__main__":
    mcp_otel.setup()
    with suppress(KeyboardInterrupt):
        asyncio.run(_main(end_of_input()))
