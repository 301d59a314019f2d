"""The tools of the conformance server, written once. `ctx` hides how each SDK spells things."""

import asyncio
import ctypes
import logging
import subprocess
import sys
import threading
import time

import pydantic
import structlog
from flavours import rpc_error
from mcp import types

import mcp_otel

log = mcp_otel.get_logger("app")
ops = mcp_otel.get_logger("ops", client=False)
released = threading.Event()
background = set()


async def chatty(ctx, text, n):
    for level in ("debug", "info", "warning", "error")[: n or 3]:
        await ctx.at(level, f"{level} {text}".strip())
        await asyncio.sleep(0)
    return "done"


async def every_way(ctx, text, n):
    await ctx.log("notice", "from ctx", "db")
    log.info("from get_logger")
    log.info("with fields", rows=3)
    ops.info("from ops")
    logging.getLogger("lib").info("from %s", "stdlib")
    structlog.get_logger().info("from structlog")
    await ctx.session.send_log_message("info", {"direct": 1})
    return "done"


async def private(ctx, text, n):
    structlog.contextvars.bind_contextvars(user="ambient-user")
    try:
        raise ValueError("attached-detail")
    except ValueError:
        log.exception("it failed")
    await ctx.at("info", "using password=hunter2")
    return "done"


def in_thread(ctx, text, n):
    for index in range(n):
        log.info(f"{text} {index}")
    return "done"


async def until_released(ctx, text, n):
    """Logs from a thread, and goes on only once the client has seen that."""

    def work():
        log.info(f"waiting {text}".strip())
        while not released.is_set():
            time.sleep(0.01)

    await asyncio.to_thread(work)
    await ctx.at("info", f"released {text}".strip())
    return "done"


async def release(ctx, text, n):
    released.set()
    return "done"


async def hang(ctx, text, n):
    await ctx.at("info", "hanging")
    await asyncio.Event().wait()


async def outlast_a_stop(ctx, text, n):
    log.info(f"began {text}")
    try:
        await asyncio.sleep(0.7)
    finally:
        log.info("ended")
    return "done"


async def late(ctx, text, n):
    async def afterwards():
        while not released.is_set():
            await asyncio.sleep(0.01)
        await ctx.at("info", "late ctx")
        log.info("late logger")

    background.add(asyncio.create_task(afterwards()))
    return "done"


async def flood(ctx, text, n):
    for index in range(n):
        log.info(f"line {index}")
    return "done"


async def crash(ctx, text, n):
    return str(1 / n)


async def handled(ctx, text, n):
    await ctx.at("error", "the upstream is down")
    return "sorry"


async def noisy(ctx, text, n):
    print("flushed print", flush=True)
    print("buffered print")
    subprocess.run([sys.executable, "-c", "print('child process')"], stdin=subprocess.DEVNULL)
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).puts(b"C library")
    structlog.get_logger().info("unconfigured structlog")
    logging.getLogger("to_stdout").warning("stdout handler")
    return "done"


async def shout(ctx, text, n):
    for _ in range(n):
        print("x" * 1000)
        print("x" * 1000, file=sys.stderr)
        await ctx.at("info", "x" * 1000)
    return "done"


async def sample(ctx, text, n):
    message = {"role": "user", "content": {"type": "text", "text": text or "What is 2+2?"}}
    preferences = {
        "hints": [{"name": "acme-large"}],
        "costPriority": 0.1,
        "speedPriority": 0.2,
        "intelligencePriority": 0.9,
    }
    try:
        result = await ctx.session.create_message(
            [types.SamplingMessage.model_validate(message)],
            max_tokens=50,
            temperature=0.5,
            stop_sequences=["END"],
            include_context="thisServer" if n else None,
            model_preferences=types.ModelPreferences.model_validate(preferences),
        )
    except Exception as error:
        return f"no answer: {error}"
    return result.content.text


async def ask_around(ctx, text, n):
    await ctx.session.list_roots()
    await ctx.session.send_ping()
    return "done"


async def with_extra(ctx, text, n):
    await ctx.ctx.info("with extra", extra={"name": "ann", "token": "t"})
    return "done"


async def sample_by_context(ctx, text, n):
    return (await ctx.ctx.sample("What is 2+2?")).text


async def in_rounds(ctx, text, n):
    answers, state = ctx.answers
    if answers:
        return f"{state}: {answers['sum'].content.text}"
    message = {"role": "user", "content": {"type": "text", "text": "What is 2+2?"}}
    asked = {"method": "sampling/createMessage", "params": {"messages": [message], "maxTokens": 9}}
    return types.InputRequiredResult(input_requests={"sum": asked}, request_state="mine")


async def on_purpose(ctx, text, n):
    raise ctx.tool_error("the ledger is closed")


async def in_a_group(ctx, text, n):
    """Fails on purpose, with a class of its own, or else crashes in `n` ways at once."""

    class UnexpectedReply(type(ctx.tool_error(""))):
        pass

    error = ctx.tool_error("the ledger is closed")
    error.__class__ = UnexpectedReply
    raise ExceptionGroup("in a task group", [KeyError("first"), OSError("second")][:n] or [error])


async def unserializable(ctx, text, n):
    loop = {}
    loop["again"] = loop
    return loop


async def awaits_a_cancelled_task(ctx, text, n):
    task = asyncio.create_task(asyncio.sleep(60))
    task.cancel()
    await task


async def login_first(ctx, text, n):
    asked = {"mode": "url", "message": "Log in", "url": "https://a.example", "elicitationId": "1"}
    raise rpc_error(-32042, "Log in first", {"elicitations": [asked]})


async def error_result(ctx, text, n):
    return ctx.error_result("quota used up, token=hunter2")


async def big(ctx, text, n):
    return "x" * n


def for_tenant(ctx, text, n):
    """A sync tool, which most SDKs run in a thread."""
    mcp_otel.bind(tenant=text, password="hunter2", level="gold")
    structlog.contextvars.bind_contextvars(plan=f"{text}'s plan")
    with structlog.contextvars.bound_contextvars(step="divide"):
        log.info(f"working for {text}")
        return str(1 / n)


async def for_tenant_slowly(ctx, text, n):
    await asyncio.to_thread(mcp_otel.bind, tenant=text)
    return await until_released(ctx, text, n)


class Person(pydantic.BaseModel):
    name: str


QUESTION = {
    "message": "Your name?",
    "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}},
}


async def ask_a_person(ctx, text, n):
    """`n` chooses the way of 2026-07-28, and `text` the high-level context's."""
    if text and not n:
        return (await ctx.ctx.elicit(QUESTION["message"], Person)).action
    if not n:
        return (await ctx.session.elicit(*QUESTION.values())).action
    if answers := ctx.answers[0]:
        return answers["who"].action
    asked = {"method": "elicitation/create", "params": QUESTION}
    return types.InputRequiredResult(input_requests={"who": asked})


TOOLS = [
    *(on_purpose, login_first, error_result, big, for_tenant, for_tenant_slowly, ask_a_person),
    *(outlast_a_stop, in_a_group, unserializable, awaits_a_cancelled_task),
    in_rounds,  # For 2026-07-28 only.
    *(with_extra, sample_by_context),  # For fastmcp only.
    *(chatty, every_way, private, in_thread, until_released, release, hang, late, flood),
    *(crash, handled, noisy, shout, sample, ask_around),
]
