"""Whatever the layout of a call, the rewrite keeps its meaning and its comments."""

import ast

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.migrate.workspace import FASTMCP

GAPS = st.sampled_from(["", " ", "\n", "\n\t  ", "  # note\n    ", "\n# note\n\n", " \\\n "])
MESSAGES = st.sampled_from(["x", "'é # %s'", "f'{x}'", "(x  # note\n)", "'a' 'b'", "{'a': x}"])
KEYWORDS = {"rows", "self", "level"}
KEYS = st.sampled_from([*sorted(KEYWORDS), "event", "extra", "class", "a-b", "ﬁ", "__debug__"])


@st.composite
def calls(draw):
    """A fastmcp call, with the level, message and fields that it logs."""

    def spaced(*tokens):
        return "".join(token + draw(GAPS) for token in tokens)

    message, level = draw(MESSAGES), draw(st.sampled_from(["debug", "error", "alert"]))
    fields = draw(st.dictionaries(KEYS, st.integers(0, 9), max_size=3))
    pairs = "".join(spaced(repr(key), ":", str(value), ",") for key, value in fields.items())
    arguments = [
        spaced("message", "=", message),
        spaced("level", "=", repr(level)),
        spaced("extra", "=", "{", pairs, "}"),
    ]
    inside = spaced(",").join(draw(st.permutations(arguments))) + draw(st.sampled_from(["", ","]))
    return f"({spaced('await ', 'ctx', '.', 'log', '(', inside, ')')})", level, message, fields


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(calls())
@pytest.mark.slow
def test_level_message_fields_and_comments_survive(project, example):
    call, level, message, fields = example
    before = f"{FASTMCP}async def f(ctx: Context):\n    {call}\n"

    after = project.rewritten(before)

    new = ast.parse(after).body[-1].body[0].value
    assert ast.unparse(new.func) == f"log.{level}"
    assert [ast.unparse(argument) for argument in new.args] == [
        ast.unparse(ast.parse(message, mode="eval"))
    ]
    keywords = eval(ast.unparse(ast.Call(ast.Name("dict"), [], new.keywords)))
    assert keywords == (fields if fields.keys() <= KEYWORDS else {"extra": fields})
    assert after.count("# note") == before.count("# note")
