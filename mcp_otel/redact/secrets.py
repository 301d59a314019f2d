"""Find secrets in text, by their shape or by the name they stand under.

Matching is linear in the input: every pattern starts at a word boundary, never gives
characters back, and the scan resumes after what it matched.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

MASK = "[REDACTED]"

# Most text has none of these, and is done after one search.
_MAY_HOLD_TOKEN = re.compile(r"[_-]|eyJ|A[KS]IA|AIza|SG\.|ya29\.|earer|EARER|Basic|hooks\.slack")
_TOKEN = re.compile(
    r"""
    -----BEGIN[ A-Z0-9]{0,30}PRIVATE\ KEY[ A-Z]{0,10}-----.*?(?:-----END[ A-Z0-9]{0,50}-----|\Z)
    | (?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%3D)|(?<=%20)) (?:
        eyJ[\w-]{5,}+\.[\w-]{2,}+\.[\w.-]*+                                  # JWT
      | (?:sk|xai|glpat|xox[a-z]|xapp|pplx|tvly)-[\w-]{16,}+
      | (?:gh[pousr]|hf|npm|gsk|r8|ntn|whsec|shpat|dop_v1|lin_api)_[A-Za-z0-9]{20,}+
      | (?:github_pat|glsa|glc|sntrys|sntryu)_[\w=]{20,}+
      | [sr]k_(?:live|test)_\w{10,}+
      | pypi-AgE[\w-]{20,}+
      | A[KS]IA[A-Z0-9]{16}
      | AIza[\w-]{30,}+
      | (?:SG|ya29)\.[\w.-]{20,}+
    )
    | (?<=hooks\.slack\.com/services/)[\w/]++
    # A word such as "bearer token" or "Basic authentication" is no credential.
    | (?<=\b[Bb][Ee][Aa][Rr][Ee][Rr]\ )(?![A-Za-z][a-z]{0,14}\.?(?![\w.~+/=-]))[\w.~+/=-]{6,}+
    | (?<=\bBasic\ )(?![A-Za-z][a-z/]*+(?![\w+=]))(?:[A-Za-z0-9+/]{4}){2,}+[A-Za-z0-9+/=]*+
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# A password runs to the last @ before the query, as people do not escape the ones in it.
# A long user name with no password is a token.
_URL_PASSWORD = re.compile(
    r"""
    (://[^\s:/?\#"'\[]{0,256}+:)(?![0-9]{1,5}[/?\#,])
        (?:[^\s"@:]|:(?!//)){1,512}+(?:@[^\s"@?]{0,256}+(?=@)){0,8}+(?=@)
    | (://)[\w%-]{20,512}+(?=@)
    """,
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(
    r"""
    (?<![\w.-]) (?:
        (?P<flag>--[\w-]++)\ (?!-)
      | (?P<key>(?:(?i:api|access|secret|private)\ )?[\w.-]++) (?:
            (?:\\{0,3}["'])?\]?[ \t]{0,40}+(?:=>|=(?!=)|:(?![:/]))[ \t]{0,40}+
          | ["'],\ ?(?=b?["'][^"']{0,4096}+["']\))                           # ("name", "value")
        )
    )
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(
    r"""b?(?:"((?:[^"\\]|\\.?)*+)|'((?:[^'\\]|\\.?)*+)|(?P<quote>\\{1,3}["'])(.*?)(?=(?P=quote)|\Z))""",
    re.DOTALL,
)
_BARE = re.compile(r"""(?:[^\s&"']|&(?![\w.-]{1,64}=)|["'](?=\w))++""")
_REST_OF_HEADER = re.compile(r"""(?:="[^"\r\n]{1,512}+"|[^\r\n"'&]|&(?![\w.-]{1,64}=))++""")
_BRACKET = re.compile(r"[\[\]{}()]")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"""
    (?:pass(?:word|wd|phrase|code)s?|secrets?|credentials?)
        (?!.*\ (?:count|len|length|size|type|name|id|arn|url|file|path|dir|policy|required)$)\b
    | (?:\b(?:pwd|pass(?<=\ pass)|auth|jwt|bearer|otp)|authorization|cookies?
        | (?:api|access|private|secret|signing|encryption|master|account|license|subscription)
            \ ?keys?
        | (?:access|refresh|auth|api)\ tokens
        | (?<!page\ )(?<!next\ )(?<!progress\ )(?<!continuation\ )(?<!per\ )(?<!first\ )token
      )(?:\ (?:value|header|string|str|raw|pem))?$
    | ^pass$
    """,
    re.VERBOSE,
)
_SECRET_IN_QUERY = {"key", "sig", "signature", "x-amz-signature", "x-goog-signature", "code"}
_OUR_NAMESPACES = ("mcp.", "mcp_otel.", "gen_ai.", "jsonrpc.", "network.", "error.", "exception.")
_LONGEST_NAME = 128


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


class Redactor:
    """Masks the built-in kinds of secret, plus the operator's field names and pattern."""

    def __init__(self, keys: Iterable[str] = (), pattern: re.Pattern[str] | None = None) -> None:
        self._keys = frozenset(map(_fold, keys))
        self._pattern = pattern
        self._is_secret = lru_cache(maxsize=2048)(self._judge)

    def is_secret(self, name: str) -> bool:
        """Whether a value under this field name is masked whole."""
        return self._is_secret(name[-_LONGEST_NAME:])

    def text(self, text: str) -> str:
        """Return `text` with each secret replaced by the mask."""
        if self._pattern:
            text = self._pattern.sub(lambda found: found[0] and MASK, text)
        if _MAY_HOLD_TOKEN.search(text):
            text = _TOKEN.sub(MASK, text)
        if "@" in text:
            text = _URL_PASSWORD.sub(rf"\1\2{MASK}", text)
        if "=" in text or ":" in text or "--" in text or "')" in text or '")' in text:
            text = self._assignments(text)
        return text

    def _judge(self, name: str) -> bool:
        # `user.id` falls under a listed `id`, but `jsonrpc.request.id` must not.
        last = name if name.startswith(_OUR_NAMESPACES) else name.rpartition(".")[2]
        own = {_fold(name), _fold(last)}
        return bool(own & self._keys or _SECRET_NAME.search(_words(name)))

    def _assignments(self, text: str) -> str:
        pieces, copied, position = [], 0, 0
        while found := _ASSIGNMENT.search(text, position):
            position = found.end()
            name = found["key"] or found["flag"]
            in_query = text[found.start() - 1 : found.start()] in ("?", "&")
            if self.is_secret(name) or (in_query and name.lower() in _SECRET_IN_QUERY):
                start, position = _value_at(text, position, name)
                if position > start:
                    pieces += [text[copied:start], MASK]
                    copied = position
        return "".join([*pieces, text[copied:]]) if pieces else text


def _value_at(text: str, start: int, name: str) -> tuple[int, int]:
    """Return the extent of the value that begins at `start`, without its quotes."""
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    if text.startswith(("[", "{", "("), start):
        depth = 0
        for bracket in _BRACKET.finditer(text, start):
            depth += 1 if bracket[0] in "[{(" else -1
            if depth == 0:
                return start, bracket.end()
        return start, len(text)
    is_header = name.lower().endswith(("authorization", "cookie"))
    bare = (_REST_OF_HEADER if is_header else _BARE).match(text, start)
    return start, start + len(bare[0].rstrip(",;)} ")) if bare else start
