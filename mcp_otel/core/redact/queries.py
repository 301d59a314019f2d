"""Mask the data in the statements and URLs that libraries put on their spans and in their text."""

import re
from collections.abc import Mapping

from mcp_otel.core.redact import arguments
from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.redactor import MASK

_STATEMENTS = ("db.statement", "db.query.text")
ATTRIBUTES = frozenset(
    {*_STATEMENTS, "url.full", "url.path", "url.query", "http.url", "http.target"}
)
PARAMETERS = ("db.query.parameter.", "db.operation.parameter.", "db.statement.parameters")

_LITERAL = compiled(
    r"""
      (?P<kept>--[^\n]*+ | /\*.*?(?:\*/|\Z) | `[^`]*+`? | (?:[$?@]|(?<![\w"']):)[0-9]++
        | (?!(?i:[bnex]|u&)')[^\W0-9][\w$]*+)
    | (?i:[bnex]|u&)?'(?:[^'\\]|''|\\[^'])*+(?:\\'(?:.*'|.*)|'|\\?\Z)   # Dialects differ on \'.
    | (?P<name>"(?:[^"\\]|""|\\.)*+"?)
    | (?P<tag>\$\w{0,64}+\$).*?(?:(?P=tag)|\Z)
    | \.?[0-9](?:[eE][+-][0-9]|[\w.])*+
    """,
    re.VERBOSE | re.DOTALL,
)
# A quote may stand in a URL, but not at its end.
_URL = r"""(?:\b[a-z]{2,8}://|(?<![^\s"'=(<])/)(?:[^\s"'<>]|'(?![\s,)>\]"':]|\.?$))*+"""
_URL_IN_TEXT = compiled(_URL, re.MULTILINE)
# These are the words that httpx, requests, urllib3, aiohttp, uvicorn, and the clients of Google,
# Node and Go put before the URL of a request.
_REQUESTED_URL = compiled(
    rf"""( HTTP\ Request:\ [A-Z]{{3,7}}\ | "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\x20
         | (?:for|with)\ url:?\ \\?'? | \(url=\\?'? | ,\ url=(?:URL\()?\\?'
         | Redirect\ location:\ \\?' | Redirecting\ (?=\S++\ ->) | \)':\x20 | Retry:\x20
         | timeout\ to\ host\x20 | when\ requesting\x20 | request\ to\ (?=\S++\ failed,)
         | (?:Get|Head|Post|Put|Patch|Delete)\ \\?"
         )({_URL}(?:\ ->\ \S++)?)""",
    re.VERBOSE | re.MULTILINE,
)
_AFTER_COMPARISON = compiled(r"(?i)(?:[=<>]|\blike)\s*$")
_DOCUMENT_KEY_END = compiled(r"\s*+:(?!:)")
_DOCUMENT_START = compiled(r"""[\w.\s(\[]{0,200}+\{\s*+["']""")
_STRINGS_IN_DOUBLE_QUOTES = {"mysql", "mariadb", "bigquery", "hive", "neo4j", "couchbase"}
_KEY_VALUE_STORES = {"redis", "valkey", "memcached"}


def without_data(name: str, text: str, attributes: Mapping[str, object]) -> str:
    """Return the value of one of `ATTRIBUTES` with its shape, and none of its data."""
    if name in _STATEMENTS:
        system = attributes.get("db.system.name") or attributes.get("db.system")
        # An argument may also stand in a comment, or as the name of a table.
        return arguments.hidden(_statement(text, str(system).rpartition(".")[2].lower()))
    return _query(text) if name == "url.query" else _url(text)


def without_url_data(text: str) -> str:
    """Mask the arguments and query values in every URL or path in a library's text."""
    return _URL_IN_TEXT.sub(lambda found: _url(found[0]), text)


def without_requested_urls(text: str) -> str:
    """Mask the data in each URL that an HTTP client's wording introduces, in any text."""
    if "/" not in text:
        return text
    return _REQUESTED_URL.sub(lambda found: found[1] + without_url_data(found[2]), text)


def _url(url: str) -> str:
    location, mark, query = url.partition("?")
    if sent := arguments.in_scope():
        scheme, slashes, rest = (
            location.partition("://") if "://" in location else ("", "", location)
        )
        host, *path = rest.split("/")
        path = [MASK if part and any(each.are_in(part) for each in sent) else part for part in path]
        location = scheme + slashes + "/".join([arguments.hidden(host), *path])
    return location + mark + _query(query)


def _query(query: str) -> str:
    return "&".join(map(_parameter, query.split("&")))


def _parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    if value.strip("="):
        return arguments.hidden(name) + equals + MASK
    is_flag = len(name) <= 16 and name.replace("_", "a").isalpha()
    return arguments.hidden(parameter) if is_flag else name and MASK


def _statement(text: str, system: str) -> str:
    if system in _KEY_VALUE_STORES:
        command, *words = text.split() or [""]
        return command + " ?" * len(words)
    is_document = system in ("mongodb", "elasticsearch") or bool(_DOCUMENT_START.match(text))

    def replace(found: re.Match[str]) -> str:
        start, end = found.span()
        if found["kept"] or (is_document and _DOCUMENT_KEY_END.match(text, end)):
            return found[0]
        if found["name"] and not (is_document or system in _STRINGS_IN_DOUBLE_QUOTES):
            compared = _AFTER_COMPARISON.search(text, max(0, start - 12), start)
            return "?" if compared and not text.startswith(".", end) else found[0]
        return "?"

    return _LITERAL.sub(replace, text)
