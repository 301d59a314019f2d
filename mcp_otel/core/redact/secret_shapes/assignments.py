"""Find the values that stand under a secret's name in text: in code, JSON, YAML, headers, URLs.

The scan resumes after each value, and looks only a fixed way back, so it is linear.
"""

import re
from collections.abc import Callable, Iterator

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.field_names import (
    LABELS,
    RANDOM_WORD,
    VALUES,
    always_names_a_secret,
    is_count,
    is_header,
)

Extent = tuple[int, int]
"""The start and end index of a secret in a text."""

_ASSIGNMENT = compiled(
    r"""
    (?<![\w.-]) (?:
        (?P<flag>--?[A-Za-z][\w-]*+) (?:\ ++|\\?["'],\s{0,40}+(?=b?\\?["'](?!-))) (?![-<|=:])
      | (?P<key>(?:(?i:api|access|secret|private)\ )?[\w.-]++) (?:
            (?:\\{0,3}["'])?\]?[ \t]{0,40}+
            (?:={1,2}>|:=|=(?!=)|(?P<colon>:)(?![:/])|(?P<arrow>--?>|→|(?<=-)>))[ \t]{0,40}+
          | ["'],\ ?(?=b?["'][^"']{0,4096}+["'](?:\)|(?P<in_list>\])))        # ("name", "value")
          | \\?["'],\s{0,40}+(?P<in_row>)                                        # Node's rawHeaders
            (?=b?\\?["'](?![\w.-]{1,64}+\\?["']\ ?:))
        )
    )
    """,
    re.VERBOSE,
)
_QUOTED = compiled(
    r"""
    b?(?: (?P<three>"{3}|'{3})(.*?)(?=(?P=three)|\Z)
        | "((?:[^"\\]|\\.?)*+) | '((?:[^'\\]|\\.?|''(?=\w))*+)
        | (?P<escaped>\\{1,3}["'])(.*?)(?=(?P=escaped)|\Z) )
    """,
    re.VERBOSE | re.DOTALL,
)
# A comma may be part of a password, so it ends one only before the next name.
_NEXT_NAME = r"""[A-Za-z_][\w.-]{0,63}+(?:\ [A-Z]\w{0,20}+)?(?:=(?![=\s]|\Z)|:(?![/\s]))"""
_UNQUOTED_VALUE = compiled(
    rf"""(?:[^\s&"',;|]|&(?![\w.-]{{1,64}}=)|[,;|](?!{_NEXT_NAME})|["'](?=\w))++""",
)
_REST_OF_HEADER = compiled(r"""(?:="[^"\r\n]{1,512}+"|[^\r\n"'&]|&(?![\w.-]{1,64}=))++""")
_REST_OF_PHRASE = compiled(r"""(?:[ \t]++(?![\w.-]{1,64}+[:=]|\#)[^\s"']++)*+""")
# In an ODBC or ADO.NET string, a password may have spaces, and a doubled brace or quote is its own.
_CONNECTION_STRING_VALUE = compiled(
    r"""(?<==)(?:\{(?:[^}\n]|\}\}){0,256}+\} | "[^"\n]{0,256}+(?:""[^"\n]{0,256}+){1,8}+"
    | [^\s;"'{\[][^;="'\n]{0,128}+(?:(?=;)|(?=["']?\Z)) )""",
    re.VERBOSE,
)
# Go, Rust and Java print a type before some values.
_TYPE_WRAPPER = compiled(r"\[\]string(?=\{)|(?:Some|Optional|List|Seq)(?=[(\[])")
_BRACKET = compiled(r"""[\[\]{}()]|(?<![\w\\])(?:"[^"\n]{0,256}+"|'[^'\n]{0,256}+')""")
_IS_HEADER = compiled(r"(?i)(?:authorization|cookies?[23]?)$")
_IS_PHRASE = compiled(r"(?i)phrase$|mnemonic$")

_NEW_LINE = r"(?:\r?\n|\\r\\n|\\n)"
_BLOCK_START = compiled(
    rf"(?:[!&][!\w]{{1,64}}\ )?(?P<sign>[|>][-+0-9]{{0,2}})?[ \t]*+(?:\#.*+)?(?={_NEW_LINE})"
)
_INDENTED = compiled(r"(?:\r?\n)++([ \t]*+)(.*+)")
_INDENTED_IN_REPR = compiled(r"(?:\\r|\\n)++([ ]*+)((?:[^\\\n]|\\[^nr])*+)")
_MARGIN = compiled(r"(?:^|\n|\\n|\\$)([ \t]*+(?:-\ )?)$")
_YAML_TAG = compiled(r"![!\w]{1,64}+ ")

_NULL_OR_BOOLEAN = compiled(r"(?:None|null|nil|[Tt]rue|[Ff]alse|undefined)(?![^\s,;)}\]])")
_SMALL_NUMBER = compiled(r"[0-9]{1,3}(?![^\s,;)}\]])")
# These are the ways in which a sentence goes on after a colon, as in "token: not found".
_PROSE = compiled(
    r"""
    \[(?:Errno|WinError|SSL:)\ | [(\[{]\ [a-z]++\ (?![=:]) | ['"]?[^\w\s*]{1,2}['"]?(?:\ [a-z]|\Z)
    | [45][0-9][0-9]\ [A-Z][a-z]
    | (?:[\w.]{0,60}(?:Error|Exception)
        | (?i:no|not|missing|invalid|expired|revoked|failed|failure|error|denied|required|unknown
            | unable|cannot|can't|could|couldn't|timeout|timed|empty|unset|ok|unauthorized|forbidden
            | malformed|unexpected|expected|expecting|enabled|disabled|str|bytes)
      ) (?=[.,:;)(]{0,2}(?:\s|\Z)|\(['")])
    | (?i:(?:file|connection|permission|access|signature|request|network|server|field|input|string
            | value|token|key|user)\ (?:not|is|was|has|does|should|must|[a-z]{2,12}ed|error|reset)
        | an\ error | too\ (?:short|long|many)) \b
    """,
    re.VERBOSE,
)
_NOT_A_FIELD = compiled(r"(?:\b(?:[Tt]ool|[Pp]rompt) \\?['\"]?|(?P<parser>[Ee]xpected ))$")
_SHORT_WORD = compiled(r"""(['"]?)(?:[A-Za-z_]{1,12}|[^\w\s]{1,3})\1(?![^\s,.])""")
SECRET_QUERY_PARAMETERS = {
    "key",
    "sig",
    "signature",
    "x-amz-signature",
    "x-goog-signature",
    "code",
    "appid",
}
_QUERY_START = compiled(
    r"""(?: [?&] | (?i:query_?string)=
          | (?i:query(?:[_\ ]?string)?)\\?["']?\ ?[:=,]\ ?(?:b?\\?["']){1,2} )$""",
    re.VERBOSE,
)
_ARROW_BEFORE = ("/", "-> ", "→ ")
_NEXT_STEP = compiled(r"/|[1-5][0-9][0-9]\b|(?:hash(?:ed)?|bcrypt|argon2)\b|\S{1,64}+ (?:->|→)")
_IDENTIFIER = compiled(r"[A-Za-z][a-z_.]*+(?:[A-Z][a-z]++)*+(?![\w=+/-])")
_LABEL = compiled(r"""b?\\{0,3}["']?([\w.-]{1,128}+)""")
_MAX_LOOK_BACK_CHARS, _MAX_PAIR_DISTANCE_CHARS = 80, 200


def assigned_secrets(text: str, is_secret: Callable[[str], bool]) -> Iterator[Extent]:
    """Yield the extent of each secret value, in order."""
    position, label_end = 0, None
    while found := _ASSIGNMENT.search(text, position):
        position = found.end()
        name = found["key"] or found["flag"]
        if name[0] in "nt" and text[found.start() - 1] == "\\" and not is_secret(name):
            name = name[1:]  # In a `repr`, a line begins with backslash and n.
        lowered = name.lower()
        if is_secret(name):
            if found["arrow"]:
                name = name.rstrip("-")
                secret = _arrow_gives_a_value(text, found, name, is_secret)
            else:
                secret = not _is_harmless(text, found, name)
        elif found["in_row"] is not None or found["arrow"]:
            continue
        elif name == "--key":  # This flag more often names a file or a column.
            secret = bool(RANDOM_WORD.match(text, position))
        elif lowered in VALUES:
            secret = label_end is not None and _same_object(text, label_end, found.start())
            label_end = None
        else:
            secret = lowered in SECRET_QUERY_PARAMETERS and _is_in_query(text, found.start())
            if lowered in LABELS and (label := _LABEL.match(text, position)):
                in_cookie = text.find("Cookie(", max(0, found.start() - 20), found.start()) >= 0
                label_end = label.end() if in_cookie or is_secret(label[1]) else None
        if secret:
            start, end = _value_at(text, found, name)
            if end > start:
                yield start, end
                position = end


def _is_in_query(text: str, start: int) -> bool:
    return _QUERY_START.search(text, max(0, start - 24), start) is not None


def _arrow_gives_a_value(
    text: str, found: re.Match[str], name: str, is_secret: Callable[[str], bool]
) -> bool:
    """Tell `Authorization -> value` from a flow, a redirect, or a member access in C or PHP."""
    start = found.end()
    is_member_access = found["key"].endswith("-") and not is_header(name)
    is_flow = text.endswith(_ARROW_BEFORE, 0, found.start()) or _NEXT_STEP.match(text, start)
    if is_member_access or is_flow or _PROSE.match(text, start) or _is_harmless(text, found, name):
        return False
    word = _IDENTIFIER.match(text, start)
    if word is None:
        return True
    return is_header(name) or (always_names_a_secret(name) and not is_secret(word[0]))


def _same_object(text: str, start: int, end: int) -> bool:
    return end - start <= _MAX_PAIR_DISTANCE_CHARS and not any(
        mark in text[start:end] for mark in "})>"
    )


def _is_harmless(text: str, found: re.Match[str], name: str) -> bool:
    """Whether what follows a secret's name is a count, a sentence, or the next item of a list."""
    start = found.end()
    if _NULL_OR_BOOLEAN.match(text, start) or name.startswith("--no-"):
        return True
    if (number := _SMALL_NUMBER.match(text, start)) and is_count(name, int(number[0])):
        return True
    if found["in_row"] is not None or found["in_list"]:
        following = _LABEL.match(text, start)
        if following and is_header(following[1]):
            return True
    if found["in_row"] is not None:
        return not is_header(name)
    if found["in_list"]:
        return name.startswith("-") or not ("-" in name or _IS_HEADER.search(name))
    if not found["colon"] or text.startswith(('"', "\\"), found.end("key")):
        return False
    before = _NOT_A_FIELD.search(text, max(0, found.start() - 12), found.start())
    if before and (not before["parser"] or _SHORT_WORD.match(text, start)):
        return True
    return not text.startswith("'", found.end("key")) and bool(_PROSE.match(text, start))


def _value_at(text: str, found: re.Match[str], name: str) -> Extent:
    """Return the extent of the value after the name that was found, without its quotes."""
    start, margin = found.end(), None
    if found["colon"]:
        margin = _MARGIN.search(text, max(0, found.start() - _MAX_LOOK_BACK_CHARS), found.start())
        if block := _BLOCK_START.match(text, start):
            if margin or block["sign"]:
                return _yaml_block_at(text, block.end(), len(margin[1]) if margin else 0)
        elif tag := _YAML_TAG.match(text, start):
            start = tag.end()
    if wrapper := _TYPE_WRAPPER.match(text, start):
        start = wrapper.end()
    if text.endswith((";", "; "), 0, found.start()) and (
        part := _CONNECTION_STRING_VALUE.match(text, start)
    ):
        return part.span()
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    if text.startswith(("[", "{", "("), start):
        return start, _closing_bracket(text, start)
    bare = (_REST_OF_HEADER if _IS_HEADER.search(name) else _UNQUOTED_VALUE).match(text, start)
    if not bare:
        return start, start
    end = bare.end()
    in_yaml = margin and (margin.start() > 0 or margin[1] or text.find("\n", end, end + 200) >= 0)
    has_spaces = _IS_PHRASE.search(name) or (in_yaml and "pass" in name.lower())
    if has_spaces and (rest := _REST_OF_PHRASE.match(text, end)):
        end = rest.end()
    return start, start + len(text[start:end].rstrip(",;)} "))


def _closing_bracket(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += (bracket[0] in "[{(") - (bracket[0] in ")}]")
        if depth == 0:
            return bracket.end()
    return len(text)


def _yaml_block_at(text: str, position: int, margin: int) -> Extent:
    """In YAML, the lines that are indented further than a name are its value."""
    lines = _INDENTED_IN_REPR if text.startswith("\\", position) else _INDENTED
    start = None
    while line := lines.match(text, position):
        indent = len(line[1]) + line[2].startswith("- ")
        if indent <= margin and line[2].strip():
            break
        start, position = start or line.start(2), line.end()
    return start or position, position
