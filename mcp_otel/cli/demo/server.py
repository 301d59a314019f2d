"""The demo's example server: a small shop. Its one line of telemetry set-up is at the end."""

import asyncio
import logging
import random
import sys
import time
from typing import Annotated

from mcp.server.mcpserver import (
    Context,
    Elicit,
    ElicitationResult,
    ListRoots,
    MCPServer,
    Resolve,
    Sample,
)
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CreateMessageResult, ListRootsResult, SamplingMessage, TextContent
from opentelemetry import trace
from pydantic import BaseModel

import mcp_otel

ORDERS = {7: "2 kettles, shipped", 8: "1 teapot, packed"}

server = MCPServer(sys.argv[1] if sys.argv[1:] else "demo-shop")
log = mcp_otel.get_logger("shop")
tracer = trace.get_tracer("shop")


@server.tool()
async def find_order(order_id: int, ctx: Context) -> str:
    """Say where an order is."""
    await ctx.info(f"looking up order {order_id}")  # This deprecated call works unchanged.
    with tracer.start_as_current_span("SELECT orders"):
        await asyncio.sleep(random.uniform(0.002, 0.03))
        logging.getLogger("database").info("connected with password=%s", "not-a-real-one")
    log.info("order found", order_id=order_id)
    return ORDERS[order_id]


@server.tool()
def refund(order_id: int) -> str:
    """Refund an order. An unknown one makes this crash."""
    if order_id not in ORDERS:
        raise LookupError("no such order")
    return f"refunded {ORDERS[order_id]}"


def _ask_for_summary(review: str, with_context: bool) -> Sample:
    prompt = TextContent(type="text", text=f"Summarize this review. {review}")
    return Sample(
        [SamplingMessage(role="user", content=prompt)],
        max_tokens=50,
        include_context="thisServer" if with_context else None,
    )


@server.tool()
async def summarize(
    review: str,
    answer: Annotated[CreateMessageResult, Resolve(_ask_for_summary)],
    with_context: bool = False,
) -> str:
    """Summarize a review with the client's model."""
    return answer.content.text if isinstance(answer.content, TextContent) else ""


@server.tool()
async def translate(text: str, provider: str, model: str, ctx: Context) -> str:
    """Stand in for a call to an LLM provider. Nothing is sent, and the token counts are made up."""
    await ctx.report_progress(0, 1)
    with mcp_otel.llm_call(provider, model) as call:
        await asyncio.sleep(random.uniform(0.05, 0.4))
        call.record(input_tokens=random.randint(200, 900), output_tokens=random.randint(20, 200))
    return text


@server.tool()
async def check_stock(item: str) -> str:
    """Log an error and report success all the same, as real servers often do."""
    log.error("the warehouse did not answer", item=item)
    return "unknown"


@server.tool()
async def sales_report() -> str:
    """Take a while."""
    log.warning("the report is not cached")
    with tracer.start_as_current_span("SELECT sales"):
        await asyncio.sleep(random.uniform(0.6, 1.4))
    return f"{len(ORDERS)} orders"


@server.tool()
async def print_label(order_id: int) -> str:
    """Wait for a printer without `await`, so that every other request waits too."""
    time.sleep(0.6)
    return f"label {order_id} printed"


def _ask_for_roots() -> ListRoots:
    return ListRoots()


@server.tool()
async def export_folders(listed: Annotated[ListRootsResult, Resolve(_ask_for_roots)]) -> str:
    """Name the client's roots."""
    return ", ".join(str(root.uri) for root in listed.roots)


@server.tool()
def pay(tenant: str, cents: int) -> str:
    """Take a payment. It fails for one tenant, which only the bound field shows."""
    mcp_otel.bind(tenant=tenant)
    if tenant == "globex":
        raise ToolError("the merchant account is suspended")
    return f"paid {cents}"


@server.tool()
def catalogue() -> str:
    """Return far more than a model needs."""
    return "kettle, teapot, " * 10_000


@server.tool()
async def rewrite_catalogue() -> str:
    """Ask the server's own model for more than the budget allows."""
    return (await mcp_otel.generate("Rewrite the catalogue.", max_tokens=16_000)).text


class Confirmation(BaseModel):
    sure: bool


def _ask_to_confirm(order_id: int) -> Elicit[Confirmation]:
    return Elicit(f"Cancel order {order_id}?", Confirmation)


@server.tool()
async def cancel_order(
    order_id: int, answer: Annotated[ElicitationResult[Confirmation], Resolve(_ask_to_confirm)]
) -> str:
    """Cancel an order, if the person agrees."""
    return "cancelled" if answer.action == "accept" else "kept"


@server.tool()
async def track_parcel() -> None:
    """Wait for a carrier that never answers."""
    await asyncio.Event().wait()


@server.tool()
def gift_wrap(order_id: int) -> str:
    """Wrap an order as a gift. No host calls this."""
    return f"wrapped {ORDERS[order_id]}"


@server.resource("shop://opening-hours")
def opening_hours() -> str:
    return "9 to 5"


@server.prompt()
def apology(order_id: str) -> str:
    return f"Apologize for the delay of order {order_id}."


if __name__ == "__main__":
    mcp_otel.instrument(server)
    server.run()
