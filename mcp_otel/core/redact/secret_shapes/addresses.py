"""Find the secrets in an address: a URL's user, password and path, and a connection string."""

import re
from collections.abc import Iterator

from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.core.redact.secret_shapes.assignments import Extent

# In each of these patterns, the last group that matched is the secret.

# A password runs to the last @ before the query, as people do not escape the ones in it.
# A long user name with no password, or with a placeholder for one, is a token.
_URL_USERINFO = compiled(
    r"""
    :// (?:
        ([\w%.+=~-]{10,512}+) :(?:[xX]|x-oauth-basic|api_token)?@
      | ([A-Za-z0-9]{32,512}+:[^\s"@/]{1,512}+) @(?![^\s"@?]{0,256}+@)
      | [^\s:/?\#"'\[]{0,256}+ : (?![0-9]{1,5}[/?\#,])
        ((?:[^\s"@:]|:(?!//)){0,512}+(?:@[^\s"@?]{0,256}+(?=@)){0,8}+) @
      | [A-Za-z_][\w.-]{0,64}+ (?<!localhost) : ([0-9]{1,5}/[^\s"@/?]{1,128}+) @(?=[\w.-]++[:/])
      | ([\w%-]{20,512}+ | (?=[\w+=~-]{0,64}?[0-9][A-Za-z]+[0-9])[\w+=~.-]{8,512}+) @
      | (\w{1,64}+) @(?=[\w.-]{0,64}?sentry)
    )
    """,
    re.VERBOSE,
)
# These addresses have no scheme: a parsed URL's netloc, a proxy, Go's MySQL driver and Oracle.
_BEFORE_HOST = compiled(
    r"""
    (?<![\w./@%+\\$-]) (?:(?<!:)|(?<=dsn:|DSN:)) (?:
        netloc=b?'(?:[^'@:]{0,256}+:|(?=[^'@]{20}))
        ((?:[^'@]{0,512}+@(?=[^'@]{0,512}+@)){0,8}+[^'@]{0,512}+) @
      | (?!(?i:dsn|mailto|sips?|xmpp|acct|from|to|b?cc|e?mail|contact|owner|author|group
            | serviceAccount|npm|jsr|pkg|github|workspace):
            | user:[a-z.]++@[\w-]++\.[a-z.]++(?![:/\w-]))
        (?:[A-Za-z_][\w.%-]{0,63}+|(?<=['"])) : (?![/:])
        ((?:[^\s"'@]{1,128}+@){0,3}[^\s"'@]{1,128}+)
        @(?!sha[0-9]++:|(?:latest|main|master|v[0-9]++)\b)
        (?=[A-Za-z(/\[]|[0-9]++\.[0-9]++\.[0-9]++\.)
      | (?:jdbc:oracle:\w++:|(?:sqlplus|sqlldr|expdp|impdp|rman)\ (?:-\w++\ |target\ ){0,3}+)
        \w++ / ("[^"]{1,128}+"|[^\s"'@]{1,128}+) @
      | \w{1,64}+ / ("[^"]{1,128}+"|[^\s"'@/]{1,128}+)
        @(?=//|\((?i:description)|[\w.-]{1,256}+:[0-9]{4}\b|localhost\b
            | (?:[\w.-]{1,256}+/)?(?i:orcl|xe\b|xepdb|freepdb))
    )
    """,
    re.VERBOSE,
)
# A word in a path has no digit or capital in its middle, and a key nearly always has.
_KEY = r"(?=[\w-]{0,64}?(?:[0-9][A-Za-z]|[a-z][A-Z]{2}|[A-Za-z][0-9]{3}))[\w=-]{16,}+(?!\.\w)"
# Many clients log a path without its host, so the path alone decides wherever it can.
_IN_PATH = compiled(
    rf"""
    / (?:
        bot[0-9]{{3,16}}+(?::|%3[Aa]) ([\w-]++)                                  # Telegram
      | (?:services|workflows|triggers)/ ([TE][A-Z0-9]{{2,16}}+/[A-Z0-9]{{3,20}}+/[\w/]++)  # Slack
      | (?<=hooks\.slack\.com/)services/ ([\w/]++)
      | api/(?:v[0-9]++/)?(?:webhooks|interactions)/[0-9]++/ ([\w.-]++)          # Discord
      | IncomingWebhook/ ([\w/-]++)                                              # Teams
      | hooks/(?:catch|standard)/[0-9]++/ ([\w,-]++)                             # Zapier
      | with/key/ ([\w-]++)                                                      # IFTTT
      | v[0-9]{{1,2}}+/ (?=[\w]{{20}}|[\w-]{{0,32}}?[A-Z]) ({_KEY})              # Infura, Alchemy
      | (?i:(?:api|access|auth)[_-]?(?:key|token)|key|token|secret|password|(?:web)?hooks?|mcp/s
          | reset|reset[_-]password|password[_-]reset|magic[_-]link|receiver/v1/http)/ ({_KEY})
      | /(?:[\w-]{{1,64}}+\.){{0,4}}?
        (?:infura|alchemy|alchemyapi|quiknode|ankr|chainstack|getblock|blastapi|hc-ping
          | exchangerate-api|pirateweather|hooks?(?:\.\w++){{1,2}}?)
        \.[a-z]++/ (?<!www\.alchemy\.com/) (?:[a-z0-9_]{{1,12}}+/){{0,3}}
        ((?![a-z-]{{0,64}}[a-z]-[a-z-]*+(?!\w))[\w-]{{16,}}+)
    )
    """,
    re.VERBOSE | re.ASCII,
)
# A URL is percent-encoded when it stands in the query of another.
_PERCENT_ENCODED_URL = compiled(r"%3A%2F%2F[\w.-]{0,256}+%3A((?:[\w.~-]|%(?!40|2F)){1,512}+)%40")


def credentials(text: str) -> Iterator[Extent]:
    """Yield the extent of each password or token in the user part of a URL."""
    return _last_groups(_URL_USERINFO, text)


def bare_credentials(text: str) -> Iterator[Extent]:
    """Yield the extent of each password in `user:password@host` or `user/password@host`."""
    return _last_groups(_BEFORE_HOST, text)


def encoded_credentials(text: str) -> Iterator[Extent]:
    """Yield the extent of each password in a percent-encoded URL."""
    return _last_groups(_PERCENT_ENCODED_URL, text)


def has_path_key(text: str) -> bool:
    """Whether `path_keys` would find any. Most paths have none, and this is the quicker test."""
    return _IN_PATH.search(text) is not None


def path_keys(text: str) -> Iterator[Extent]:
    """Yield the extent of each key in a URL's path."""
    return _last_groups(_IN_PATH, text)


def _last_groups(pattern: re.Pattern[str], text: str) -> Iterator[Extent]:
    extents = (found.span(found.lastindex or 0) for found in pattern.finditer(text))
    return ((start, end) for start, end in extents if end > start)
