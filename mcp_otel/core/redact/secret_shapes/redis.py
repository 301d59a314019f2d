"""Find the passwords in Redis commands that are written as text: typed, logged or on the wire."""

import re
from collections.abc import Iterator

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent

_BULK_LENGTH = r"(?:\r\n|\\r\\n)\$[0-9]++(?:\r\n|\\r\\n)"
_COMMAND = compiled(
    rf"""
      (?P<acl>(?i:setuser)(?<![\w-].{{7}})"?)
    | (?P<setting>(?i:requirepass|masterauth)"?)
    | (?P<certain>(?i: \bhello\ [23]\ auth | (?<=6379>\ )auth | (?<=\]\ )"auth"
                     | auth(?={_BULK_LENGTH}) ))
    | (?:(?<![\w./-])|(?<=\\n))(?<![Tt]he\ )(?<!\b[Aa]n\ )AUTH2?
    """,
    re.VERBOSE,
)
_ARGUMENT = compiled(
    rf"""(?:\ ++|{_BULK_LENGTH})
    (?:"((?:[^"\\\n]|\\.)++)"? | '([^'\n]++)'? | ((?:(?!\\[rn"])[^\s"']|["'](?=\w))++))""",
    re.VERBOSE,
)
_SETS = compiled(r"(?i:\bconfig\W.{0,9}?set\b.*)\Z|(?m:^)\Z", re.DOTALL)
# These words may follow AUTH in a sentence, in a usage line or in another protocol.
_NO_PASSWORD = compiled(
    r"""(?:
        [A-Za-z-]{2,}(?:ed|ing|ion|ment|able|ly|ful|ure|less)s? | [A-Z_/-]++[0-9]{0,3} | [0-9]{1,3}
      | [<\[({$%].*[>\])}] | [$%]\w++ | \W++ | [\w.-]++(?::|=[^=].*+) | v?[0-9.:]+\.[0-9:]++
      | (?i: a|an|and|are|as|at|but|by|can|did|do|does|for|from|has|if|in|is|may|must|no|not|of|off
        | ok|okay|on|or|should|the|to|via|was|were|when|will|with|without|again|bad|broken|complete
        | done|down|empty|good|invalid|none|now|only|out|ready|sent|set|slow|success|true|false|up
        | unknown|valid|wrong | (?:attempt|backend|cache|call|challenge|check|code|command|config
        | cookie|credential|data|debug|detail|error|event|fail|flow|handler|handshake|header|info
        | issue|key|layer|limit|log|login|logout|mechanism|message|method|middleware|mode|module
        | packet|problem|provider|reply|request|response|result|retry|scheme|server|service|setup
        | start|state|status|step|support|test|timeout|token|type|work)s? )
    )[.,;!?)\]]*""",
    re.VERBOSE,
)
_LETTERS_AND_DIGITS = compiled(r"(?=.*[0-9])(?=.*[A-Za-z])(?!.*@.*\.|.*://).{6}")
_MAX_LOOK_BACK_CHARS, _MAX_WORD_CHARS = 200, 128


def has_command(text: str) -> bool:
    """Whether `passwords` could find any. This is the quicker test."""
    has_auth = "AUTH" in text or "auth" in text
    return has_auth or "SETUSER" in text or "setuser" in text or "requirepass" in text


def passwords(text: str) -> Iterator[Extent]:
    """Yield the extent of each password, in order."""
    position = 0
    while command := _COMMAND.search(text, position):
        position = command.end()
        if command["acl"]:
            while argument := _ARGUMENT.match(text, position):
                (start, end), position = argument.span(argument.lastindex or 0), argument.end()
                if is_acl_password(text[start:end]):
                    yield start + 1, end
            continue
        extents: list[Extent] = []
        end = position
        while len(extents) < 3 and (argument := _ARGUMENT.match(text, end)):
            extents.append(argument.span(argument.lastindex or 0))
            end = argument.end()
        words = [text[start:end][:_MAX_WORD_CHARS] for start, end in extents]
        if words and (place := _place_of_password(command, words)) is not None:
            yield extents[place]
            position = extents[place][1]


def is_acl_password(rule: str) -> bool:
    """Whether a rule of ACL SETUSER adds or removes a password, or its hash."""
    return len(rule) > 1 and rule[0] in "><#!"


def _place_of_password(command: re.Match[str], words: list[str]) -> int | None:
    if command["setting"]:
        start = command.start()
        before = _SETS.search(command.string, max(0, start - _MAX_LOOK_BACK_CHARS), start)
        is_value = len(words) == 1 or not _NO_PASSWORD.fullmatch(words[0])
        return 0 if before and is_value else None
    if command["certain"] or (words[0] == "default" and len(words) == 2):
        return min(1, len(words) - 1)
    # `AUTH [user] password` may as well be the start of a sentence.
    count = next((n for n, word in enumerate(words) if _NO_PASSWORD.fullmatch(word)), len(words))
    if count == len(words) < 3 or (count > 1 and words[0] == "default"):
        return min(1, count - 1)
    return next((n for n in (1, 0) if n < count and _LETTERS_AND_DIGITS.match(words[n])), None)
