"""Find where a request's code is, from any thread, and write that as Python writes a traceback.

A stack has files, functions and lines of source. No variable of the server's is read.
"""

import asyncio
import gc
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextvars import Context
from itertools import filterfalse, islice, takewhile
from types import FrameType, TracebackType
from typing import NamedTuple

from mcp_otel.calls.call import Call, current
from mcp_otel.core.redact.errors import sdk_packages
from mcp_otel.core.redact.values import clean_text
from mcp_otel.process.diagnostics import guarded
from mcp_otel.telemetry import in_flight

MAX_FRAMES = 30
MAX_BRANCHES = 3
"""The most threads and child tasks that are shown for one request."""
MAX_IN_FLIGHT_FOR_BRANCHES = 100
"""Finding a request's branches takes a look at every task, so a busier server does without."""
_MAX_LINE_CHARACTERS = 200
_CONCURRENCY = {"asyncio", "anyio", "trio", "threading", "concurrent", "contextlib"}
_DISPATCHERS = ("asyncio.events", "concurrent.futures.thread", "anyio._backends.", "trio._threads")
"""The modules that run a function in the context of the request that asked for it."""
_DISPATCHING_FUNCTIONS = ("_run", "run", "_run_job", "worker_fn")
_EXIT_HOOKS = ("mcp_otel.process.signals", "mcp_otel.process.runtime")
"""A signal's handler runs on top of the code that it interrupted, and is no part of that code."""


class Place(NamedTuple):
    """One frame of a stack, which keeps none of the frame's variables alive."""

    module: str
    file: str
    line: int
    function: str

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


Stack = tuple[Place, ...]
"""The outermost place is first."""


@guarded
def of_request(call: Call) -> str | None:
    """Return where a request waits now: in its task, and in the threads and tasks it started."""
    if call.server.is_proxied or call.work is None:
        return None
    return _with_branches(_awaited_by(call.work), _branches(call))


@guarded
def of_cancelled(call: Call, error: BaseException | None) -> str | None:
    """Return where a request was when it was cancelled."""
    if call.stack or call.server.is_proxied:
        return call.stack
    unwound: TracebackType | None = error.__traceback__ if error else None
    stack = tuple(_place(frame, line) for frame, line in traceback.walk_tb(unwound))
    if not stack:
        return of_request(call)
    return _with_branches(stack, filterfalse(_is_serving, _branches(call)))


def of_thread(innermost: FrameType) -> tuple[Stack, Context | None]:
    """Return the stack of the callback or the job that a thread runs, and the job's context."""
    places, context = [], None
    for frame, line in traceback.walk_stack(innermost):
        place = _place(frame, line)
        if place.function in _DISPATCHING_FUNCTIONS and place.module.startswith(_DISPATCHERS):
            context = _context_among(frame.f_locals.values(), depth=4)
        if context is not None or place.module == "asyncio.runners":  # uvloop has no frames.
            break
        places.append(place)
    return tuple(reversed(places)), context


def context_of(task: object) -> Context | None:
    """Return an asyncio task's context, for which Python 3.11 has no method."""
    return next((held for held in gc.get_referents(task) if type(held) is Context), None)


def text_of(*stacks: Stack) -> str | None:
    """Return a stack and its branches as redacted text, without the frames that only pass calls."""
    parts = [_shown(stack) for stack in stacks if has_servers_code(stack)]
    text = "and in a thread or task that it started:\n".join(parts) or _lines(stacks[0][-5:])
    return clean_text(text.rstrip()) or None


def _with_branches(own: Stack, branches: Iterator[Stack]) -> str | None:
    if len(in_flight.requests()) > MAX_IN_FLIGHT_FOR_BRANCHES:
        return text_of(own)
    return text_of(own, *islice(dict.fromkeys(filter(has_servers_code, branches)), MAX_BRANCHES))


def _is_serving(stack: Stack) -> bool:
    return any(place.module == "mcp_otel.calls.server.serving" for place in stack)


def _branches(call: Call) -> Iterator[Stack]:
    for innermost in sys._current_frames().values():
        stack, context = of_thread(innermost)
        if context and context.get(current) is call:
            yield tuple(takewhile(lambda place: place.module not in _EXIT_HOOKS, stack))
    for task in asyncio.all_tasks(call.loop) if call.loop else ():
        if (context := context_of(task)) and context.get(current) is call:
            stack = _awaited_by(task.get_coro())
            if not _is_serving(stack):
                yield stack


def _awaited_by(awaitable: object) -> Stack:
    """Follow a suspended coroutine down through what it awaits."""
    places = []
    while awaitable is not None and not getattr(awaitable, "cr_running", False):
        kind = next((k for k in ("cr", "gi", "ag") if hasattr(awaitable, f"{k}_frame")), None)
        if kind:
            if frame := getattr(awaitable, f"{kind}_frame"):
                places.append(_place(frame, frame.f_lineno))
            awaitable = getattr(awaitable, "gi_yieldfrom" if kind == "gi" else f"{kind}_await")
        elif type(awaitable).__name__.startswith(("async_generator_", "coroutine_wrapper")):
            awaitable = next(iter(gc.get_referents(awaitable)), None)  # No attribute leads on.
        else:
            break
    return tuple(places)


def _context_among(values: Iterable[object], depth: int) -> Context | None:
    """Find the context that a dispatcher holds itself, or in a handle, a work item or a partial."""
    values = list(values)
    found = next((value for value in values if type(value) is Context), None)
    if found is not None or not depth:
        return found
    holders = ("Handle", "TimerHandle", "_WorkItem", "partial", "builtin_function_or_method")
    inner = gc.get_referents(*(value for value in values if type(value).__name__ in holders))
    # An instance may keep its attributes in a dictionary, and a work item its task in a tuple.
    for held in [held for held in inner if type(held) in (dict, tuple) and len(held) <= 5]:
        inner += gc.get_referents(held)
    return _context_among(inner, depth - 1)


def _place(frame: FrameType, line: int | None) -> Place:
    code = frame.f_code
    return Place(str(frame.f_globals.get("__name__")), code.co_filename, line or 0, code.co_name)


def has_servers_code(stack: Stack) -> bool:
    """Whether a stack has more in it than the SDK, the event loop and our own code."""
    return any(not _is_plumbing(place.package) for place in stack)


def _shown(stack: Stack) -> str:
    """Keep the innermost place whoever's it is, as it says what the code waits for."""
    places = (*(place for place in stack[:-1] if not _is_plumbing(place.package)), stack[-1])
    if (extra := len(places) - MAX_FRAMES) <= 0:
        return _lines(places)
    half = MAX_FRAMES // 2
    return f"{_lines(places[:half])}  [cut: {extra} frames]\n{_lines(places[-half:])}"


def _lines(places: Stack) -> str:
    text = ""
    for place in places:
        text += f'  File "{place.file}", line {place.line}, in {place.function}\n'
        if source := traceback.FrameSummary(place.file, place.line, place.function).line:
            text += f"    {clean_text(source, _MAX_LINE_CHARACTERS)}\n"
    return text


def is_sdk_or_ours(package: str) -> bool:
    """Whether a top-level package is this one or an SDK."""
    return package == "mcp_otel" or package in sdk_packages


def _is_plumbing(package: str) -> bool:
    return package in _CONCURRENCY or is_sdk_or_ours(package)
