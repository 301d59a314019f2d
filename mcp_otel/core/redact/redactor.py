"""Mask the secrets in a text, by running each module of `secret_shapes` over it.

Matching is linear in the input: every pattern starts at a word boundary and never backtracks, and
the scan resumes after each match. A cheap `in` test goes before each pattern.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes import addresses, redis, tokens
from mcp_otel.core.redact.secret_shapes.assignments import Extent, assigned_secrets
from mcp_otel.core.redact.secret_shapes.command_lines import (
    command_secrets,
    split_command_secrets,
)
from mcp_otel.core.redact.secret_shapes.field_names import names_a_secret
from mcp_otel.core.redact.secret_shapes.folded_lines import BLANK, blanks, folded_secrets
from mcp_otel.core.redact.secret_shapes.markup import marked_up_secrets

MASK = "[REDACTED]"

_FLAG = compiled(r"-(?<![\w-]-)-?[A-Za-z]")
_OUR_NAMESPACES = ("mcp.", "mcp_otel.", "gen_ai.", "jsonrpc.", "network.", "error.", "exception.")
MAX_NAME_CHARS = 128


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


class Redactor:
    """Masks the built-in kinds of secret, and the operator's field names and pattern."""

    def __init__(self, keys: Iterable[str] = (), pattern: re.Pattern[str] | None = None) -> None:
        self._keys = frozenset(map(_normalised, keys))
        self._pattern = pattern
        self._is_secret = lru_cache(maxsize=2048)(self._is_secret_name)

    def is_secret(self, name: str) -> bool:
        """Whether a value under this field name is masked whole."""
        return self._is_secret(name[-MAX_NAME_CHARS:])

    def text(self, text: str) -> str:
        """Return `text` with each secret replaced by the mask."""
        if "\n" in text and (blanked := self._blanked_if_folded(text)):
            return _masked(text, blanks(blanked))
        return self._replace_secrets(text, _masked)

    def lines(self, lines: list[str]) -> list[str]:
        """Return the lines of one message, each with the mask for its part of any secret."""
        text = "\n".join(lines)
        blanked = self._blanked_if_folded(text) or self._replace_secrets(text, _blanked)
        result, start = [], 0
        for line in lines:
            result.append(_masked(line, blanks(blanked[start : start + len(line)])))
            start += len(line) + 1
        return result

    def _blanked_if_folded(self, text: str) -> str | None:
        """Return `text` with every secret blanked, or None if no secret lies across lines."""
        blank = partial(self._replace_secrets, replace=_blanked)
        if not (extents := list(folded_secrets(text, blank))):
            return None
        unfolded = blank(text)
        characters = list(unfolded)
        for start, end in extents:
            characters[start:end] = BLANK * (end - start)
        blanked = "".join(characters)
        return None if blanked == unfolded else blanked

    def _replace_secrets(self, text: str, replace: Callable[[str, Iterable[Extent]], str]) -> str:
        if self._pattern:
            text = replace(
                text, (found.span() for found in self._pattern.finditer(text) if found[0])
            )
        if tokens.has_token(text):
            text = replace(text, tokens.tokens(text))
        if "@" in text:
            text = replace(text, addresses.credentials(text))
            text = replace(text, addresses.bare_credentials(text))
        if "/" in text and addresses.has_path_key(text):
            text = replace(text, addresses.path_keys(text))
        if "oken" in text or "earer" in text or "-Key" in text or "│" in text:
            text = replace(text, tokens.tokens_after_a_name(text))
        if "%40" in text:
            text = replace(text, addresses.encoded_credentials(text))
        if "<" in text:
            text = replace(text, marked_up_secrets(text, self.is_secret))
        if is_redis := redis.has_command(text):
            text = replace(text, redis.passwords(text))
        has_flag = "-" in text and _FLAG.search(text)
        if has_flag or is_redis or "config" in text or "vault" in text or "CONFIG" in text:
            text = replace(text, command_secrets(text, self.is_secret))
        if "arg" in text or "Arg" in text or "Cmd" in text:
            text = replace(text, split_command_secrets(text, self.is_secret))
        has_sign = "=" in text or ":" in text or "->" in text or "→" in text
        if has_flag or has_sign or "'," in text or '",' in text:
            text = replace(text, assigned_secrets(text, self.is_secret))
        if has_flag or "\t" in text or "'" in text or "machine " in text or ":5432:" in text:
            for hint, pattern in tokens.SECRET_AFTER_PHRASE:
                if hint in text:
                    text = replace(text, ((at.end(1), at.end()) for at in pattern.finditer(text)))
        return text

    def _is_secret_name(self, name: str) -> bool:
        # An operator's key `id` covers `user.id`, but must not cover our `jsonrpc.request.id`.
        last = name if name.startswith(_OUR_NAMESPACES) else name.rpartition(".")[2]
        own = {_normalised(name), _normalised(last)}
        return bool(own & self._keys or names_a_secret(name))


def _masked(text: str, extents: Iterable[Extent], *, keep_length: bool = False) -> str:
    pieces, copied = [], 0
    for start, end in extents:
        pieces += [text[copied:start], BLANK * (end - start) if keep_length else MASK]
        copied = end
    return "".join([*pieces, text[copied:]]) if pieces else text


_blanked = partial(_masked, keep_length=True)
