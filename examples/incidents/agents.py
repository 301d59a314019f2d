"""Two tenants' agents use `shop.py`. `python agents.py PORT`"""

import sys
from contextlib import asynccontextmanager

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def agent_of(tenant):
    url = f"http://127.0.0.1:{sys.argv[1]}/mcp"
    headers = {"Authorization": f"Bearer token-of-{tenant}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def main():
    async with agent_of("acme") as acme, agent_of("globex") as globex:
        for order in range(4):
            await acme.call_tool("invoice", {"order": order})
            await globex.call_tool("invoice", {"order": order})
        await globex.call_tool("search", {"words": "tea"})
        for _ in range(6):
            await acme.call_tool("search", {"words": ""})
        await globex.call_tool("stock", {"item": "tea"})


anyio.run(main)
