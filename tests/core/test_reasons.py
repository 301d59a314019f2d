"""Errors say which declared argument was wrong and why, and never quote the caller."""

import dataclasses
import uuid
import zoneinfo
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from mcp_otel.core.redact.errors import describe, reason, reason_text
from mcp_otel.core.redact.values import clean

PRIVATE = "ann-private"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Address(pydantic.BaseModel, extra="forbid"):
    postcode: int


@dataclasses.dataclass
class Parcel:
    grams: int


def known_city(name):
    raise ValueError(f"{name!r} is not a city that we serve")


def ship(
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")] = None,
    scores: dict[str, int] | None = None,
    by_number: dict[int, Address] | None = None,
    address: Address | None = None,
    parcels: list[Parcel] = (),
    city: Annotated[str, pydantic.AfterValidator(known_city)] = "",
    zone: zoneinfo.ZoneInfo | None = None,
    size: pydantic.ByteSize = 0,
    order: uuid.UUID | None = None,
    token: int = 0,
): ...


def raised(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return error
    pytest.fail("nothing was raised")


def throw(error, cause=None):
    raise error from cause


def every_form(error):
    wrapped = raised(throw, RuntimeError(f"Error executing tool ship: {error}"), error)
    group = raised(throw, ExceptionGroup("in a task group", [error, wrapped]))
    texts = [reason(error), reason(wrapped), reason_text(str(wrapped)), clean(repr(str(error)))]
    return [*texts, *describe(wrapped).values(), *describe(group).values()]


@pytest.mark.parametrize(
    "arguments, said",
    [
        ({"pet": {"kind": PRIVATE}}, "pet (Input tag found using 'kind' does not match any of"),
        ({"pet": {"kind": f"a\n{PRIVATE}"}}, "pet (Input tag found using 'kind'"),
        ({"scores": {PRIVATE: "x"}}, "scores.* (Input should be a valid integer"),
        ({"scores": {f"a.{PRIVATE}": "x"}}, "scores.* (Input should be a valid integer"),
        ({"scores": {f"a\n{PRIVATE}": "x"}}, "scores.* (Input should be a valid integer"),
        ({"by_number": {PRIVATE: {}}}, "by_number.*.postcode (Field required)"),
        ({"address": {"postcode": PRIVATE}}, "address.postcode (Input should be a valid integer"),
        ({"address": {"postcode": 1, PRIVATE: 1}}, "address.* (Extra inputs are not permitted)"),
        ({"parcels": [{"grams": PRIVATE}]}, "parcels.0.grams (Input should be a valid integer"),
        ({"city": PRIVATE}, "city (Value error, '*' is not a city that we serve)"),
        ({"city": PRIVATE * 20}, "city (Value error, '*' is not a city that we serve)"),
        ({"zone": PRIVATE}, "zone (invalid timezone: *)"),
        ({"size": "1 private"}, "size (could not interpret byte unit)"),
        ({"order": PRIVATE}, "order (Input should be a valid UUID"),
        ({"token": PRIVATE}, "token (Input should be a valid integer"),
        ({PRIVATE: 1}, "* (Unexpected keyword argument)"),
    ],
)
def test_pydantic_names_the_argument_and_not_the_input(arguments, said):
    error = raised(pydantic.validate_call(ship), **arguments)

    assert said in reason(error)
    assert reason_text(reason(error)) == reason(error)
    for text in [*every_form(error), clean(f"Invalid arguments: {error.errors()}")]:
        assert "private" not in text


@pytest.mark.parametrize(
    "rule, value, said",
    [
        ({"type": "integer"}, PRIVATE, "the input is not of type 'integer'"),
        ({"type": "integer"}, f"x is too long {PRIVATE}", "the input is not of type 'integer'"),
        ({"type": "integer"}, {"a": [PRIVATE] * 30}, "the input is not of type 'integer'"),
        ({"enum": ["a", "b"]}, PRIVATE, "the input is not one of ['a', 'b']"),
        ({"maxLength": 2}, PRIVATE, "the input is too long"),
        ({"pattern": "^x"}, PRIVATE, "the input does not match '^x'"),
        ({"uniqueItems": True}, [PRIVATE] * 2, "the input has non-unique elements"),
        ({"anyOf": [{"type": "null"}] * 2}, PRIVATE, "the input is not valid under any of the"),
        ({"required": ["b"]}, {PRIVATE: 1}, "'b' is a required property"),
        ({"additionalProperties": False}, {PRIVATE: 1}, "Additional properties are not allowed"),
        ({"prefixItems": [{}], "items": False}, [1, PRIVATE], "Expected at most 1 item"),
    ],
)
def test_jsonschema_names_the_rule_and_not_the_input(rule, value, said):
    error = raised(jsonschema.validate, {"a": value}, {"properties": {"a": rule}})
    from_mcp_1 = reason_text(f"Input validation error: {error.message}")

    assert reason(error).startswith(f"a ({said}")
    assert from_mcp_1.startswith(f"Input validation error: {said}")
    for text in [*every_form(error), from_mcp_1]:
        assert "private" not in text


def test_the_sdks_own_messages_lose_the_input():
    inner = raised(pydantic.TypeAdapter(dict[str, int]).validate_python, {PRIVATE: "x"})
    start = "Could not convert argument 'scores'"
    assert reason_text(f"{start} with value '{PRIVATE}' to expected type dict. Error: {inner}") == (
        f"{start} to expected type dict. Error: 1 validation error for dict[str,int]; "
        "* (Input should be a valid integer, unable to parse string as an integer)"
    )
    for text in [
        f"{start} with value '{PRIVATE * 9000}' to expected type int",
        f"Input validation error: '{PRIVATE * 9000}' is too long",
        f"Tool 'ship' rejected arguments: ['address.{PRIVATE}', '{PRIVATE}']",
        f"Got unexpected keyword argument(s): {PRIVATE}",
        f"Could not convert prompt result to message: {PRIVATE}",
        f"Failed to validate notification: no. Message was: params={{'a': '{PRIVATE}'}}",
        f'Invalid arguments for tool a: [\n{{\n"received": "{PRIVATE}",\n"message": '
        f"\"Invalid enum value. Expected 'a' | 'b', received '{PRIVATE}'\"\n}}]",
    ]:
        assert "private" not in reason_text(text) + clean(text)


def test_a_reason_is_redacted_and_cut_with_a_mark():
    assert reason(ValueError("no such row, password=abc")) == "no such row, password=[REDACTED]"
    assert reason_text("x" * 500) == "x" * 500
    for size in (501, 10_000_000):
        cut = reason_text("x" * size)
        assert (len(cut), cut.endswith(f"x[cut from {size} characters]")) == (500, True)
    assert len(reason_text("pwd=1 " * 80)) == 500


def test_an_error_without_a_message_is_named_by_its_type():
    class Mute(Exception):
        def __str__(self):
            raise TypeError

    assert reason(TimeoutError()) == "TimeoutError"
    assert reason(Mute()) == "Mute"
    assert reason(ExceptionGroup("tasks", [ValueError("quota used up")])) == "quota used up"


def test_a_message_of_the_servers_own_is_kept():
    text = "Input validation error: the date must be in the future"
    assert reason_text(text) == text
