"""A server whose tools block its loop or hang: `stalling.py FLAVOUR`. A second counts as hung."""

import asyncio
import ctypes
import gc
import os
import signal
import sys
import threading
import time

from flavours import FLAVOURS

import mcp_otel
from mcp_otel.telemetry import in_flight

in_flight.OVERDUE_AFTER_S = 1.0
BLOCK_S = 0.5
released = threading.Event()


async def waits(ctx, text, n):
    held = text
    await asyncio.Event().wait()
    return held


async def sleeps(ctx, text, n):
    time.sleep(BLOCK_S)
    return "slept"


async def _child(event=None):
    await event.wait() if event else time.sleep(BLOCK_S)


async def child_sleeps(ctx, text, n):
    await asyncio.create_task(_child())
    return "slept"


async def child_waits(ctx, text, n):
    await asyncio.gather(_child(asyncio.Event()))


def _hold_gil():
    began_s = time.thread_time()
    sum(range(200_000))
    steps = int(200_000 * BLOCK_S / (time.thread_time() - began_s))
    return sum(range(steps))


async def holds_gil(ctx, text, n):
    return str(_hold_gil())


async def sleeps_with_gil(ctx, text, n):
    ctypes.PyDLL(None).usleep(900_000)
    return "slept"


def sync_sleeps(ctx, text, n):
    time.sleep(BLOCK_S)
    return threading.current_thread().name


def _wait_for_release():
    released.wait()


async def thread_waits(ctx, text, n):
    await asyncio.to_thread(_wait_for_release)


def sync_waits(ctx, text, n):
    released.wait()
    return "released"


async def release(ctx, text, n):
    released.set()
    return "released"


async def progresses(ctx, text, n):
    for step in range(25):
        if hasattr(ctx.ctx, "report_progress"):
            await ctx.ctx.report_progress(step)
        else:
            await ctx.session.send_progress_notification("token", step)
        await asyncio.sleep(0.1)
    return "done"


async def pauses(ctx, text, n):
    os.kill(os.getpid(), signal.SIGSTOP)
    return "resumed"


async def deadlocks(ctx, text, n):
    lock = threading.Lock()
    with lock:
        lock.acquire()


built = FLAVOURS[sys.argv[1]]("stalling")
if sys.argv[2:] != ["stock"]:
    mcp_otel.instrument(built.server)
for tool in (
    *(waits, sleeps, child_sleeps, child_waits, holds_gil, sleeps_with_gil, sync_sleeps),
    *(thread_waits, sync_waits, release, progresses, pauses, deadlocks),
):
    built.add(tool)
gc.freeze()
built.stdio()
