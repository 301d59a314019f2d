"""What a wrapped entry hands to the proxy in its environment.

The proxy reads this before it starts the server, so this module must import little.
"""

import shlex
from collections.abc import MutableMapping
from typing import NamedTuple

from mcp_otel.core.setting_values import PARSERS
from mcp_otel.core.settings import clean

RECORD_VARIABLE, PYTHON_VARIABLE = "_MCP_OTEL_WRAP", "_MCP_OTEL_PYTHON"
HISTORY_VARIABLE = "MCP_OTEL_HISTORY"
_HIDDEN_PREFIX = "_MCP_OTEL_HIDDEN_"  # The launcher's prefix for variables meant for the server.


class WrapRecord(NamedTuple):
    """The value of `_MCP_OTEL_WRAP`, in which `wrap` notes what it did to an entry."""

    created: list[str]
    """The keys that the entry lacked, such as `args` and `env`."""
    settings: dict[str, str]
    """Defaults for the proxy. In version 1, these were also written as variables of the entry."""
    name: str | None = None
    version: int = 2

    @classmethod
    def parse(cls, text: str) -> "WrapRecord":
        """Read a record of either version. Raise `ValueError` if a quote is not closed."""
        version = 2 if text.startswith("v2 ") else 1
        words = shlex.split(text)[1:] if version == 2 else text.split()
        settings = dict(word.split("=", 1) for word in words if "=" in word)
        name = settings.pop("name", None)
        return cls([word for word in words if "=" not in word], settings, name, version)

    def __str__(self) -> str:
        pairs = {"name": self.name or ""} | self.settings
        written = (f"{name}={shlex.quote(value)}" for name, value in pairs.items())
        return " ".join(["v2", *self.created, *written])


def receive(environ: MutableMapping[str, str]) -> str | None:
    """Turn a wrapped entry's environment into the server's, and return the entry's name.

    A setting that the user gave wins over the record's, by whichever way the host passed it on.
    """
    for name in [name for name in environ if name.startswith(_HIDDEN_PREFIX)]:
        environ[name.removeprefix(_HIDDEN_PREFIX)] = environ.pop(name)
    environ.pop(PYTHON_VARIABLE, None)
    try:
        record = WrapRecord.parse(environ.pop(RECORD_VARIABLE, ""))
    except ValueError:
        return None
    if record.version == 1:
        return None
    for name, value in record.settings.items():
        given = clean(environ.get(name, ""))
        # `true` means the folder that `report` reads, which the host's environment may not tell.
        if not given or (name == HISTORY_VARIABLE and _is_true(given)):
            environ[name] = value
    return record.name


def _is_true(history: str) -> bool:
    try:
        return PARSERS["history"](history) is True
    except ValueError:
        return False
