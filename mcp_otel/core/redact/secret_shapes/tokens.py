"""Find the secrets that show by their own form: a vendor's prefix, a JWT, a private key."""

import re
from collections.abc import Iterator

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent
from mcp_otel.core.redact.secret_shapes.field_names import RANDOM_WORD

# `_TOKEN` runs only on a text that has one of these, so every shape in it must contain one.
_TOKEN_HINTS = (
    *("_", "-", "eyJ", "IA", "AIza", "SG.", "ya29.", "hv"),
    *("earer", "EARER", "Basic", ":AA"),
)
_TOKEN = compiled(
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
      | hv[sbr]\.(?=[\w-]{0,24}?(?:[0-9][A-Za-z]|[A-Z]{2}))[\w-]{20,}+       # Vault
    )
    | (?<=[0-9]{6}:)AA[\w-]{30,}+                                           # Telegram
    # A word such as "bearer token" or "Basic authentication" is no credential.
    | (?<=\b[Bb][Ee][Aa][Rr][Ee][Rr]\ )(?![A-Za-z][a-z]{0,14}\.?(?![\w.~+/=-]))[\w.~+/=-]{6,}+
    | (?<=\bBasic\ )(?![A-Za-z][a-z/]*+(?![\w+=]))(?:[A-Za-z0-9+/]{4}){2,}+[A-Za-z0-9+/=]*+
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# Formats with no sign between a name and its value. Each row has a hint that the text must contain,
# and a pattern whose first group is the text before the secret.
SECRET_AFTER_PHRASE = [
    (hint, compiled(pattern))
    for hint, pattern in [
        ("\tFALSE\t", r"(\t(?:TRUE|FALSE)\t[0-9]*+\t[^\t\n]++\t)[^\t\r\n]++"),  # cookies.txt
        ("\tTRUE\t", r"(\tTRUE\t[0-9]*+\t[^\t\n]++\t)[^\t\r\n]++"),
        ("machine ", r"(\bmachine \S++\s++login \S++\s++password )\S++"),  # .netrc
        ("IDENTIFIED ", r"(IDENTIFIED (?:WITH \w++ )?BY ')(?:[^']|'')++"),
        ("PASSWORD '", r"(PASSWORD ')(?:[^']|'')++"),
        ("-stdin", r"""(\becho (?:-n )?["']?)[^\s"'$|]++(?=["']? ?\|[^|\n]{0,200}?-stdin)"""),
        (":5432:", r"(?m)(^[\w.*-]++:5432:[\w*-]++:[\w*-]++:)\S++"),  # .pgpass
    ]
]
_BARE_NAME = compiled(r"(?i)\b(?:token|bearer|api[ _-]key|password|secret)(?:[ \t│]{1,80}+|%20)")


def has_token(text: str) -> bool:
    """Whether `tokens` would find any. Most texts have none, and this is the quicker test."""
    for hint in _TOKEN_HINTS:
        if hint in text:
            return _TOKEN.search(text) is not None
    return False


def tokens(text: str) -> Iterator[Extent]:
    """Yield the extent of each token of a known form."""
    return (found.span() for found in _TOKEN.finditer(text))


def tokens_after_a_name(text: str) -> Iterator[Extent]:
    """Yield each random word that follows a secret's name, after spaces or a table's border."""
    position = 0
    while name := _BARE_NAME.search(text, position):
        word = RANDOM_WORD.match(text, name.end())
        position = (word or name).end()
        if word:
            yield word.span()
