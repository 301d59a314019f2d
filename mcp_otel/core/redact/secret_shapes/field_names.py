"""Tell from a name, in any case or style, whether the value under it is a secret."""

import re

from mcp_otel.core.redact.lazy_regex import compiled

_WORD = compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Wherever one of these stands in a name, it means a secret...
_STRONG = compiled(
    r"""
    (?:pass(?:word|wd|phrase|code)s?|secrets?|credentials?|\bcreds|\bmnemonic|seed\ phrase
      | (?:api|access|priv|private|secret|signing|encryption|decryption|master|account|license
          | subscription|auth|role|admin|hmac|aes|fernet|jwt|shared|webhook|functions)\ ?keys?
      | (?:access|refresh|auth|api|bearer|bot|security)\ ?tokens?
      | shared\ access\ signature | \b(?:ssh|store|key|db)pass | \bpass(?:in|out)
    )\b
    """,
    re.VERBOSE,
)
# ...unless the name ends by saying that it is only about one.
_ABOUT = compiled(
    r"""\ (?:count|len|length|size|type|names?|ids?|arn|ur[il]|file|path|dir|policy|required|stdin
        | error|exception|warning|at|expires\ in|ttl|expiry|expires|expiration|lifetime|seconds|ms
        | days|status|version|scopes?|enabled|endpoint|limit|attempts|method)$""",
    re.VERBOSE,
)
# These mean a secret only at the end of a name, or before words that tell one copy from another.
_WEAK = compiled(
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
_VARIABLE = compiled(r"[A-Z0-9_]+_KEY(?:_(?:[0-9]+|PROD|LIVE|DEV|STAGING|TEST))?|(?i:x-.+-key)")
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
"""In a pair such as `{"name": "Authorization", "value": ...}`, what the first may be called."""
VALUES = frozenset({"value", "values", "val", "parametervalue"})
RANDOM_WORD = compiled(r"""b?["']?(?=[\w-]{0,64}?[0-9][A-Za-z])[\w+=-]{16,}+(?![./]\w)""")
"""A value that is a secret even under a name that leaves that in doubt."""


def names_a_secret(name: str) -> bool:
    """Whether `name` is one of the built-in names for a secret."""
    words = " ".join(_WORD.findall(name)).lower()
    if _ABOUT.search(words):
        return False
    if _VARIABLE.fullmatch(name) and not _LOOKUP_KEY.search(words):
        return True
    return bool(_STRONG.search(words) or _WEAK.search(words))


def is_header(name: str) -> bool:
    """Whether this is plainly the name of an HTTP header."""
    return _HEADER.fullmatch(name) is not None


def is_count(name: str, value: object) -> bool:
    """Whether this is a number of secrets, as in `cookies=3`."""
    plural = name.endswith("s") and not name.endswith("ss")
    return plural and type(value) is int and 0 <= value < 1000
