"""The names under which this process and its servers appear."""

import sys
from functools import cache
from pathlib import Path

from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.redact.values import clean_name
from mcp_otel.core.request import Server
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState

MAX_SERVER_NAMES = 20


class _ServerLabels(ProcessState):
    is_per_test = True

    def __init__(self) -> None:
        self.limiter = LabelLimiter(100)
        self.unnamed = 0


class _Service(ProcessState):
    """The service is named after the first server to serve, or until then to be instrumented."""

    name: str | None = None
    version: str | None = None
    is_settled = is_proxied = False
    server_names: tuple[str, ...] = ()


@cache
def program_name() -> str:
    """Return the name of the script, or of the package that `python -m` runs."""
    path = Path(sys.argv[0] if sys.argv and sys.argv[0][:1] not in ("", "-") else "python")
    return clean_name(path.parent.name if path.stem == "__main__" else path.stem) or "python"


def note_instrumented(server: Server) -> None:
    """Name the service after this server for now, unless it has a name."""
    service = runtime.state(_Service)
    service.is_proxied |= server.is_proxied
    if not service.name:
        service.name, service.version = server.given_name, server.version
    name = clean_name(server.given_name or program_name())
    service.server_names = (*dict.fromkeys((*service.server_names, name)),)[:MAX_SERVER_NAMES]


def label(server: Server) -> None:
    """Set a server's label. Unnamed servers take the program's name, then `-2` and so on."""
    labels, service = runtime.state(_ServerLabels), runtime.state(_Service)
    name = server.given_name
    if not name:
        labels.unnamed += 1
        name = program_name() + (f"-{labels.unnamed}" if labels.unnamed > 1 else "")
    server.label = labels.limiter.admit(clean_name(name))
    if not service.is_settled:
        service.name, service.version, service.is_settled = server.label, server.version, True


def is_proxy() -> bool:
    """Say whether this process observes its server from outside."""
    return runtime.state(_Service).is_proxied


def service_name() -> str:
    """Return the default `service.name`."""
    return clean_name(runtime.state(_Service).name or program_name())


def server_names() -> str:
    """Return the names of this process's servers, with commas between them."""
    given = runtime.state(_Service).server_names
    # A server behind the proxy says its own name late, so the first may have changed.
    return ",".join((service_name(), *given[1:])) if given else ""


def service_version() -> str | None:
    """Return the default `service.version`: the one that the server states, if it does."""
    version = runtime.state(_Service).version
    return clean_name(version) if version else None
