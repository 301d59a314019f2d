"""Write protobuf's fields, and OTLP's values and attributes, straight to bytes.

Building the generated message classes costs several times as much as this, and importing them
costs a server some megabytes. Each function takes the field's number in the `.proto` file.
"""

from collections.abc import Mapping, Sequence
from struct import Struct
from typing import Any

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_SHORT_VARINTS = [bytes([number]) for number in range(128)]
_pack_two_bytes = Struct("BB").pack
_pack_fixed32, _pack_fixed64 = Struct("<I").pack, Struct("<Q").pack
_pack_sfixed64, _pack_double = Struct("<q").pack, Struct("<d").pack

MAX_SHARED_BYTES = 128
MAX_SHARED_ATTRIBUTES = 512


def varint(number: int) -> bytes:
    """Encode an integer of up to 64 bits, seven bits at a time."""
    if 0 <= number < 128:
        return _SHORT_VARINTS[number]
    if 0 < number < 16384:
        return bytes((number & 127 | 128, number >> 7))
    number &= 2**64 - 1
    parts = []
    while number > 127:
        parts.append(number & 127 | 128)
        number >>= 7
    return bytes((*parts, number))


def nested(field: int, content: bytes) -> bytes:
    """Encode a field that holds bytes, a message or a packed list."""
    key, size = field << 3 | _BYTES, len(content)
    if key | size < 128:
        return _pack_two_bytes(key, size) + content
    return varint(key) + varint(size) + content


def text(field: int, value: str | None) -> bytes:
    """Encode a string field, which is left out when it is empty."""
    return nested(field, value.encode(errors="backslashreplace")) if value else b""


def integer(field: int, value: int) -> bytes:
    """Encode an integer, enum or bool field."""
    return varint(field << 3 | _VARINT) + varint(value)


def signed(field: int, value: int) -> bytes:
    """Encode a `sint32` field."""
    return integer(field, value << 1 ^ value >> 31)


def fixed32(field: int, value: int) -> bytes:
    """Encode a `fixed32` field."""
    return varint(field << 3 | _FIXED32) + _pack_fixed32(value)


def fixed64(field: int, value: int) -> bytes:
    """Encode a `fixed64` field, or an `sfixed64` one."""
    pack = _pack_fixed64 if value >= 0 else _pack_sfixed64
    return varint(field << 3 | _FIXED64) + pack(value)


def double(field: int, value: float) -> bytes:
    """Encode a `double` field."""
    return varint(field << 3 | _FIXED64) + _pack_double(value)


def any_value(value: object) -> bytes:
    """Encode OTLP's `AnyValue`. A value that it has no form for becomes text."""
    match value:
        case str():
            return nested(1, value.encode(errors="backslashreplace"))
        case bool():
            return integer(2, value)
        case int() if -(2**63) <= value < 2**63:
            return integer(3, value)
        case float():
            return double(4, value)
        case None:
            return b""
        case bytes():
            return nested(7, value)
        case Sequence():
            return nested(5, b"".join([nested(1, any_value(element)) for element in value]))
        case Mapping():
            return nested(6, b"".join([_key_value(1, *pair) for pair in value.items()]))
    return any_value(str(value))


def _key_value(field: int, key: object, value: object) -> bytes:
    return nested(field, text(1, str(key)) + nested(2, any_value(value)))


class AttributeEncoder(dict[tuple[str, Any, type], bytes]):
    """Encodes the attributes that go in one field of a message, and remembers those that repeat.

    Most attributes of a span or a record are those of the one before. They are looked up with their
    type, as a dictionary takes 1 and True for one key. So it does 0.0 and -0.0, hence no floats.
    """

    def __init__(self, field: int) -> None:
        self._field = field

    def encode(self, attributes: Mapping[str, Any] | None) -> bytes:
        """Encode the attributes as a repeated field."""
        if not attributes:
            return b""
        try:
            values = attributes.values()
            typed = zip(attributes, values, map(type, values), strict=True)
            return b"".join(map(self.__getitem__, typed))
        except TypeError:  # A list or a dictionary cannot be looked up.
            return b"".join([_key_value(self._field, *pair) for pair in attributes.items()])

    def __missing__(self, typed: tuple[str, Any, type]) -> bytes:
        key, value, kind = typed
        encoded = _key_value(self._field, key, value)
        if kind in (str, int, bool) and len(encoded) <= MAX_SHARED_BYTES:
            if len(self) >= MAX_SHARED_ATTRIBUTES:
                self.clear()
            self[typed] = encoded
        return encoded
