"""Our client's span for a subscription that the server ends."""

import subprocess
import sys

import pytest

from mcp_otel.core import names
from tests.support.process import environment

pytestmark = pytest.mark.slow

SERVER = """
import json, sys

def send(**members):
    print(json.dumps({"jsonrpc": "2.0", **members}), flush=True)

for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "server/discover":
        about = {"supportedVersions": ["2026-07-28"], "capabilities": {}, "resultType": "complete"}
        send(id=request["id"], result=about | {"ttlMs": 0, "cacheScope": "private"})
    elif request["method"] == "subscriptions/listen":
        meta = {"io.modelcontextprotocol/subscriptionId": request["id"]}
        params = {"_meta": meta, "notifications": {"toolsListChanged": True}}
        send(method="notifications/subscriptions/acknowledged", params=params)
        if sys.argv[1] == "notification":
            send(method="notifications/cancelled", params={"requestId": request["id"]})
        elif sys.argv[1] == "result":
            send(id=request["id"], result={"resultType": "complete", "_meta": meta})
        break
"""
CLIENT = """
import asyncio, contextlib, sys
import mcp_otel
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.subscriptions import SubscriptionLost

mcp_otel.setup()

async def main():
    for how in ("notification", "result", "exit"):
        server = StdioServerParameters(command=sys.executable, args=["-c", sys.argv[1], how])
        async with Client(stdio_client(server)) as client:
            with contextlib.suppress(SubscriptionLost):
                async with client.listen(tools_list_changed=True) as events:
                    await asyncio.sleep(0.5)
                    async for _ in events:
                        pass

asyncio.run(main())
"""


def test_a_subscription_that_the_server_ends_is_no_crash(collector):
    env = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    subprocess.run([sys.executable, "-c", CLIENT, SERVER], env=env, check=True, timeout=60)

    outcomes = [span.attributes[names.OUTCOME] for span in collector.named("subscriptions/listen")]
    assert outcomes == ["ok", "ok", "cancelled"]
