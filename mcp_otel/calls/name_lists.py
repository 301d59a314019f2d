"""Read the lists in which a server names its tools, prompts and resources.

Both a server and a client learn from them which names may become labels.
"""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_text

KINDS = {"tools/call": "tools", "prompts/get": "prompts"}
"""The methods that name a tool or a prompt, and the kind of each."""
LISTS = {"tools/list": "tools", "prompts/list": "prompts"}
RESOURCE_LISTS = {
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
MAX_NAMES = 10_000
_MAX_URI = 1024


def names_on(page: Json, kind: str) -> list[str]:
    """Return the names on one page of the result of one of `LISTS`."""
    return [name for name, _ in entries_on(page, kind)]


def entries_on(page: Json, kind: str) -> list[tuple[str, object]]:
    """Return each name on such a page, with its definition."""
    items = page.get(kind)
    found = ((field_of(item, "name"), item) for item in (items if isinstance(items, list) else ()))
    return [(name, item) for name, item in found if isinstance(name, str)]


def field_of(value: object, key: str) -> object:
    """Return a member of a JSON object, or the attribute of an SDK's model."""
    return value.get(key) if isinstance(value, dict) else getattr(value, key, None)


class Resources:
    """The URIs and templates that one server declares. Any other URI holds a caller's arguments."""

    def __init__(self) -> None:
        self._literals: dict[str, list[str]] = {}
        """The text around each template's variables. A static URI is one such text."""
        self._templates: list[str] = []

    def learn(self, method: str, page: Json) -> None:
        """Take in one page of the result of one of `RESOURCE_LISTS`."""
        kind, key = RESOURCE_LISTS[method]
        if isinstance(items := page.get(kind), list):
            self._add(item.get(key) for item in items if isinstance(item, dict))

    def shown(
        self, uri: object, captures: bool, registry: Callable[[], Iterable[str]] | None = None
    ) -> str:
        """Return what telemetry says for a URI: itself if static, its template, or `_OTHER`."""
        uri = str(uri)
        if captures:
            return clean_text(uri, _MAX_URI)
        if registry and uri not in self._literals:
            self._add(registry())
        if uri in self._literals:
            return clean_text(uri, _MAX_URI)
        fitting = (each for each in self._templates if _fits(uri, self._literals[each]))
        closest = max(fitting, key=lambda each: sum(map(len, self._literals[each])), default=None)
        return clean_text(closest, _MAX_URI) if closest else names.OTHER

    def _add(self, declared: Iterable[object]) -> None:
        new = (each for each in declared if isinstance(each, str) and each not in self._literals)
        for name in islice(new, MAX_NAMES - len(self._literals)):
            self._literals[name] = re.split(r"\{[^{}]*\}", name)
            if len(self._literals[name]) > 1:
                self._templates.append(name)


def _fits(uri: str, literals: list[str]) -> bool:
    first, *middle, last = literals
    if not (uri.startswith(first) and uri.endswith(last)):
        return False
    position = len(first)
    for literal in middle:
        if (found := uri.find(literal, position)) < 0:
            return False
        position = found + len(literal)
    return position <= len(uri) - len(last)
