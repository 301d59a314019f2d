"""The eight MCP log levels, on the number scale of stdlib logging."""

LEVELS = {
    "debug": 10,
    "info": 20,
    "notice": 25,
    "warning": 30,
    "error": 40,
    "critical": 50,
    "alert": 60,
    "emergency": 70,
}
ERROR = LEVELS["error"]
NEVER = 1000
"""A threshold that no level reaches."""

_ALIASES = {"warn": "warning", "fatal": "critical"}


def parse_level(value: object) -> str | None:
    """Return the level that `value` names, ignoring case and space, or None."""
    if not isinstance(value, str):
        return None
    name = value if value in LEVELS else value.strip().lower()
    return name if name in LEVELS else _ALIASES.get(name)


def level_of_number(number: int) -> str:
    """Return the highest level that a stdlib level number reaches."""
    for name, floor in reversed(LEVELS.items()):
        if number >= floor:
            return name
    return "debug"
