"""Instruments two servers in a running loop, and serves one: `on_a_loop.py FLAVOUR`.

Like blockbuster, it forbids a loop to scan the disk or wait for a thread, though not to import.
"""

import asyncio
import os
import sys
import threading
import traceback

from flavours import FLAVOURS

import mcp_otel

PACKAGE = os.path.dirname(mcp_otel.__file__) + os.sep  # noqa: PTH120


def forbid(owner, name):
    stock = getattr(owner, name)

    def call(*args, **kwargs):
        code = [frame.f_code for frame, _ in traceback.walk_stack(None)]
        is_import = name == "stat" and any(each.co_name == "_find_and_load" for each in code)
        # fastmcp 4.0 scans the disk itself, in a handler that runs under our middleware.
        files = (each.co_filename for each in code)
        nearest = next((file for file in files if PACKAGE in file or "fastmcp" in file), "")
        is_ours = nearest.startswith(PACKAGE)
        if asyncio._get_running_loop() and is_ours and not is_import:
            print(f"blocked on {name} in", [each.co_name for each in code], file=sys.__stderr__)
            raise RuntimeError(f"blocked on {name}")
        return stock(*args, **kwargs)

    setattr(owner, name, call)


async def greet(ctx, text, n):
    await ctx.at("info", "greeting")
    return "hello"


async def instrument_both():
    mcp_otel.instrument(first.server)
    mcp_otel.instrument(second.server)


first, second = (FLAVOURS[sys.argv[1]](name) for name in ("first", "second"))
second.add(greet)
for name in ("stat", "listdir", "scandir"):
    forbid(os, name)
forbid(threading.Thread, "join")
asyncio.run(instrument_both())
second.stdio()
