"""Find secrets whose name is beside them in a value: in a pair, a command or a namedtuple."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import PurePath
from typing import Any

from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.redact.secret_shapes.command_lines import secret_arguments
from mcp_otel.core.redact.secret_shapes.field_names import LABELS, RANDOM_WORD, is_header

_NUMBERS = (int, float)
MAX_MEMBERS = 32
MAX_COMMAND = 256
_OF_A_COOKIE = {"path", "httponly", "secure", "expires", "expiry", "samesite"}


def labels_a_secret(members: Mapping[Any, Any], redactor: Redactor) -> bool:
    """Whether `value` is a secret in `{"name": "Authorization", "value": ...}`, or in a cookie."""
    first = islice(members.items(), MAX_MEMBERS)
    named = {key.lower(): value for key, value in first if isinstance(key, str)}
    is_cookie = "domain" in named and not _OF_A_COOKIE.isdisjoint(named)
    return is_cookie or any(_is_name(named[key], redactor) for key in LABELS.intersection(named))


def is_cookie_jar(mapping: object) -> bool:
    """Whether every value of this mapping is a cookie."""
    return any("Cookie" in kind.__name__ for kind in type(mapping).__mro__)


def masked_items(items: Iterable[Any], original: Any, redactor: Redactor) -> Iterator[Any]:
    """Yield the items of a sequence, with the mask for each secret among them."""
    names = getattr(original, "_fields", ()) if isinstance(original, tuple) else ()
    if names:
        fields = dict(zip(names, items, strict=False))
        for name, item in fields.items():
            labelled = name == "value" and labels_a_secret(fields, redactor)
            yield MASK if item is not None and (labelled or redactor.is_secret(name)) else item
        return
    flag, header, arguments = "", "", None
    for index, item in enumerate(items):
        if type(item) in _NUMBERS and not flag:
            yield item
            continue
        word = _word(item)
        is_flag = word.startswith("-")
        if arguments is None and (is_flag or word in ("set", "login")):
            words = list(map(_word, islice(items, MAX_COMMAND)))
            arguments = secret_arguments(words, redactor.is_secret)
        if arguments and index in arguments:
            yield word[: arguments[index]] + MASK
        elif flag and not is_flag and _takes_a_secret(flag, word, redactor):
            yield MASK
        elif header and word and not is_header(word):
            yield MASK  # Node lists each header's name and then its value.
        elif isinstance(item, tuple | list) and len(item) == 2 and _is_name(item[0], redactor):
            yield item[0], MASK  # Headers often come as a list of (name, value) pairs.
        else:
            yield item
        flag = word if is_flag else ""
        header = word if is_header(word) and redactor.is_secret(word) else ""


def _word(item: object) -> str:
    """Return an item as `subprocess` would pass it, or nothing."""
    if type(item) is str:
        return item
    if type(item) is bytes:
        return item[:MAX_COMMAND].decode("latin-1")
    return str(item) if isinstance(item, PurePath) else ""


def _takes_a_secret(flag: str, value: str, redactor: Redactor) -> bool:
    if flag == "--key":
        return bool(RANDOM_WORD.match(value))
    return "=" not in flag and not flag.startswith("--no-") and _is_name(flag.lstrip("-"), redactor)


def _is_name(name: object, redactor: Redactor) -> bool:
    text = name.decode("latin-1") if type(name) is bytes else name
    return type(text) is str and " " not in text and redactor.is_secret(text)
