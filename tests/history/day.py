"""A made-up day of three servers. `python -m tests.history.day FOLDER` writes it."""

import math
import random
import sys
from pathlib import Path

from mcp_otel.core import names
from tests.history.made import Made

TRACEBACK = """Traceback (most recent call last):
  File "/srv/shop/server.py", line 41, in refund
    receipt = payments.refund(order)
  File "/srv/shop/payments.py", line 88, in refund
    return gateway.post("/refunds", order.id, timeout=5)"""
# Each tool's calls an hour, its usual milliseconds and its usual bytes.
TOOLS = {
    "shop": {"find_order": (30, 14, 420), "refund": (6, 180, 90), "sales_report": (2, 900, 48_000)},
    "docs": {"search": (22, 60, 5_200), "summarize": (4, 1_400, 700)},
    "files": {"read_file": (16, 2, 9_000)},
}


def write_day(folder):
    chance = random.Random(4)
    for server, tools in TOOLS.items():
        with Made(folder, server) as made:
            for tool in (*tools, *(("cancel_order", "gift_wrap") if server == "shop" else ())):
                made.measure(names.LISTED_TOOLS, {names.TOOL: tool}, 1, ago=23 * 3600)
            made.call(None, method="tools/list", size=1_100 * len(tools), ago=23 * 3600)
            for hour in range(23, 0, -1):
                busy = 0.15 + math.exp(-(((hour - 9) / 5) ** 2)) * 1.6
                calls = [
                    (3600 * (hour - chance.random()), tool, ms, size)
                    for tool, (rate, ms, size) in tools.items()
                    for _ in range(round(rate * busy))
                ]
                for ago, tool, ms, size in sorted(calls, reverse=True):
                    ms, size = (usual * chance.lognormvariate(0, 0.6) for usual in (ms, size))
                    _call(made, tool, chance, hour, ago=ago, ms=ms, size=int(size))
            if server == "docs":
                _loop(made)


def _call(made, tool, chance, hour, **usual):
    order, roll = chance.randrange(1000, 9999), chance.random()
    if tool == "refund" and hour in (6, 7, 8) and roll < 0.9:
        made.call(
            tool,
            "crashed",
            f"TimeoutError: the payment gateway did not answer for order {order}",
            traceback=TRACEBACK,
            logs=[f"refunding order {order}", ("warning", "the gateway is slow, trying again")],
            inner=[("SELECT orders", 0.005, 0.02), ("POST /refunds", 0.35, 0.99)],
            **usual | {"ms": chance.uniform(5_010, 5_200)},
        )
    elif tool == "find_order" and roll < 0.04:
        made.call(tool, "failed", f"there is no order {order}", **usual)
    elif tool == "search" and roll < 0.03:
        made.call(tool, "rejected", "query: Field required", **usual | {"ms": 0.8})
    else:
        made.call(tool, logs=[f"{tool} began"], **usual)
    if tool == "summarize":
        model = {names.TOOL: tool, names.LLM_SOURCE: "provider", names.PROVIDER: "openai"}
        model |= {names.LLM_MODEL: "gpt-4o", names.LLM_OUTCOME: "answered"}
        made.measure(names.LLM_CALLS, model, 1, ago=usual["ago"])
        made.measure(names.LLM_COST, model, 0.012, ago=usual["ago"])
        for kind, tokens in (("input", 4_000), ("output", 200)):
            made.measure(
                names.LLM_TOKENS, model | {names.TOKEN_TYPE: kind}, tokens, ago=usual["ago"]
            )


def _loop(made):
    for repeat in range(2, 15):
        made.call("search", ago=100 - repeat, ms=55, size=5_000, fields={names.REPEATS: repeat})
    made.measure(names.REPEATED_CALLS, {names.TOOL: "search"}, 13)
    made.measure(names.DEPRECATED_USES, {names.FEATURE: "logging", names.CLIENT: "desktop"}, 212)


if __name__ == "__main__":
    write_day(Path(sys.argv[1]))
