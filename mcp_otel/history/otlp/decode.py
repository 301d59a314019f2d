"""Convert between OTLP's protobuf and its JSON, which is protobuf's mapping but with hex ids."""

import base64
from collections.abc import Callable, Iterator

from google.protobuf import json_format
from google.protobuf.message import Message

from mcp_otel.history.otlp.items import KEYS, Item, Json, batches, items_of
from mcp_otel.telemetry.export.otlp.messages import REQUESTS

IDS = ("traceId", "spanId", "parentSpanId")


def spans_and_logs(request: Message) -> Iterator[Item]:
    """Yield the spans or logs in an export request. A request of metrics yields nothing."""
    for signal in ("traces", "logs"):
        if isinstance(request, REQUESTS[signal]):
            document = json_format.MessageToDict(request, use_integers_for_enums=True)
            document.setdefault(KEYS[signal][0], [])
            for _, sources in batches(document, signal):
                sources[:] = [_with_converted_ids(source, _as_hex) for source in sources]
            yield from items_of(document, signal)


def request_of(signal: str, items: list[Item]) -> Message:
    """Put spans, or logs, back into an export request. Raises `ValueError` if one is malformed."""
    resources, scopes, key = KEYS[signal]
    sources: dict[int, list[Json]] = {}
    groups = []
    for item in items:
        if id(item.origin) not in sources:
            scoped = {"scope": item.origin.scope, key: sources.setdefault(id(item.origin), [])}
            groups.append({"resource": item.origin.resource, scopes: [scoped]})
        sources[id(item.origin)].append(_with_converted_ids(item.source, as_base64))
    request = REQUESTS[signal]()
    try:
        return json_format.ParseDict({resources: groups}, request, ignore_unknown_fields=True)
    except json_format.Error as error:
        raise ValueError("not OTLP") from error


def as_base64(hexadecimal: str) -> str:
    """Convert a hexadecimal id to base64, which protobuf's JSON mapping expects."""
    return base64.b64encode(bytes.fromhex(hexadecimal)).decode()


def _as_hex(encoded: str) -> str:
    return base64.b64decode(encoded).hex()


def _with_converted_ids(source: Json, convert: Callable[[str], str]) -> Json:
    changed: Json = {key: convert(source[key]) for key in IDS if source.get(key)}
    if "links" in source:
        changed["links"] = [_with_converted_ids(link, convert) for link in source["links"]]
    return source | changed
