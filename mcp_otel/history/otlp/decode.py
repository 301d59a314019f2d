"""Between OTLP's two forms. Its JSON is protobuf's own mapping, but with ids in hexadecimal."""

import base64
from collections.abc import Callable, Iterator

from google.protobuf import json_format
from google.protobuf.message import Message

from mcp_otel.history.otlp.items import KEYS, Item, Json, batches, items_of
from mcp_otel.telemetry.export.requests import REQUESTS

IDS = ("traceId", "spanId", "parentSpanId")


def spans_and_logs(request: Message) -> Iterator[Item]:
    """Yield what an export request holds. Metrics yield nothing."""
    for signal in ("traces", "logs"):
        if isinstance(request, REQUESTS[signal]):
            document = json_format.MessageToDict(request, use_integers_for_enums=True)
            document.setdefault(KEYS[signal][0], [])
            for _, sources in batches(document, signal):
                sources[:] = [_respelled(source, _as_hex) for source in sources]
            yield from items_of(document, signal)


def request_of(signal: str, items: list[Item]) -> Message:
    """Put spans, or logs, back into an export request. Raises `ValueError` if they do not fit."""
    resources, scopes, key = KEYS[signal]
    sources: dict[int, list[Json]] = {}
    groups = []
    for item in items:
        if id(item.origin) not in sources:
            scoped = {"scope": item.origin.scope, key: sources.setdefault(id(item.origin), [])}
            groups.append({"resource": item.origin.resource, scopes: [scoped]})
        sources[id(item.origin)].append(_respelled(item.source, as_base64))
    request = REQUESTS[signal]()
    try:
        return json_format.ParseDict({resources: groups}, request, ignore_unknown_fields=True)
    except json_format.Error as error:
        raise ValueError("not OTLP") from error


def as_base64(hexadecimal: str) -> str:
    """Spell an id as protobuf's mapping expects it."""
    return base64.b64encode(bytes.fromhex(hexadecimal)).decode()


def _as_hex(encoded: str) -> str:
    return base64.b64decode(encoded).hex()


def _respelled(source: Json, spell: Callable[[str], str]) -> Json:
    changed: Json = {key: spell(source[key]) for key in IDS if source.get(key)}
    if "links" in source:
        changed["links"] = [_respelled(link, spell) for link in source["links"]]
    return source | changed
