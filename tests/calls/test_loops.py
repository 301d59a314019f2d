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


def marks(sequence):
    """A letter is a call. `P` gets a new answer each time, `N` has new arguments, and `F` fails."""
    server, found = Server(label=f"server {next(_numbers)}"), ""
    for letter in sequence:
        params = {"name": letter, "arguments": {"page": letter == "N" and next(_numbers)}}
        call = Call(Message(server, "tools/call", params=params), log_fields={names.CALLER: "ann"})
        loops.note_call(call, is_new=True)
        result = {"content": [{"text": letter in "PF" and next(_numbers)}]}
        loops.note_answer(call, Ending(names.FAILED) if letter == "F" else OK, result)
        found += str((call.facts | call.late_facts).get(names.REPEATS, "."))
    return found


@pytest.mark.parametrize(
    "sequence, expected",
    [
        ("AAAAAAAA", ".2345678"),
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
