"""Name a resource as its server declares it. Any other URI holds a caller's arguments."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact.values import clean_text

LISTS = {
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
_MAX_DECLARED = 10_000
_MAX_URI = 1024


class Resources:
    """The URIs and templates that one server has listed, or that its registry holds."""

    def __init__(self) -> None:
        self._literals: dict[str, list[str]] = {}
        """The text around each template's variables. A static URI is one such text."""
        self._templates: list[str] = []

    def learn(self, method: str, page: Json) -> None:
        """Take in one page of the result of one of `LISTS`."""
        kind, key = LISTS[method]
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
        for name in islice(new, _MAX_DECLARED - len(self._literals)):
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
