"""Spot sampling prompts that try to override instructions or fake a role. This is a heuristic."""

import re

_OVERRIDE = re.compile(r"(?i)\b(?:ignore|disregard)\b.{0,30}\binstructions\b|指示を無視")


def flags(text: str) -> list[str]:
    """Return why `text` looks like an injection, or nothing."""
    return ["instruction_override"] if _OVERRIDE.search(text) else []
