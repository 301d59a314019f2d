"""The names under which this process and its servers appear."""

import sys
from functools import cache
from pathlib import Path

from mcp_otel.core.limits import Labels
from mcp_otel.core.request import Server
from mcp_otel.redact.values import clean_name

_labels = Labels(100)
_first_instrumented: str | None = None
_first_served: str | None = None
_unnamed = 0


@cache
def program_name() -> str:
    """Return the name of the script, or of the package that `python -m` runs."""
    path = Path(sys.argv[0] if sys.argv and sys.argv[0][:1] not in ("", "-") else "python")
    return clean_name(path.parent.name if path.stem == "__main__" else path.stem) or "python"


def note_instrumented(server: Server) -> None:
    """Until a request comes, the first server that was instrumented names the service."""
    global _first_instrumented
    _first_instrumented = _first_instrumented or server.given_name


def label(server: Server) -> None:
    """Fix a server's label. Unnamed ones take the program's name, then `-2` and so on."""
    global _first_served, _unnamed
    name = server.given_name
    if not name:
        _unnamed += 1
        name = program_name() + (f"-{_unnamed}" if _unnamed > 1 else "")
    server.label = _labels.admit(clean_name(name))
    _first_served = _first_served or server.label


def service_name() -> str:
    """Return the default `service.name`."""
    return _first_served or clean_name(_first_instrumented or program_name())
