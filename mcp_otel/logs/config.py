"""The settings that hold for the whole process, in the form that the hot path reads."""

import os
from collections.abc import Mapping

from mcp_otel.core.levels import LEVELS
from mcp_otel.core.settings import PROCESS_WIDE, Settings, misspelt, resolve
from mcp_otel.redact.secrets import Redactor
from mcp_otel.redact.values import redact_with

settings: Settings
threshold: int
console: bool
problems: list[str]

_keywords: dict[str, object] = {}


def configure(keywords: Mapping[str, object]) -> None:
    """Read the environment again, on top of these keywords and those of earlier calls."""
    global settings, threshold, console, problems
    _keywords.update({name: keywords[name] for name in PROCESS_WIDE if name in keywords})
    settings, _, problems = resolve(_keywords)
    problems += misspelt()
    threshold = LEVELS[settings.log_level]
    redact_with(
        Redactor(settings.redact_keys, settings.redact_pattern) if settings.redact else None
    )
    console = settings.log_format == "console" or (settings.log_format == "auto" and os.isatty(2))


configure({})
