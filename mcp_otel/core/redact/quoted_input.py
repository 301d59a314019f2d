"""Take the caller's input out of the messages that validators and SDKs write about it.

This works on text, because SDKs pass these messages on inside other errors and results.
What is left still says which declared argument was wrong, and why.
"""

import re

from mcp_otel.core.redact import arguments
from mcp_otel.core.redact.declared_fields import is_field
from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.request import current

HIDDEN = "*"

# A message may sit in a `repr`, or in the margin of an exception group's traceback.
_LINE_BREAK = compiled(r"(\n(?: {2,40}\| )?|\\n)")
_PYDANTIC_HEADING = compiled(r"\b([0-9]{1,9}) validation errors? for (.*)")
_PYDANTIC_DETAILS = compiled(r" \[type=([\w.-]{1,64})(?:, input_value=(.{0,200}), input_|[],])")
_INPUT_VALUE = compiled(r"input_value=.{0,200}, input_type=")
_PYDANTIC_LINK = "    For further information visit "
_PATH_STEP = compiled(r"`[^`]*+`|[^.]++")
_HARMLESS_STEP = compiled(r"[0-9]{1,3}|\[key\]|(?:str|int|float|bool|list|dict)(?:\[.*\])?")
_KEYED_BY_CALLER = compiled(r"(?i)dict\[|mapping\[|counter\[|rootmodel")
_UNDECLARED_KEY_ERRORS = {
    "extra_forbidden",
    "unexpected_keyword_argument",
    "no_such_attribute",
    "invalid_key",
}
_QUOTE_AFTER_COLON = {"byte_size_unit", "bytes_invalid_encoding", "import_error", "uuid_parsing"}
_FIXED_WORDING = ("  Input should ", "  String should ", "  Field required", "  Extra inputs ")

_SCHEMA_RULE = compiled(
    r"""\ (?:is\ (?:not\ (?:of\ type|one\ of|an?|valid\ under)|too\ (?:long|short)|valid\ under
                | (?:less|greater)\ than|expected\ to\ be\ empty)
          | (?:does|do)\ not\ (?:match|contain)|has\ (?:non-unique|too\ many)
          | should\ (?:not\ be\ valid|be\ non-empty))\b""",
    re.VERBOSE,
)
_SCHEMA_ONLY = compiled(r"(?:is a required property|is a dependency of '[^']*+'|was expected)$")
_SCHEMA_EXTRAS = compiled(
    r"(?:Additional|Unevaluated) \w+ are not [a-z ]*[a-z]|Expected at most \d+ items?"
    r"|False schema does not allow"
)
_LITERAL = (
    r"""(?:['"\[{]|-?[0-9]|True\b|False\b|None\b|Additional |Unevaluated |Expected at most )"""
)
_SCHEMA_RESULT = compiled(rf"((?:In|Out)put validation error: )({_LITERAL}.*)")
_SCHEMA_MESSAGE = compiled(rf"(?:^|(?<=: )){_LITERAL}.*")

# Each row has the words before a quote, the quote's pattern, and its replacement.
# The last four rows are for zod, which Node servers use.
_QUOTING_MESSAGES = [
    (start, compiled(f"({re.escape(start)}){quote}"), replacement)
    for start, quote, replacement in [
        ("Input tag ", r"\\?'(?s:.*?)(?:' found using|\Z)", r"\1found using"),
        ("not convert argument ", r"(\S{1,130}) with value (?s:.*?)(?= to expected |\Z)", r"\1\2"),
        ("Got unexpected keyword argument(s)", ": .*", r"\1"),
        ("not convert prompt result to message", ": .*", r"\1"),
        (". Message was: ", "(?s:.*)", "."),
        ("Invalid enum value. ", r"(Expected [^\n]{1,512}?), received '.*", r"\1\2"),
        ('"received"', r': "(?!(?:undefined|null|string|number|boolean|array|object)").*', r"\1"),
        ("Unrecognized key", r"(\(s\) in object|s?): .*", r"\1\2"),
        ('"unrecognized_keys"', r',\s*+"keys": \[[^\]]*+\]?', r"\1"),
    ]
]
_REJECTED_FIELDS = compiled(r"(?<= rejected arguments: \[).*")
_ERROR_LIST = compiled(r"\[\{'type': '\w+', 'loc': \(.*")
_LISTED_ERROR = compiled(r"\{'type': '(\w+)', 'loc': \((?:'(\w+)')?")

# This matches an SDK's error about a resource, then the URI, which is quoted or has a scheme.
_RESOURCE_ERROR = compiled(
    r"""( (?:Unknown|Error\ (?:reading|creating)|(?:failed\ for|denied\ to))\ resource
          (?:\ from\ template)?:?\x20
        | \bResource\ (?:not\ found:\x20
            |(?=\S++\ (?:not\ found|failed:|raised\ an|requires|does\ not)))
        )(\\?'[^\n]*?'(?!\w)|\\?"[^"\n]*+"|[a-zA-Z][\w+.-]{0,32}+:\S*[^\s:'"\\]|(?<=:\ )[^\n]++)""",
    re.VERBOSE,
)
# The clients of OpenAI and Anthropic, of Google, and pydantic-ai quote the body of a refusal.
_PROVIDER_ERROR_BODY = compiled(
    r"(Error code: \d{3}(?= - )|\b\d{3} [A-Z][\w ]{1,32}(?=\. \{')"
    r"|status_code: \d{3}, model_name: [^\s,]++(?=, body: )).*"
)


def without_input(text: str) -> str:
    """Return `text` without the input that a known kind of message quotes."""
    if "esource" in text and not arguments.are_captured():
        text = _RESOURCE_ERROR.sub(_resource, text)
    if ("code: " in text or ". {'" in text) and not arguments.are_captured():
        text = _PROVIDER_ERROR_BODY.sub(r"\1", text)
    if not ("alidat" in text or "nput" in text or "argument" in text or "not convert" in text):
        return text
    for start, pattern, replacement in _QUOTING_MESSAGES:
        if start in text:
            text = pattern.sub(replacement, text)
    if " validation error" in text or "Failed validating " in text:
        pieces = _LINE_BREAK.split(text)
        pieces[::2] = _jsonschema_lines(_pydantic_lines(pieces[::2]))
        text = "".join(pieces)
        text = _SCHEMA_RESULT.sub(lambda found: found[1] + schema_message(found[2]), text)
    if " rejected arguments: " in text:
        text = _REJECTED_FIELDS.sub(_rejected_fields, text)
    if "'loc': (" in text:
        text = _ERROR_LIST.sub(_error_list, text)
    return _INPUT_VALUE.sub("input_type=", text) if "input_value=" in text else text


def on_one_line(text: str) -> str:
    """Shorten pydantic's report, once it is without input, to its places and reasons."""
    heading = _PYDANTIC_HEADING.search(text)
    if not heading:
        return text
    entries, place = [text[: heading.end()]], ""
    for line in text[heading.end() :].splitlines():
        if not line.startswith("  "):
            place = place or line
        elif not line.startswith(_PYDANTIC_LINK):
            why = line.partition(" [type=")[0].strip()
            # After a colon, the reason would be masked as the value of a field named `token`.
            entries.append(f"{place} ({why})" if place else why)
            place = ""
    return "; ".join(filter(None, [*entries, place]))


def schema_message(message: str) -> str:
    """Return one of jsonschema's messages, most of which begin with the input, without it."""
    if extras := _SCHEMA_EXTRAS.match(message):
        return extras[0]
    if _SCHEMA_ONLY.search(message):
        return message
    rules = [found.start() for found in _SCHEMA_RULE.finditer(message)]
    return "the input" + (message[rules[-1] :] if rules else " does not fit the schema")


def _resource(found: re.Match[str]) -> str:
    call, uri = current.get(), found[2].strip("\\'\"")
    if call and call.resource and uri in (call.resource, call.params.get("uri")):
        return found[1] + call.resource
    return found[1] + HIDDEN


def _pydantic_lines(lines: list[str]) -> list[str]:
    """Hide the input in pydantic's report, whose entries are a path, then an indented reason."""
    entries_left, title = 0, ""
    place: list[int] = []
    in_reason = False
    for number, line in enumerate(lines):
        if not entries_left:
            if heading := _PYDANTIC_HEADING.search(line):
                entries_left, title = int(heading[1]), heading[2]
        elif details := _PYDANTIC_DETAILS.search(line):
            lines[number] = _reason(line[: details.start()], details) + line[details.start() :]
            _hide_place(lines, place, title, details[1])
            entries_left, place, in_reason = entries_left - 1, [], False
        elif line.startswith("  "):
            in_reason = not line.startswith(_PYDANTIC_LINK)
        elif not in_reason:
            place.append(number)
    _hide_place(lines, place[:1], title, "extra_forbidden")  # The text was cut in this entry.
    return lines


def _hide_place(lines: list[str], place: list[int], title: str, error_type: str) -> None:
    if place:
        path = "\n".join(lines[number] for number in place)
        for number in place:
            lines[number] = ""
        lines[place[0]] = _declared_path(path, error_type, not _KEYED_BY_CALLER.search(title))


def _declared_path(path: str, error_type: str, starts_declared: bool = True) -> str:
    """Hide the steps of a path that may be keys of the caller's choosing."""
    steps = _PATH_STEP.findall(path)
    last = len(steps) - 1
    known = {0} if starts_declared else set()
    if error_type.startswith("missing"):
        known.add(last)
    elif error_type in _UNDECLARED_KEY_ERRORS:
        known.discard(last)
    return ".".join(
        step if number in known or _HARMLESS_STEP.fullmatch(step) or is_field(step) else HIDDEN
        for number, step in enumerate(steps)
    )


def _reason(reason: str, details: re.Match[str]) -> str:
    """Hide the input where a validator's message repeats it."""
    if details[1] in _QUOTE_AFTER_COLON:
        return reason.partition(": ")[0]
    if reason.startswith(_FIXED_WORDING):
        return reason
    # mcp 2.x has pydantic leave the input out, and a model's validator quotes only parts of it.
    return arguments.hidden(_without_value(reason, details[2] or ""))


def _without_value(reason: str, shown: str) -> str:
    """Hide the value that pydantic shows beside a reason. It elides the middle of a long one."""
    start, cut, end = shown.strip("\\'\"").partition("...")
    if not start:
        return reason
    if not cut:
        return re.sub(rf"(?<!\w){re.escape(start)}(?!\w)", HIDDEN, reason)
    before, found, after = reason.partition(start)
    rest = after.rpartition(end)[2] if end and end in after else ""
    return before + HIDDEN + rest if found else reason


def _jsonschema_lines(lines: list[str]) -> list[str]:
    """Hide the input in jsonschema's report: a message, a blank line, the rule, then the input."""
    in_input = False
    for number, line in enumerate(lines):
        if line.startswith("Failed validating ") and number >= 2:
            message = lines[number - 2]
            lines[number - 2] = _SCHEMA_MESSAGE.sub(lambda found: schema_message(found[0]), message)
        elif line.startswith("On instance") and line.endswith(":"):
            lines[number], in_input = "On the input:", True
        elif in_input and line.startswith("    "):
            lines[number] = "    " + HIDDEN
        else:
            in_input = False
    return lines


def _rejected_fields(found: re.Match[str]) -> str:
    paths = found[0].removesuffix("]").split("', '")
    return ", ".join(repr(_declared_path(path.strip("'"), "", False)) for path in paths) + "]"


def _error_list(found: re.Match[str]) -> str:
    """Shorten the `repr` of pydantic's `errors()`."""
    entries = _LISTED_ERROR.findall(found[0])
    return "; ".join(f"{_declared_path(name, kind)} ({kind})" for kind, name in entries)
