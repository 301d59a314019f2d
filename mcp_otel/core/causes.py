"""Why a request did not end `ok`: the values of the attribute `mcp_otel.cause`.

A reason is text for people and may be reworded. Programs read the cause. Histories store these
values, so a value never changes its meaning.
"""

from enum import StrEnum


class Cause(StrEnum):
    """Each group is headed by the outcome that its causes usually have."""

    # rejected
    UNKNOWN_METHOD = "unknown_method"
    UNKNOWN_NAME = "unknown_name"
    """The server has no such tool, prompt or resource."""
    BAD_ARGUMENTS = "bad_arguments"
    BAD_REQUEST = "bad_request"
    """Any other mistake of the caller, such as a wrong header or a missing capability."""

    # failed
    ERROR_RESULT = "error_result"
    """The tool returned an error result, whose text is the reason."""
    UNCAPTURED_ERROR_RESULT = "uncaptured_error_result"
    """The tool returned an error result, whose text the settings keep out of telemetry."""
    DELIBERATE_ERROR = "deliberate_error"
    """The server raised or sent an error on purpose, such as a `ToolError`."""
    REFUSED = "refused"
    """The operator's policy, limit or budget refused something that the request needed."""

    # crashed
    EXCEPTION = "exception"
    SERVER_EXITED = "server_exited"
    """The handler ended the process, or the server behind the proxy exited without answering."""
    SERVER_KILLED = "server_killed"
    """A signal ended the server behind the proxy with the request unanswered."""
    CONNECTION_LOST = "connection_lost"
    """A client lost its connection to the server."""

    # cancelled
    CANCELLED_BY_CLIENT = "cancelled_by_client"
    HUNG_UP = "hung_up"
    """The handler was cancelled with no word from the client. On stdio, the process then ends."""
    TIMED_OUT = "timed_out"
    """A client gave up waiting. Only the client's side of a request can tell."""
    PROCESS_ENDED = "process_ended"
