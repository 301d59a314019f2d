"""A stack on a server's stderr is folded into one value.

The files in `stacks/` are what real programs printed. The texts in this file are written by hand.
"""

import asyncio
import random
from pathlib import Path

import pytest

from mcp_otel.proxy.observing.output.stacks import MAX_END_CHARACTERS, StackFolder

SAMPLES = Path(__file__).parent / "stacks"
REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
CHAIN = f"RuntimeError: cannot load the user (root cause: {REFUSED})"
WHOLE_CHAIN = CHAIN.replace("user", "user second line")
SUMMARIES = {
    "python_chain": CHAIN,
    "python_group": WHOLE_CHAIN,
    "python_rich": WHOLE_CHAIN,
    "python_richplain": WHOLE_CHAIN,
    "python_richgroup": "RuntimeError: cannot load the user second line",
    "python_syntax": "SyntaxError: invalid syntax",
    "python_mcp": "ZeroDivisionError: division by zero",
    "python_fastmcp": "ZeroDivisionError: division by zero",
    "node_cause": "Error: cannot load the user"
    " (root cause: Error: connect ECONNREFUSED 127.0.0.1:5432)",
    "node_aggregate": "TypeError: fetch failed (root cause: Error: connect ECONNREFUSED ::1:80)",
    "node_logged": "TypeError: Cannot read properties of null (reading 'x')",
    "node_module": "Error: Cannot find module 'left-pad' Require stack: - /tmp/app/a.js"
    " (code MODULE_NOT_FOUND)",
    "node_event": "Error: listen EADDRINUSE: address already in use 127.0.0.1:38739",
    "node_memory": "FATAL ERROR: Reached heap limit Allocation failed"
    " - JavaScript heap out of memory",
    "go_panic": "panic: runtime error: invalid memory address or nil pointer dereference",
    "go_fatal": "fatal error: all goroutines are asleep - deadlock!",
    "rust_panic": "panic: API_KEY must be set: NotPresent",
    "rust_backtrace": "panic: API_KEY must be set: NotPresent",
    "java_cause": "java.lang.IllegalStateException: cannot start"
    " (root cause: java.lang.IllegalArgumentException: no such host: db)",
}
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    f()\n'


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text(encoding="utf-8")


def fold(text):
    """Return the stacks in a text, and its other lines."""
    stacks, lines = [], []

    async def feed():
        folder = StackFolder(lambda line, _: lines.append(line), lambda s, _: stacks.append(s))
        for line in text.splitlines():
            folder.add(line, None)
        folder.flush()

    asyncio.run(feed())
    return stacks, [line.strip() for line in lines if line.strip()]


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_real_stack_is_one_value_and_its_neighbours_stay_lines(name):
    stacks, lines = fold(f"before\n{sample(name)}between\n{sample(name)}after\n")

    assert [stack.summary for stack in stacks] == [SUMMARIES[name]] * 2
    own = [line for line in lines if line not in ("before", "between", "after")]
    assert len(lines) - len(own) == 3
    logged = ("ERROR ", "INFO ", "exception", "second line")
    assert [line for line in own if not any(word in line for word in logged)] == []


@pytest.mark.parametrize(
    "text, summary",
    [
        (
            "Error: cannot start\n\nCaused by:\n    0: reading a.toml\n    1: No such file\n",
            "Error: cannot start (root cause: No such file)",
        ),
        (
            "error: Failed to fetch\n  Caused by: dns error\n",
            "error: Failed to fetch (root cause: dns error)",
        ),
        (
            "[7] Error from remote server: HTTPError: Bad\n    at f (a.js:1:1) {\n  code: 401\n}\n",
            "HTTPError: Bad (code 401)",
        ),
        ("Oops: no luck\n    at f (a.js:1:1)\n", "Oops: no luck"),
        (f"{TRACEBACK}KeyboardInterrupt\n", "KeyboardInterrupt"),
        (f"{TRACEBACK}socket.gaierror: no name\n", "socket.gaierror: no name"),
        (
            f"{TRACEBACK}ValidationError: 1 validation error for Settings\nport\n"
            "  Field required [type=missing, input_value={'a': 'private'}, input_type=dict]\n",
            "ValidationError: 1 validation error for Settings; port (Field required)",
        ),
        ("thread 'main' panicked at 'boom', src/main.rs:2:5\nnote: run with\n", "panic: 'boom', "),
    ],
)
def test_other_shapes(text, summary):
    (stack,), _ = fold(text)

    assert stack.summary.startswith(summary)


def test_lines_that_only_mention_errors_stay_lines_in_their_order():
    text = "Error: one\nplain\n  indented\npanic: not really\nTypeError: two\n/etc/a:1\nlast"

    assert fold(text) == ([], [line.strip() for line in text.splitlines()])


@pytest.mark.parametrize(
    "text",
    [
        "a.TopException: top\n{0}Caused by: a.RootException: root\n{0}".format(
            "\tat a.B.c(B.java:1)\n" * 10_000
        ),
        "{0}a.RootException: root\n\nThe above exception was the cause\n\n{0}Top: top\n".format(
            TRACEBACK + '  File "a.py", line 1, in f\n    f()\n' * 5000
        ),
    ],
    ids=["java", "python"],
)
def test_a_cut_keeps_the_root_cause(text):
    (stack,), lines = fold(text)

    assert (str(stack.root_cause), stack.error.message) == ("a.RootException: root", "top")
    assert "lines] a.RootException: root" in stack.text
    assert (len(stack.text) < 2 * MAX_END_CHARACTERS + 500, lines) == (True, [])


def test_shuffled_stacks_lose_no_line():
    generator = random.Random(1)
    samples = [sample(name).splitlines() for name in SUMMARIES]
    for _ in range(100):
        given = []
        for lines in generator.choices(samples, k=8):
            start = generator.choice([0, generator.randrange(len(lines))])
            given += lines[start : start + generator.randrange(1, 12)]

        stacks, lines = fold("\n".join(given))

        kept = {*lines, *(line.strip() for stack in stacks for line in stack.text.split("\n"))}
        assert {line.strip() for line in given} <= kept | {""}
