"""Count the values in an OTLP body without decoding it, so that a huge one can be refused.

An empty span takes two bytes, so a body within the size limit could still decode to gigabytes.
"""

from google.protobuf.message import Message

_VARINT, _LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def count_json_values(body: bytes) -> int:
    """Return an upper bound on the number of values: commas and brackets in strings count too."""
    return sum(map(body.count, (b",", b"[", b"{")))


def count_protobuf_values(body: bytes, request: Message, limit: int) -> int:
    """Return the number of fields at any depth, stopping just past `limit`.

    Raises `ValueError` if the body is not valid protobuf.
    """
    count = 0
    messages = [(request.DESCRIPTOR, 0, len(body))]
    while messages:
        kind, at, end = messages.pop()
        while at < end:
            if (count := count + 1) > limit:
                return count
            tag, at = _varint(body, at, end)
            if (wire_type := tag & 7) == _VARINT:
                _, at = _varint(body, at, end)
            elif wire_type == _LENGTH:
                size, start = _varint(body, at, end)
                at = start + size
                field = kind.fields_by_number.get(tag >> 3) if tag < 2**32 else None
                if field and field.message_type:
                    messages.append((field.message_type, start, at))
            elif wire_type in _FIXED_BYTES:
                at += _FIXED_BYTES[wire_type]
            else:
                raise ValueError("unknown wire type")
        if at > end:
            raise ValueError("a field runs past its message")
    return count


def _varint(body: bytes, at: int, end: int) -> tuple[int, int]:
    value = 0
    for index in range(at, min(end, at + 10)):
        value |= (body[index] & 127) << 7 * (index - at)
        if body[index] < 128:
            return value, index + 1
    raise ValueError("unfinished varint")
