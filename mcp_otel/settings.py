"""The environment and the keywords of `instrument`, as one frozen object.

The environment wins over a keyword, because the operator has the last word. Nothing here
raises on a bad value: a typo in a host's configuration must not stop the server.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from mcp_otel.levels import LEVELS, level_of_number, parse_level


class Rate(NamedTuple):
    """So many events in so many seconds."""

    events: int
    period_s: float


class Settings(NamedTuple):
    """Every setting. The first seven hold for the process, the rest for one server."""

    enabled: bool = True
    log_level: str = "info"
    log_format: str = "auto"
    stdout_guard: bool = True
    redact: bool = True
    redact_keys: tuple[str, ...] = ()
    redact_pattern: re.Pattern[str] | None = None
    bridge: str = "request"
    capture_content: bool = False
    sampling: str = "allow"
    sampling_limit: Rate | None = None
    on_deprecated: str = "count"


PROCESS_WIDE = Settings._fields[:7]


class Resolution(NamedTuple):
    """Settings, where each came from (`environment`, `keyword`, `default`), and what was wrong."""

    settings: Settings
    sources: dict[str, str]
    problems: list[str]


def variable(name: str) -> str:
    """Return the environment variable of a setting."""
    return f"MCP_OTEL_{name.upper()}"


def clean(text: str) -> str:
    """Strip the spaces, CR and BOM that an env file or a host's configuration leaves on a value."""
    return text.replace("\ufeff", "").strip()


def resolve(
    keywords: Mapping[str, object] | None = None, environ: Mapping[str, str] = os.environ
) -> Resolution:
    """Combine the environment, keywords and defaults. An empty value or None means unset."""
    values: dict[str, Any] = {}
    sources = dict.fromkeys(Settings._fields, "default")
    problems = []
    for name, parse in _PARSERS.items():
        offers = (
            ("keyword", name, (keywords or {}).get(name)),
            ("environment", variable(name), environ.get(variable(name))),
        )
        for source, label, offer in offers:
            value = clean(offer) if isinstance(offer, str) else offer
            if value is None or value == "":
                continue
            try:
                values[name], sources[name] = parse(value), source
            except ValueError as error:
                if name in _DENY_WHEN_BAD:
                    values[name], sources[name] = _DENY_WHEN_BAD[name], source
                    result = "sampling is denied"
                else:
                    result = f"{show(values.get(name, Settings._field_defaults[name]))!r} applies"
                problems.append(f"{label}={value!r:.80} is not valid, so {result}. Use {error}.")
    return Resolution(Settings(**values), sources, problems)


def misspelt(environ: Mapping[str, str] = os.environ) -> Iterator[str]:
    """Describe each variable that has our prefix and is no setting."""
    known = [variable(name) for name in Settings._fields]
    for name in sorted(environ):
        if name.upper().startswith(variable("")) and name not in known:
            from difflib import get_close_matches

            nearest = get_close_matches(name.upper(), known, n=1, cutoff=0)[0]
            yield f"{name} is not a setting and has no effect. The nearest is {nearest}."


def show(value: object) -> str:
    """Spell a setting's value as it would be typed in the environment."""
    match value:
        case bool():
            return str(value).lower()
        case None | ():
            return "none"
        case Rate(events, period_s):
            return f"{events}/{next(unit for unit, s in _PERIODS.items() if s == period_s)}"
        case tuple():
            return ",".join(value)
        case re.Pattern():
            return str(value.pattern)
    return str(value)


_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_PERIODS = {"second": 1.0, "minute": 60.0, "hour": 3600.0, "day": 86400.0}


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
    """A space may part two names or be within one. A wrong guess would leak, so both count."""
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
    if found:
        for unit, period_s in _PERIODS.items():
            if f"{unit}s".startswith(found[2]):  # m, min, minute, minutes
                return Rate(int(found[1]), period_s)
    raise ValueError("a count per second, minute, hour or day, such as 10/minute")


def _limit(value: object) -> Rate | None:
    return None if str(value).lower() == "none" else parse_rate(value)


_PARSERS: dict[str, Callable[[object], object]] = {
    "enabled": _boolean,
    "log_level": _level,
    "log_format": _choice("auto", "json", "console"),
    "stdout_guard": _boolean,
    "redact": _boolean,
    "redact_keys": _keys,
    "redact_pattern": _pattern,
    "bridge": _choice("request", "session", "off", true="request", false="off"),
    "capture_content": _boolean,
    "sampling": _choice("allow", "deny", true="allow", false="deny"),
    "sampling_limit": _limit,
    "on_deprecated": _choice("count", "error"),
}
# An operator who mistypes a restriction wanted a restriction.
_DENY_WHEN_BAD = {"sampling": "deny", "sampling_limit": Rate(0, 1.0)}
