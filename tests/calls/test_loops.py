"""Which sequences of calls are loops."""

import itertools

import pytest

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import OK, Ending
from mcp_otel.calls.message import Message
from mcp_otel.calls.server.tools import loops
from mcp_otel.core import names
from mcp_otel.core.request import Server

_numbers = itertools.count()


def marks(sequence, pace_s=0, said="the same"):
    """A letter is a call. `P` gets a new answer each time, `N` has new arguments, and `F` fails."""
    server, found = Server(label=f"server {next(_numbers)}"), ""
    for place, letter in enumerate(sequence):
        params = {"name": letter, "arguments": {"page": letter == "N" and next(_numbers)}}
        call = Call(Message(server, "tools/call", params=params), log_fields={names.CALLER: "ann"})
        loops.note_call(call, is_new=True)
        call.started_s = place * pace_s
        result = {"content": [{"text": said + (str(next(_numbers)) if letter in "PF" else "")}]}
        loops.note_answer(call, Ending(names.FAILED) if letter == "F" else OK, result)
        found += str(call.late_facts.get(names.REPEATS, "."))
    return found


@pytest.mark.parametrize(
    "sequence, expected",
    [
        ("AAAAAAAA", ".2345678"),
        ("FFFF", ".234"),
        ("PPPPPP", "......"),
        ("PPPAAA", "....23"),
        ("ABABABAB", ".....344"),
        ("ABCABCABCABC", "........3444"),
        ("AABAABAABA", ".2..2..234"),
        ("AFAFAFAF", ".....344"),
        ("ABABABXABAB", ".....3....."),
        ("ABACABAC", "........"),
        ("APAPAPAPAPAP", "............"),
        ("ANANANANANAN", "............"),
        ("ABPABPABPABP", "............"),
    ],
)
def test_only_calls_that_get_nowhere_are_marked(sequence, expected):
    assert marks(sequence) == expected


def test_long_answers_are_compared_too():
    assert marks("PPPAAA", said="x" * 100_000) == "....23"


@pytest.mark.parametrize(
    "said",
    [
        "pending",
        "Job 7 is still running.",
        '{"id": 7, "status": "IN_PROGRESS"}',
        "State: queued",
        "The export is not ready",
        '{\n  "done": false\n}',
    ],
)
def test_a_poll_that_is_told_to_wait_loops_only_if_it_does_not(said):
    assert marks("AAAAAA", 2, said) == "......"
    assert marks("ABABABAB", 2, said) == "........"
    assert marks("AAAAAA", 0.01, said) == ".23456"


@pytest.mark.parametrize("said", ["No results for running shoes", '{"status": "done"}', ""])
def test_a_slow_loop_is_still_a_loop(said):
    assert marks("AAAA", 5, said) == ".234"
    assert marks("FFFF", 5, "pending") == ".234"
