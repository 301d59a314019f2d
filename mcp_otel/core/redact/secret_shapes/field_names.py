"""Tell from a name, in any case or style, whether the value under it is a secret."""

import re

from mcp_otel.core.redact.lazy_regex import compiled

_WORD = compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These words mark a secret wherever they stand in a name.
_SECRET_ANYWHERE = compiled(
    r"""
    (?:pass(?:word|wd|phrase|code)s?|secrets?|credentials?|\bcreds|\bmnemonic|seed\ phrase
      | (?:api|access|priv|private|secret|signing|encryption|decryption|master|account|license
          | subscription|auth|role|admin|hmac|aes|fernet|jwt|shared|webhook|functions)\ ?keys?
      | (?:access|refresh|auth|api|bearer|bot|security)\ ?tokens?
      | shared\ access\ signature | \b(?:ssh|store|key|db|require)pass
      | masterauth | \bpass(?:in|out)
    )\b
    """,
    re.VERBOSE,
)
# A name that ends in one of these words describes a secret and holds none, as `password_file` does.
_METADATA_SUFFIX = compiled(
    r"""\ (?:count|len|length|size|type|names?|ids?|arn|ur[il]|file|path|dir|policy|required|stdin
        | error|exception|warning|at|expires\ in|ttl|expiry|expires|expiration|lifetime|seconds|ms
        | days|status|version|scopes?|enabled|endpoint|limit|attempts|method)$""",
    re.VERBOSE,
)
# These words mark a secret only at the end of a name, or before a qualifier such as `prod`.
_SECRET_AT_END = compiled(
    r"""
    (?:\b(?:pwd|(?<=\ )(?:pass|pw|pat)|auth|jwt|bearer|t?otp|cv[cv]|psk|(?:j|php)?sess(?:ion)?id)
      | authorization | cookies?(?:\ ?jar)? | ^pass | ^connect\ sid
      | client\ assertion | code\ verifier
      | (?:openai|anthropic|gemini|stripe|sendgrid|mailgun|supabase|app|client|consumer|service
          | deploy|ssh|tls|ssl)\ ?key
      | (?<!page\ )(?<!next\ )(?<!progress\ )(?<!continuation\ )(?<!per\ )(?<!first\ )token
    )
    (?:\ (?:value|header|string|str|raw|pem|b|base|hex|json|data|plain|v|prod|production|live|dev
        | development|staging|stage|test|qa|uat|sandbox|local|ci|old|new|primary|secondary|backup
        | default|admin|ro|rw|readonly|eu|us))*$
    """,
    re.VERBOSE,
)
# A variable or a header that ends in KEY holds a secret, unless it is a key to look things up by.
_ENDS_IN_KEY = compiled(r"[A-Z0-9_]+_KEY(?:_(?:[0-9]+|PROD|LIVE|DEV|STAGING|TEST))?|(?i:x-.*\bkey)")
_LOOKUP_KEY = compiled(
    r"""\b(?:sort|primary|foreign|partition|range|hash|cache|object|s|row|routing|idempotency|unique
        | public|publishable|index|lookup|group|shard|project|issue|space|config|state|lock|dedupe?
        | redis|message|metadata|field|file|blob|item|context|bucket|tag|label|id)\ key\b""",
    re.VERBOSE,
)
_HEADER = compiled(
    r"""(?i:(?:proxy-)?authorization | set-cookie | api-key | user-agent | host | origin | referer
    | accept | (?:x|accept|content|cache|mcp)-[a-z-]{2,64}) | Cookie""",
    re.VERBOSE,
)

LABELS = frozenset({"name", "key", "header", "field", "variable", "parameterkey"})
"""The keys that may hold the name in a pair such as `{"name": "Authorization", "value": ...}`."""
VALUES = frozenset({"value", "values", "val", "parametervalue"})
"""The keys that may hold the value in such a pair."""
RANDOM_WORD = compiled(r"""b?["']?(?=[\w-]{0,64}?[0-9][A-Za-z])[\w+=-]{16,}+(?![./]\w)""")
"""Matches a value that looks random enough to be masked under an ambiguous name."""


def names_a_secret(name: str) -> bool:
    """Whether `name` is one of the built-in names for a secret."""
    words = " ".join(_WORD.findall(name)).lower()
    if _METADATA_SUFFIX.search(words):
        return False
    if _ENDS_IN_KEY.fullmatch(name) and not _LOOKUP_KEY.search(words):
        return True
    return bool(_SECRET_ANYWHERE.search(words) or _SECRET_AT_END.search(words))


def always_names_a_secret(name: str) -> bool:
    """Whether `name` has no everyday meaning besides a secret, as `token` and `auth` have."""
    return is_header(name) or bool(_SECRET_ANYWHERE.search(" ".join(_WORD.findall(name)).lower()))


def is_header(name: str) -> bool:
    """Whether `name` is clearly the name of an HTTP header."""
    return _HEADER.fullmatch(name) is not None


def is_count(name: str, value: object) -> bool:
    """Whether `value` is only a count of secrets, as in `cookies=3`."""
    plural = name.endswith("s") and not name.endswith("ss")
    return plural and type(value) is int and 0 <= value < 1000
