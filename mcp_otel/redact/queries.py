"""Mask the data in the statements and URLs that libraries put on their spans."""

import re
from collections.abc import Mapping

from mcp_otel.redact.patterns import compiled
from mcp_otel.redact.secrets import MASK

_STATEMENTS = ("db.statement", "db.query.text")
ATTRIBUTES = frozenset({*_STATEMENTS, "url.full", "url.query", "http.url", "http.target"})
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
_QUERY_IN_TEXT = compiled(r"""(?<=[\w/.~%-]\?)[\w%.\[\]-]++=[^\s"']*+""")
_COMPARED = compiled(r"(?i)(?:[=<>]|\blike)\s*$")
_KEY_OF_DOCUMENT = compiled(r"\s*+:(?!:)")
_DOCUMENT_START = compiled(r"""[\w.\s(\[]{0,200}+\{\s*+["']""")
_STRINGS_IN_DOUBLE_QUOTES = {"mysql", "mariadb", "bigquery", "hive", "neo4j", "couchbase"}
_COMMAND_AND_WORDS = {"redis", "valkey", "memcached"}


def without_data(name: str, text: str, attributes: Mapping[str, object]) -> str:
    """Return the value of one of `ATTRIBUTES` with its shape, and none of its data."""
    if name in _STATEMENTS:
        system = attributes.get("db.system.name") or attributes.get("db.system")
        return _statement(text, str(system).rpartition(".")[2].lower())
    path, mark, query = ("", "", text) if name == "url.query" else text.partition("?")
    return path + mark + "&".join(map(_parameter, query.split("&")))


def without_queries(text: str) -> str:
    """Return free text with no values in the query of any URL or path in it."""
    return _QUERY_IN_TEXT.sub(lambda found: without_data("url.query", found[0], {}), text)


def _parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    if value.strip("="):
        return name + equals + MASK
    return parameter if len(name) <= 16 and name.replace("_", "a").isalpha() else name and MASK


def _statement(text: str, system: str) -> str:
    if system in _COMMAND_AND_WORDS:
        command, *words = text.split() or [""]
        return command + " ?" * len(words)
    is_document = system in ("mongodb", "elasticsearch") or bool(_DOCUMENT_START.match(text))

    def replace(found: re.Match[str]) -> str:
        start, end = found.span()
        if found["kept"] or (is_document and _KEY_OF_DOCUMENT.match(text, end)):
            return found[0]
        if found["name"] and not (is_document or system in _STRINGS_IN_DOUBLE_QUOTES):
            compared = _COMPARED.search(text, max(0, start - 12), start)
            return "?" if compared and not text.startswith(".", end) else found[0]
        return "?"

    return _LITERAL.sub(replace, text)
