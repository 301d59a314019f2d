"""What an object's own class hides stays hidden, as does the data in statements and prompts."""

import collections
import dataclasses
import datetime
import http.cookies
import json
import types
import typing

import attrs
import pydantic
import pytest
import requests

from mcp_otel.calls.sampling.prompts import summarize_request, summarize_result
from mcp_otel.core import names
from mcp_otel.core.redact.redactor import MASK
from mcp_otel.core.redact.values import clean, clean_attributes

PRIVATE = "4111-private"

Login = collections.namedtuple("Login", "user password")


class Pin(typing.NamedTuple):
    user: str
    digits: str

    def __repr__(self):
        return f"Pin({self.user}, ****)"


@dataclasses.dataclass
class Card:
    user: str
    number: object

    def __repr__(self):
        return f"Card({self.user!r}, ****)"


@dataclasses.dataclass(repr=False)
class Opaque:
    number: str


@dataclasses.dataclass
class Named:
    user: str


@dataclasses.dataclass(repr=False)
class Extended(Named):
    number: str


@dataclasses.dataclass
class Quiet:
    user: str
    number: str = dataclasses.field(repr=False)


@attrs.define
class Account:
    user: str
    password: str
    number: str = attrs.field(repr=False)
    code: str = attrs.field(repr=lambda _: "****")


class Masking(dict):
    def __repr__(self):
        return repr({key: value if key == "user" else "****" for key, value in self.items()})


class Vault(collections.UserDict):
    def __repr__(self):
        return "<Vault of ann>"


class Numbers(list):
    def __repr__(self):
        return f"[{self[0]!r}, ...]"


class Sealed(str):
    def __repr__(self):
        return "'****'"


class Person(pydantic.BaseModel):
    user: str = "ann"
    number: str = pydantic.Field(PRIVATE, repr=False, serialization_alias="cardNumber")

    @pydantic.computed_field(repr=False)
    def copy_of_number(self) -> str:
        return self.number


class OwnRepr(pydantic.BaseModel):
    user: str = "ann"
    number: str = PRIVATE

    def __repr__(self):
        return f"OwnRepr({self.user})"


class OwnArguments(pydantic.BaseModel):
    user: str = "ann"
    number: str = PRIVATE

    def __repr_args__(self):
        return [("user", self.user)]


class Serialized(pydantic.BaseModel):
    numbers: dict[str, str] = {"ann": PRIVATE}

    @pydantic.field_serializer("numbers")
    def mask(self, numbers):
        return dict.fromkeys(numbers, "****")


class Holder(pydantic.BaseModel):
    held: typing.Any


def jar():
    cookies = requests.cookies.RequestsCookieJar()
    cookies.set("ann", PRIVATE)
    return cookies


HIDING = [
    Login("ann", PRIVATE),
    Pin("ann", PRIVATE),
    Card("ann", PRIVATE),
    Card("ann", {"inner": [PRIVATE]}),
    Card("ann", PRIVATE.encode()),
    Card("ann", 4111),
    Card("ann", Card(PRIVATE, "")),
    Card("ann", datetime.date(4111, 1, 1)),
    ["ann", Opaque(PRIVATE)],
    Extended("ann", PRIVATE),
    Quiet("ann", PRIVATE),
    Account("ann", PRIVATE, PRIVATE, PRIVATE),
    types.SimpleNamespace(user="ann", password=PRIVATE, card=Card("ann", PRIVATE)),
    Masking(user="ann", number=PRIVATE),
    Vault({PRIVATE: 1}),
    Numbers(["ann", PRIVATE]),
    ["ann", Sealed(PRIVATE)],
    Person(),
    OwnRepr(),
    OwnArguments(),
    Serialized(),
    pydantic.RootModel[list[Person]]([Person()]),
    jar(),
    [str(jar()), repr(jar()), *jar()],
    http.cookies.SimpleCookie({"ann": PRIVATE}),
]


@pytest.mark.parametrize("value", HIDING, ids=lambda value: type(value).__name__)
def test_what_an_object_hides_stays_hidden_at_any_depth(value):
    for outer in (value, {"a": [value]}, Named(value), Holder(held={"a": [value]})):
        text = json.dumps(clean(outer))
        assert "4111" not in text
        assert "ann" in text


def test_an_object_keeps_its_shape_and_what_it_shows():
    assert clean(Login("ann", "a")) == ["ann", MASK]
    assert clean([Card("ann", "b"), "b"]) == [{"user": "ann", "number": MASK}, "b"]
    assert clean(Person()) == {"user": "ann"}
    assert clean(collections.OrderedDict(a=collections.Counter("bb"))) == {"a": {"b": 2}}
    headers = requests.structures.CaseInsensitiveDict({"Accept": "a\n'", "Authorization": "b"})
    assert clean(headers) == {"Accept": "a\n'", "Authorization": MASK}


@pytest.mark.parametrize(
    "system, statement, masked",
    [
        (
            "postgresql",
            "SELECT t1.a FROM t1 WHERE b = 'O''Hara' AND c IN (1, -2.5e-3, 0xFF) AND d = $1",
            "SELECT t1.a FROM t1 WHERE b = ? AND c IN (?, -?, ?) AND d = $1",
        ),
        (
            "postgresql",
            """SELECT "a 1", E'b', $x$c$x$, 'd'::text FROM "t" WHERE "t"."a" = "u"."a" -- it's""",
            """SELECT "a 1", ?, ?, ?::text FROM "t" WHERE "t"."a" = "u"."a" -- it's""",
        ),
        ("mysql", 'INSERT INTO `t2` VALUES ("ann", %s)', "INSERT INTO `t2` VALUES (?, %s)"),
        ("mysql", r"SELECT 'a\' b', 'c' FROM t", "SELECT ? FROM t"),
        ("sqlite", r"SELECT 'C:\', 'ann' FROM t", "SELECT ? FROM t"),
        ("sqlite", 'SELECT :1, ?2 WHERE a = "ann"', "SELECT :1, ?2 WHERE a = ?"),
        ("sqlite", "SELECT 'never closed", "SELECT ?"),
        ("mongodb", "find {'name': 'ann', \"age\":41}", "find {'name': ?, \"age\":?}"),
        ("redis", "SET user:ann 41", "SET ? ?"),
    ],
)
def test_a_statement_loses_its_literals(system, statement, masked):
    for key, name in (("db.system", "db.statement"), ("db.system.name", "db.query.text")):
        assert clean_attributes({key: system, name: statement})[name] == masked
        assert clean_attributes({key: system, name: masked})[name] == masked


def test_a_url_loses_the_values_of_its_query_and_a_statement_its_parameters():
    attributes = {
        "url.full": "https://u:pw@example.com/a?name=ann&token=b&all&empty=",
        "http.url": "https://example.com/a",
        "http.target": "/a?ann@example.com",
        "url.query": "q=a=b&page=2",
        "db.query.parameter.0": "ann",
        "http.route": "/a",
    }
    assert clean_attributes(attributes) == attributes | {
        "url.full": f"https://u:{MASK}@example.com/a?name={MASK}&token={MASK}&all&empty=",
        "http.target": f"/a?{MASK}",
        "url.query": f"q={MASK}&page={MASK}",
        "db.query.parameter.0": MASK,
    }


def test_captured_sampling_content_has_no_media():
    image = {"type": "image", "mimeType": "image/png", "data": "BYTES"}
    blocks = [
        image,
        {"type": "text", "text": "see data:image/png;base64,BYTES here"},
        {"type": "tool_use", "name": "crop", "input": {"photo": image, "data": "kept"}},
        {
            "type": "tool_result",
            "structuredContent": {"pages": [image]},
            "content": [
                image | {"type": "audio"},
                {"type": "resource", "resource": {"uri": "file:///a", "blob": "BYTES"}},
                {"type": "resource_link", "uri": "data:audio/wav;base64,BYTES"},
            ],
        },
    ]
    message = {"role": "user", "content": blocks}
    asked = summarize_request({"messages": [message]}, True).span[names.INPUT_MESSAGES]
    answered = summarize_result(message, [], True).span[names.OUTPUT_MESSAGES]

    assert asked == answered
    assert "BYTES" not in asked
    assert all(part in asked for part in ("image/png", " here", "kept", "file:///a"))
