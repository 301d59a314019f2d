"""Judge and word a start that failed, or a death, from the fields of its record."""

from dataclasses import dataclass

from mcp_otel.core import names
from mcp_otel.core.text import exit_phrase
from mcp_otel.history.otlp.items import Json
from mcp_otel.history.report import health
from mcp_otel.history.report.health import Note
from mcp_otel.history.report.scan import EndedRequest
from mcp_otel.history.views import formatting

_PLACES = {names.LIFESPAN: "in its lifespan", names.HANDSHAKE: "with no answer to the handshake"}


@dataclass(slots=True)
class ServerEnd:
    """A start that failed or is overdue, or a death."""

    time_ns: int
    state: str
    note: Note
    status: int | None = None
    names_request: bool = False

    def is_like(self, other: "ServerEnd") -> bool:
        """Say whether two ends have the same cause."""
        has_same_words = self.note.evidence == other.note.evidence
        return has_same_words and (self.state, self.status) == (other.state, other.status)


def is_first_handshake(request: EndedRequest) -> bool:
    """Say whether a request is part of a start. Over HTTP, any client may shake hands later."""
    return request.target.method == "initialize" and request.get(names.TRANSPORT) == "pipe"


def end_of(server: str, time_ns: int, fields: Json) -> ServerEnd:
    """Judge an end. A record of release 0.2.0 has only an exit status and the last lines."""
    step, status = fields.get(names.STEP, names.SERVING), fields.get(names.EXIT_CODE)
    last_line = str(fields.get("stderr", "")).rstrip().rpartition("\n")[2]
    said = str(fields.get(names.LAST_SAID, last_line))
    took = formatting.duration(float(fields.get(names.DURATION_MS, 0)))
    place = _PLACES.get(step, "while it started")
    ended_by = fields.get(names.ENDED_BY)
    if step == names.LAUNCH:
        summary, said = "could not be run", str(fields.get(names.ENDING_REASON, ""))
    elif ended_by == names.BY_NOBODY:
        summary = f"is still waiting after {took}, {place}"
    elif ended_by == names.BY_HOST:
        summary = f"was stopped after {took} {place}"
    elif ended_by == names.BY_KILL:
        summary = f"was killed after {took} {place}"
    elif status is not None:
        summary = exit_phrase(int(status)) + ("" if step == names.SERVING else f" after {took}")
    else:
        summary = "raised an exception" + ("" if step == names.SERVING else f" {place}")
    if not said and step == names.HANDSHAKE:
        summary += ", and said nothing"
    state = health.DIED if step == names.SERVING else health.NEVER_STARTED
    return ServerEnd(time_ns, state, Note(server, summary, said), status)
