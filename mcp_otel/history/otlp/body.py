"""Read and decode the body of one OTLP/HTTP request, within limits on its size."""

import gzip
import io
import json
import re
import zlib
from email.message import Message as Headers
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from mcp_otel.history.otlp.decode import IDS, as_base64
from mcp_otel.history.otlp.size_guard import count_json_values, count_protobuf_values
from mcp_otel.telemetry.export.otlp.messages import PROTOBUF, REQUESTS

JSON = "application/json"
MAX_BODY_BYTES = 16 * 2**20
MAX_VALUES = 500_000
_TOO_LARGE = f"the body is over {MAX_BODY_BYTES // 2**20} MiB"
_MAX_CHUNKS = 65_536


class HttpError(Exception):
    """A refused request's HTTP status and reason. The reason never quotes the sender's text."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


def read_body(headers: Headers, stream: io.BufferedIOBase) -> bytes:
    """Return the body, still compressed, reading at most `MAX_BODY_BYTES`."""
    if headers.get_content_type() not in (PROTOBUF, JSON):
        raise HttpError(415, f"the content type is neither {PROTOBUF} nor {JSON}")
    if _header(headers, "Content-Encoding") not in ("", "identity", "gzip", "deflate"):
        raise HttpError(415, "the compression is neither gzip nor deflate")
    if _header(headers, "Transfer-Encoding") == "chunked":
        return _read_chunks(stream)
    length = _header(headers, "Content-Length")
    if not length:
        raise HttpError(411, "there is no Content-Length")
    if not re.fullmatch("[0-9]{1,20}", length):
        raise HttpError(400, "the Content-Length is not a number")
    return _read_exactly(stream, int(length), MAX_BODY_BYTES)


def parse_body(signal: str, headers: Headers, body: bytes) -> Message:
    """Inflate and decode an export request."""
    body = _inflate(body, _header(headers, "Content-Encoding"))
    request = REQUESTS[signal]()
    try:
        if headers.get_content_type() == PROTOBUF:
            _check_value_count(count_protobuf_values(body, request, MAX_VALUES))
            request.ParseFromString(body)
        else:
            _check_value_count(count_json_values(body))
            document = json.loads(body, object_hook=_with_base64_ids)
            if not isinstance(document, dict):
                raise TypeError("not an object")
            json_format.ParseDict(document, request, ignore_unknown_fields=True)
    except (DecodeError, json_format.Error, ValueError, TypeError, OverflowError, RecursionError):
        raise HttpError(400, f"the body is not an OTLP export of {signal}") from None
    return request


def _check_value_count(values: int) -> None:
    if values > MAX_VALUES:
        raise HttpError(413, f"the body holds over {MAX_VALUES:,} values")


def _header(headers: Headers, name: str) -> str:
    return str(headers.get(name, "")).strip().lower()


def _read_exactly(stream: io.BufferedIOBase, length: int, max_bytes: int) -> bytes:
    if length > max_bytes:
        raise HttpError(413, _TOO_LARGE)
    data = stream.read(length)
    if len(data) < length:
        raise HttpError(400, "the body ends early")
    return data


def _read_chunks(stream: io.BufferedIOBase) -> bytes:
    body = bytearray()
    for _ in range(_MAX_CHUNKS):
        size = re.fullmatch(rb"([0-9a-fA-F]+)[ \t]*(;.*)?\r?\n", stream.readline(256))
        if not size:
            raise HttpError(400, "a chunk has no size")
        chunk = _read_exactly(stream, int(size[1], 16), MAX_BODY_BYTES - len(body))
        if not chunk:
            return bytes(body)
        body += chunk
        if stream.readline(2).strip():
            raise HttpError(400, "a chunk is longer than its size")
    raise HttpError(413, f"the body comes in over {_MAX_CHUNKS:,} chunks")


def _inflate(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(body, MAX_BODY_BYTES + 1)
            if not inflater.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise HttpError(400, f"the body is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        raise HttpError(413, f"{_TOO_LARGE} once inflated")
    return body


def _with_base64_ids(fields: dict[str, Any]) -> dict[str, Any]:
    # OTLP/JSON writes ids in hex, but protobuf's JSON parser expects base64.
    for key in IDS:
        if fields.get(key):
            fields[key] = as_base64(fields[key])
    return fields
