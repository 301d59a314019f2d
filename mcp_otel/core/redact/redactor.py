"""Find secrets in text, by their shape or by the name they stand under.

Matching is linear in the input: every pattern starts at a word boundary, never gives
characters back, and the scan resumes after what it matched.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes import addresses
from mcp_otel.core.redact.secret_shapes.assignments import Extent, assigned_secrets
from mcp_otel.core.redact.secret_shapes.command_lines import command_secrets
from mcp_otel.core.redact.secret_shapes.field_names import RANDOM_WORD, names_a_secret
from mcp_otel.core.redact.secret_shapes.folded_lines import BLANK, blanks, folded_secrets
from mcp_otel.core.redact.secret_shapes.markup import marked_up_secrets

MASK = "[REDACTED]"

# Most text has none of these, and `in` finds that out sooner than a pattern does.
_TOKEN_HINTS = ("_", "-", "eyJ", "IA", "AIza", "SG.", "ya29.", "earer", "EARER", "Basic", ":AA")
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
    )
    | (?<=[0-9]{6}:)AA[\w-]{30,}+                                           # A Telegram bot's
    # A word such as "bearer token" or "Basic authentication" is no credential.
    | (?<=\b[Bb][Ee][Aa][Rr][Ee][Rr]\ )(?![A-Za-z][a-z]{0,14}\.?(?![\w.~+/=-]))[\w.~+/=-]{6,}+
    | (?<=\bBasic\ )(?![A-Za-z][a-z/]*+(?![\w+=]))(?:[A-Za-z0-9+/]{4}){2,}+[A-Za-z0-9+/=]*+
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# What stands before the secret in formats that have no sign between a name and its value.
_AFTER_A_PHRASE = [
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
_FLAG = compiled(r"-(?<![\w-]-)-?[A-Za-z]")
_OUR_NAMESPACES = ("mcp.", "mcp_otel.", "gen_ai.", "jsonrpc.", "network.", "error.", "exception.")
MAX_NAME = 128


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
        return self._is_secret(name[-MAX_NAME:])

    def text(self, text: str) -> str:
        """Return `text` with each secret replaced by the mask."""
        if "\n" in text and (blanked := self._with_folds(text)):
            return _masked(text, blanks(blanked))
        return self._hide(text, _masked)

    def lines(self, lines: list[str]) -> list[str]:
        """Return the lines of one message, each with the mask for its part of any secret."""
        text = "\n".join(lines)
        blanked = self._with_folds(text) or self._hide(text, _blanked)
        result, start = [], 0
        for line in lines:
            result.append(_masked(line, blanks(blanked[start : start + len(line)])))
            start += len(line) + 1
        return result

    def _with_folds(self, text: str) -> str | None:
        """Return `text` with every secret blanked, if its folds hide any."""
        blank = partial(self._hide, hide=_blanked)
        if not (extents := list(folded_secrets(text, blank))):
            return None
        unfolded = blank(text)
        characters = list(unfolded)
        for start, end in extents:
            characters[start:end] = BLANK * (end - start)
        blanked = "".join(characters)
        return None if blanked == unfolded else blanked

    def _hide(self, text: str, hide: Callable[[str, Iterable[Extent]], str]) -> str:
        if self._pattern:
            text = hide(text, (found.span() for found in self._pattern.finditer(text) if found[0]))
        for hint in _TOKEN_HINTS:
            if hint in text:
                if _TOKEN.search(text):
                    text = hide(text, (found.span() for found in _TOKEN.finditer(text)))
                break
        if "@" in text:
            text = hide(text, addresses.credentials(text))
            text = hide(text, addresses.bare_credentials(text))
        if "/" in text and addresses.has_path_key(text):
            text = hide(text, addresses.path_keys(text))
        if "oken" in text or "earer" in text or "-Key" in text or "│" in text:
            text = hide(text, _after_a_bare_name(text))
        if "%40" in text:
            text = hide(text, addresses.encoded_credentials(text))
        if "<" in text:
            text = hide(text, marked_up_secrets(text, self.is_secret))
        has_flag = "-" in text and _FLAG.search(text)
        if has_flag or "config" in text or "vault" in text:
            text = hide(text, command_secrets(text, self.is_secret))
        if has_flag or "=" in text or ":" in text or "'," in text or '",' in text:
            text = hide(text, assigned_secrets(text, self.is_secret))
        if has_flag or "\t" in text or "'" in text or "machine " in text or ":5432:" in text:
            for hint, pattern in _AFTER_A_PHRASE:
                if hint in text:
                    text = hide(text, ((at.end(1), at.end()) for at in pattern.finditer(text)))
        return text

    def _judge(self, name: str) -> bool:
        # `user.id` falls under a listed `id`, but `jsonrpc.request.id` must not.
        last = name if name.startswith(_OUR_NAMESPACES) else name.rpartition(".")[2]
        own = {_fold(name), _fold(last)}
        return bool(own & self._keys or names_a_secret(name))


def _after_a_bare_name(text: str) -> Iterator[Extent]:
    """Yield each random word that only spaces, or a table's rule, part from a secret's name."""
    position = 0
    while name := _BARE_NAME.search(text, position):
        word = RANDOM_WORD.match(text, name.end())
        position = (word or name).end()
        if word:
            yield word.span()


def _masked(text: str, extents: Iterable[Extent], *, keep_length: bool = False) -> str:
    pieces, copied = [], 0
    for start, end in extents:
        pieces += [text[copied:start], BLANK * (end - start) if keep_length else MASK]
        copied = end
    return "".join([*pieces, text[copied:]]) if pieces else text


_blanked = partial(_masked, keep_length=True)
