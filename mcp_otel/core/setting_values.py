"""Parse each setting from what people type, and format it for display."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from mcp_otel.core.levels import LEVELS, level_of_number, parse_level

_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_PERIODS_S = {"second": 1.0, "minute": 60.0, "hour": 3600.0, "day": 86400.0}
_PERIODS_S |= {"week": 7 * 86400.0, "month": 30 * 86400.0}
_UNIT_BYTES = {
    "B": 1,
    "KB": 10**3,
    "MB": 10**6,
    "GB": 10**9,
    "KIB": 2**10,
    "MIB": 2**20,
    "GIB": 2**30,
}


class Rate(NamedTuple):
    """A number of events for each period."""

    events: int
    period_s: float


class Budget(NamedTuple):
    """An amount of US dollars for each period."""

    dollars: float
    period_s: float


class Profile(NamedTuple):
    """A logical name for a list of models: the preferred one, then its fallbacks."""

    name: str
    models: tuple[str, ...]


class Root(NamedTuple):
    """A logical name for a folder."""

    name: str
    folder: str


def show(name: str, value: object) -> str:
    """Format a setting's value as it would be typed in the environment."""
    match value:
        case str() if name == "caller_key":
            return "[REDACTED]"
        case int() if name == "history_limit":
            unit = next(unit for unit in ("GB", "MB", "KB", "B") if value % _UNIT_BYTES[unit] == 0)
            return f"{value // _UNIT_BYTES[unit]}{unit}"
        case bool():
            return str(value).lower()
        case None | ():
            return "none"
        case Rate(amount, period_s) | Budget(amount, period_s):
            return f"{amount:.12g}/{next(unit for unit, s in _PERIODS_S.items() if s == period_s)}"
        case Profile(profile, models):
            return f"{profile}={'|'.join(models)}"
        case Root(root, folder):
            return f"{root}={folder}"
        case tuple():
            return ",".join(show(name, item) for item in value)
        case re.Pattern():
            return str(value.pattern)
    return str(value)


def _boolean(value: object) -> bool:
    word = str(value).lower()
    if word not in _TRUE + _FALSE:
        raise ValueError("true or false (or 1/0, yes/no, on/off)")
    return word in _TRUE


def _choice(*choices: str, true: str = "", false: str = "") -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).lower()
        word = true if word in _TRUE else false if word in _FALSE else word
        if word not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return word

    return parse


def _level(value: object) -> str:
    level = level_of_number(value) if type(value) is int else parse_level(value)
    if level is None:
        raise ValueError(f"one of {', '.join(LEVELS)}")
    return level


def _keys(value: object) -> tuple[str, ...]:
    names = _split_names(value) if isinstance(value, str) else value
    if not isinstance(names, Iterable):
        raise ValueError("a comma-separated list of field names")
    return tuple(filter(None, (str(name).strip().lower() for name in names)))


def _split_names(text: str) -> Iterator[str]:
    """Split a list of names. A space may separate two or be inside one, so yield both readings."""
    for name in re.split(r"""[,;\n"']""", text.removeprefix("[").removesuffix("]")):
        yield from dict.fromkeys([name.strip(), *name.split()])


def _pattern(value: object) -> re.Pattern[str]:
    try:
        return value if isinstance(value, re.Pattern) else re.compile(str(value))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"a regular expression ({error})") from None


def parse_rate(value: object) -> Rate:
    """Read a rate such as `10/minute`; a `ValueError` says what is expected."""
    found = re.fullmatch(r"([0-9]{1,9})\s*/\s*([a-z]+)", str(value).strip().lower())
    if found and (period_s := _period_s(found[2])):
        return Rate(int(found[1]), period_s)
    raise ValueError("a count per second, minute, hour or day, such as 10/minute")


def _period_s(word: str) -> float | None:
    """Read `m`, `min`, `minute` or `minutes`."""
    return next((s for unit, s in _PERIODS_S.items() if f"{unit}s".startswith(word)), None)


def _budget(value: object) -> Budget:
    form = r"\$?\s*([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)\s*(?:usd|\$)?\s*/\s*([a-z]{2,}|[hdw])"
    found = re.fullmatch(form, str(value).lower())
    if found and (period_s := _period_s(found[2])):
        return Budget(float(found[1]), period_s)
    raise ValueError("US dollars per hour, day, week or month, such as 5/day or 0.50/hour")


def _tokens(value: object) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(value)):
        raise ValueError("a whole number of tokens, such as 1000")
    return int(str(value))


def _size(value: object) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)\s*([KMG]I?)?(B?)", str(value).upper())
    # A bare 500 may mean megabytes, and read as bytes it would empty the history.
    is_clear = found and (found[2] or found[3] or float(found[1]) >= 100_000)
    if found and is_clear and (size := int(float(found[1]) * _UNIT_BYTES[f"{found[2] or ''}B"])):
        return size
    raise ValueError("a size with its unit, such as 500MB or 2GB")


def _history(value: object) -> bool | str:
    word = str(value).lower()
    return word in _TRUE if word in _TRUE + _FALSE else str(value)


def _words(value: object) -> tuple[str, ...]:
    words = re.split(r"""[\s,;"'\[\]]+""", value) if isinstance(value, str) else value
    if not isinstance(words, Iterable):
        raise ValueError("a comma-separated list")
    return tuple(dict.fromkeys(filter(None, (str(word).strip() for word in words))))


def _pairs(value: object, advice: str) -> dict[str, str]:
    """Read `a=x, b=y`. A path may hold a comma, so only a comma before a name separates pairs."""
    if isinstance(value, Mapping):
        pairs = [(str(name), str(text)) for name, text in value.items()]
    else:
        items = re.split(r"[,;\n](?=\s*[\w.-]+\s*=)", str(value).rstrip(",; "))
        pairs = [item.partition("=")[::2] for item in items]
    named = {name.strip().lower(): text.strip() for name, text in pairs}
    if not all(re.fullmatch(r"[\w.-]+", name) and text for name, text in named.items()):
        raise ValueError(advice)
    if len(named) < len(pairs):
        raise ValueError("each name only once")
    return named


def _models(value: object) -> tuple[Profile, ...]:
    advice = "profiles such as fast=openai-chat:gpt-4o-mini, balanced=anthropic:A|openai:B"
    profiles = []
    for name, text in _pairs(value, advice).items():
        found = [re.fullmatch(r"\s*([\w/-]+)\s*:\s*([^\s,=]+)\s*", m) for m in text.split("|")]
        if not all(found):
            raise ValueError(advice)
        profiles.append(Profile(name, tuple(f"{m[1].lower()}:{m[2]}" for m in found if m)))
    return tuple(profiles)


def _roots(value: object) -> tuple[Root, ...]:
    named = _pairs(value, "named folders, such as docs=/srv/docs, src=/srv/src")
    return tuple(Root(name, folder) for name, folder in named.items())


def _or_none(parse: Callable[[object], object], none: object = None) -> Callable[[object], object]:
    return lambda value: none if str(value).lower() == "none" else parse(value)


PARSERS: dict[str, Callable[[object], object]] = {
    "enabled": _boolean,
    "log_level": _level,
    "log_format": _choice("auto", "json", "console"),
    "stdout_guard": _choice("true", "false", "always", true="true", false="false"),
    "redact": _boolean,
    "redact_keys": _keys,
    "redact_pattern": _pattern,
    "libraries": _or_none(lambda value: tuple(word.lower() for word in _words(value)), ()),
    "history": _history,
    "history_limit": _size,
    "models": _or_none(_models, ()),
    "llm_max_tokens": _or_none(_tokens),
    "llm_budget": _or_none(_budget),
    "roots": _or_none(_roots, ()),
    "caller_key": str,  # Any key is accepted, because a warning would quote it.
    "bridge": _choice("request", "session", "off", true="request", false="off"),
    "capture_content": _choice("false", "errors", "failures", "true", true="true", false="false"),
    "sampling": _choice("allow", "deny", "fallback", "provider", true="allow", false="deny"),
    "sampling_limit": _or_none(parse_rate),
    "on_deprecated": _choice("count", "error"),
    "request_log": _choice("failures", "all"),
    "untraced": _or_none(_words, ()),
    "capture_user": _boolean,
    "debug_on_failure": _boolean,
}
