"""Combine the environment and the keywords of `instrument` into one frozen `Settings`.

The environment wins over a keyword, because the operator has the last word. Nothing here
raises on a bad value: a typo in a host's configuration must not stop the server.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mcp_otel.core.setting_values import PARSERS, Budget, Profile, Rate, Root, show


class Settings(NamedTuple):
    """Every setting. The fields before `bridge` apply to the process, the rest to one server."""

    enabled: bool = True
    log_level: str = "info"
    log_format: str = "auto"
    stdout_guard: str = "true"
    redact: bool = True
    redact_keys: tuple[str, ...] = ()
    redact_pattern: re.Pattern[str] | None = None
    libraries: tuple[str, ...] = ()
    history: bool | str = False
    """True for the default folder, or a folder."""
    history_limit: int = 500_000_000
    models: tuple[Profile, ...] = ()
    llm_max_tokens: int | None = None
    llm_budget: Budget | None = None
    roots: tuple[Root, ...] = ()
    caller_key: str | None = None
    bridge: str = "request"
    capture_content: str = "false"
    sampling: str = "allow"
    sampling_limit: Rate | None = None
    on_deprecated: str = "count"
    request_log: str = "failures"
    untraced: tuple[str, ...] = ()
    capture_user: bool = False
    debug_on_failure: bool = False

    @property
    def captures_content(self) -> bool:
        """Whether arguments, results and prompts are recorded, and not just the text of errors."""
        return self.capture_content == "true"


PROCESS_WIDE = Settings._fields[: Settings._fields.index("bridge")]


class Resolution(NamedTuple):
    """The settings, each one's source (`environment`, `keyword` or `default`), and any problems."""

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
    for name, parse in PARSERS.items():
        candidates = (
            ("keyword", name, (keywords or {}).get(name)),
            ("environment", variable(name), environ.get(variable(name))),
        )
        for source, label, given in candidates:
            value = clean(given) if isinstance(given, str) else given
            if value is None or value == "":
                continue
            try:
                values[name], sources[name] = parse(value), source
            except ValueError as error:
                if name in _STRICTEST_WHEN_INVALID:
                    (values[name], result), sources[name] = _STRICTEST_WHEN_INVALID[name], source
                else:
                    result = f"{show(name, values.get(name, _DEFAULTS[name]))!r} applies"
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


_DEFAULTS = Settings._field_defaults
# An operator who mistypes a restriction wanted a restriction.
_STRICTEST_WHEN_INVALID: dict[str, tuple[object, str]] = {
    "sampling": ("deny", "sampling is denied"),
    "sampling_limit": (Rate(0, 1.0), "sampling is denied"),
    "models": ((), "no model is called"),
    "llm_max_tokens": (0, "no model is called"),
    "llm_budget": (Budget(0, 86400.0), "no model is called"),
}
