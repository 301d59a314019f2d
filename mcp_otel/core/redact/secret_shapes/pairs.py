"""Find the secrets in a Python value that a neighbouring item gives away.

The neighbour may be the name in a pair, a flag, a command's program or a namedtuple's field.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import PurePath
from typing import Any

from mcp_otel.core.redact.objects import Dumped
from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.redact.secret_shapes.assignments import SECRET_QUERY_PARAMETERS
from mcp_otel.core.redact.secret_shapes.command_lines import (
    ARGUMENT_FIELDS,
    PROGRAM_FIELDS,
    secret_arguments,
)
from mcp_otel.core.redact.secret_shapes.field_names import LABELS, RANDOM_WORD, is_header

_NUMBERS = (int, float)
MAX_PAIR_MEMBERS = 32
MAX_COMMAND_LENGTH = 256
_COOKIE_ATTRIBUTES = {"path", "httponly", "secure", "expires", "expiry", "samesite"}
_BEFORE_AN_OPERAND = {"set", "SET", "login", "auth", "AUTH", "AUTH2", "SETUSER", "setuser"}
_BEFORE_AN_OPERAND |= {"CONFIG SET", "ACL SETUSER"}  # redis-py keeps each as one word.
QUERY_FIELDS = ("query", "query_string", "querystring", "rawquery", "raw_query")


def labels_a_secret(members: Mapping[Any, Any], redactor: Redactor) -> bool:
    """Whether `value` is a secret in `{"name": "Authorization", "value": ...}`, or in a cookie."""
    first = islice(members.items(), MAX_PAIR_MEMBERS)
    named = {key.lower(): value for key, value in first if isinstance(key, str)}
    is_cookie = "domain" in named and not _COOKIE_ATTRIBUTES.isdisjoint(named)
    return is_cookie or any(
        _is_secret_name(named[key], redactor) for key in LABELS.intersection(named)
    )


def masked_query(query: object) -> object:
    """Mask the first parameter of a bare query string, which no `?` or `&` marks as one."""
    if not isinstance(query, str | bytes | bytearray):
        return query
    text = query if isinstance(query, str) else query.decode(errors="backslashreplace")
    first, separator, rest = text.partition("&")
    name, _, value = first.partition("=")
    if value and name.lower() in SECRET_QUERY_PARAMETERS:
        return f"{name}={MASK}{separator}{rest}"
    return query


def masked_arguments(arguments: Any, members: Mapping[Any, Any], redactor: Redactor) -> Any:
    """Mask the secrets in the `args` of `{"command": "mysql", "args": ["-pSECRET"]}`."""
    if type(arguments) is Dumped:
        return Dumped(masked_arguments(arguments.data, members, redactor), arguments.original)
    first = islice(members.items(), MAX_PAIR_MEMBERS)
    named = {key.lower(): value for key, value in first if isinstance(key, str)}
    programs = (_command_words(named[key]) for key in PROGRAM_FIELDS if key in named)
    words = _command_words(arguments)
    program = next((found for found in programs if found != words), [])
    secrets = secret_arguments(program + words, redactor.is_secret) if program else {}
    secrets = {
        index - len(program): kept for index, kept in secrets.items() if index >= len(program)
    }
    if not secrets:
        return arguments
    items = arguments.split() if isinstance(arguments, str) else list(arguments)
    for index, kept in secrets.items():
        items[index] = words[index][:kept] + MASK
    return " ".join(items) if isinstance(arguments, str) else items


def _command_words(value: object) -> list[str]:
    """Return the first words of a command that is given as a string, a path or a list."""
    if type(value) is Dumped:
        value = value.data
    if isinstance(value, str):
        return value.split(maxsplit=MAX_COMMAND_LENGTH)[:MAX_COMMAND_LENGTH]
    if isinstance(value, list | tuple):
        return list(map(_as_argument, value[:MAX_COMMAND_LENGTH]))
    return [str(value)] if isinstance(value, PurePath) else []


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
            if item is not None and (labelled or redactor.is_secret(name)):
                yield MASK
            else:
                yield masked_arguments(item, fields, redactor) if name in ARGUMENT_FIELDS else item
        return
    flag, header, arguments = "", "", None
    for index, item in enumerate(items):
        if type(item) in _NUMBERS and not flag and not (arguments and index in arguments):
            yield item
            continue
        word = _as_argument(item)
        is_flag = word.startswith("-")
        if arguments is None and (is_flag or word in _BEFORE_AN_OPERAND):
            words = list(map(_as_argument, islice(items, MAX_COMMAND_LENGTH)))
            arguments = secret_arguments(words, redactor.is_secret)
        if arguments and index in arguments:
            yield word[: arguments[index]] + MASK
        elif flag and not is_flag and _takes_a_secret(flag, word, redactor):
            yield MASK
        elif header and word and not is_header(word):
            yield MASK  # Node lists each header's name and then its value.
        elif (
            isinstance(item, tuple | list) and len(item) == 2 and _is_secret_name(item[0], redactor)
        ):
            yield item[0], MASK  # Headers often come as a list of (name, value) pairs.
        else:
            yield item
        flag = word if is_flag else ""
        header = word if is_header(word) and redactor.is_secret(word) else ""


def _as_argument(item: object) -> str:
    """Return an item as `subprocess` would pass it, or "" if it could not."""
    if type(item) is str:
        return item
    if type(item) is bytes:
        return item[:MAX_COMMAND_LENGTH].decode("latin-1")
    return str(item) if isinstance(item, PurePath) else ""


def _takes_a_secret(flag: str, value: str, redactor: Redactor) -> bool:
    if flag == "--key":
        return bool(RANDOM_WORD.match(value))
    return (
        "=" not in flag
        and not flag.startswith("--no-")
        and _is_secret_name(flag.lstrip("-"), redactor)
    )


def _is_secret_name(name: object, redactor: Redactor) -> bool:
    text = name.decode("latin-1") if type(name) is bytes else name
    return type(text) is str and " " not in text and redactor.is_secret(text)
