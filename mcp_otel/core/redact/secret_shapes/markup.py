"""Find secrets between angle brackets: in XML, and in the way cookie jars print themselves."""

from collections.abc import Callable, Iterator

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent
from mcp_otel.core.redact.secret_shapes.field_names import LABELS

_OPENING_TAG = compiled(r"<([A-Za-z_][\w:.-]{0,127}+)([^<>]{0,1024}+)(>?)")
_CLOSING_TAG = compiled(r"</([\w:.-]{1,128}+)")
_NAME_ATTRIBUTE = compiled(r"""\b(?i:name|key)=\\?["']([\w.:-]{1,128}+)""")
# A property list names a value in the tag before it: <key>Password</key><string>...</string>
_LABEL_THEN_TAG = compiled(r"([\w.-]{1,128}+)</[\w:]{1,64}+>\s{0,200}+(?=<[A-Za-z])")
_TRUNCATED_CONTENT = compiled(r"\w[^<]*+\Z")
_COOKIE_TAGS = {"Cookie", "Morsel:", "SimpleCookie:", "BaseCookie:"}
_COOKIE_VALUE = compiled(r"""(?<==)(?:'(?:[^'\\]|\\.)*+'?|"[^"]*+"?|[^\s;>]++)""")


def marked_up_secrets(text: str, is_secret: Callable[[str], bool]) -> Iterator[Extent]:
    """Yield the extent of each secret value, in order."""
    last_closing = {found[1]: found.start() for found in _CLOSING_TAG.finditer(text)}
    position, labelled_tag = 0, -1
    while found := _OPENING_TAG.search(text, position):
        tag, position = found[1], found.end()
        if tag in _COOKIE_TAGS and "=" in found[2] and last_closing.get(tag, -1) < position:
            end = text.find(">", found.end(2))
            position = len(text) if end < 0 else end
            values = _COOKIE_VALUE.finditer(text, found.start(2), position)
            yield from (value.span() for value in values)
            continue
        if not found[3] or found[2].endswith("/"):
            continue
        name = tag.rpartition(":")[2]
        named = _NAME_ATTRIBUTE.search(found[2])
        if is_secret(name) or (named and is_secret(named[1])) or found.start() == labelled_tag:
            start = position
            if last_closing.get(tag, -1) >= start:
                position = text.find(f"</{tag}", start)
            elif _TRUNCATED_CONTENT.match(text, start):
                position = len(text)  # Otherwise it is a placeholder, as in "login <password>".
            if position > start:
                yield start, position
        elif name.lower() in LABELS and (label := _LABEL_THEN_TAG.match(text, position)):
            labelled_tag = label.end() if is_secret(label[1]) else -1
