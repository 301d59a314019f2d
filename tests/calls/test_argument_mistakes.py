"""Arguments are compared with schemas of any origin, and only names come out."""

import pytest

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import OK, Ending
from mcp_otel.calls.message import Message
from mcp_otel.calls.server.tools import argument_mistakes, catalog
from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from mcp_otel.core.request import Server

REFUSED = Ending(names.REJECTED, Cause.BAD_ARGUMENTS)
FAILED = Ending(names.FAILED, Cause.ERROR_RESULT)
NUMBER = {"type": "integer"}
TREE = {"properties": {"n": NUMBER, "children": {"items": {"$ref": "#"}}}}


def of(**properties):
    return {"type": "object", "properties": properties}


def mistakes(schema, sent, ending=OK, said=""):
    server = Server(label="shop")
    catalog.of(server).learn("tools", {"tools": [{"name": "find", "inputSchema": schema}]})
    call = Call(Message(server, "tools/call"), tool="find", asked_for="find")
    argument_mistakes.note(call, sent, ending, {"content": [{"text": said}]})
    facts = call.late_facts
    return facts.get(names.ARGUMENTS_INVALID, []), facts.get(names.ARGUMENTS_IGNORED, [])


@pytest.mark.parametrize(
    "schema",
    [
        of(n=NUMBER) | {"additionalProperties": True},
        of(n=NUMBER) | {"additionalProperties": {}},
        of(n=NUMBER) | {"patternProperties": {"^o": {}}},
        of(n=NUMBER) | {"$ref": "other.json"},
        of(n=NUMBER) | {"oneOf": [of(other={}), of(third={})]},
        {"allOf": [of(n=NUMBER), of(other={})]},
        {"type": "object"},
        {"$ref": "#"},
        {"properties": 7, "required": 7, "anyOf": 7, "type": 7, "additionalProperties": True},
        True,
    ],
)
def test_a_schema_that_may_allow_a_name_does_not_make_it_unknown(schema):
    assert mistakes(schema, {"n": 1, "other": 2}) == ([], [])


@pytest.mark.parametrize(
    "schema, sent, ending, expected",
    [
        (of(), {"other": 1}, OK, ([], ["other"])),
        (of(n=NUMBER), {"n": "seven"}, OK, ([], [])),
        (of(n=NUMBER), {"n": "seven"}, FAILED, (["n"], [])),
        (of(n=NUMBER), {"n": "7"}, FAILED, ([], [])),
        (of(n=NUMBER), {"n": "7"}, REFUSED, (["n"], [])),
        (of(n=NUMBER, m=NUMBER), {"n": "7", "m": []}, REFUSED, (["m"], [])),
        (of(n=NUMBER, m={"enum": ["a"]}), {"n": 7.0, "m": "b"}, REFUSED, (["m"], [])),
        (of(n={"anyOf": [NUMBER, {"type": "array"}]}), {"n": {}}, REFUSED, (["n"], [])),
        (of(n={"type": "array", "items": NUMBER}), {"n": [1, "x", "y"]}, REFUSED, (["n.N"], [])),
        (of(env={"type": "object", "properties": {}}), {"env": {"private": 1}}, OK, ([], [])),
        (of(by={"additionalProperties": of(n=NUMBER)}), {"by": {"ann": {"m": 1}}}, OK, ([], [])),
        (of(at=of(n=NUMBER)), {"at": ' {"m": 1}'}, OK, ([], ["at.m"])),
        (
            of(at={"type": "array", "items": of(n=NUMBER)}),
            {"at": '[{"m":1}]'},
            OK,
            ([], ["at.N.m"]),
        ),
        (of(at=of(n=NUMBER) | {"type": ["object", "string"]}), {"at": '{"m": 1}'}, OK, ([], [])),
        (of(at=of(n=NUMBER)), {"at": "{m"}, OK, ([], [])),
        (TREE, {"children": [{"children": [{"m": 1}]}]}, OK, ([], ["children.N.children.N.m"])),
    ],
)
def test_the_schema_and_the_ending_decide(schema, sent, ending, expected):
    assert mistakes(schema, sent, ending) == expected


def test_pydantics_words_name_what_the_schema_cannot_and_never_a_key():
    said = (
        "Error executing tool find: 2 validation errors for findArguments\n"
        "code\n  Value error, no such code [type=value_error, input_value='x', input_type=str]\n"
        "by.`ann@example.com`.n\n  Field required [type=missing, input_value={}, input_type=dict]"
    )
    schema = of(code={"type": "string"}, by={"type": "object"}, n=NUMBER)

    assert mistakes(schema, {"code": "x", "by": {}, "n": "7"}, REFUSED, said)[0] == ["code", "by"]


def test_unknown_names_are_redacted_and_bounded():
    token = "ghp_" + "a1B2" * 9
    sent = dict.fromkeys([token, "x" * 10**6, *map(str, range(10**4))])

    _, ignored = mistakes(of(n=NUMBER), sent)

    assert (len(ignored), ignored[-1]) == (17, "[cut]")
    assert token not in ignored[0]
    assert max(map(len, ignored)) < 100
