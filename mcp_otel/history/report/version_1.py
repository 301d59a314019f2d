"""Supply the cause of a request that release 0.2.0 stored, which has no `mcp_otel.cause`.

This is the only module that matches this package's own sentences. They are the sentences of that
release, so they must not follow later changes of wording.
"""

from mcp_otel.core.causes import Cause


def cause_from_reason(reason: str, error_type: object) -> Cause | None:
    """Return the cause, or None if it is not one that the report tells apart."""
    if error_type == "ServerExited":
        return Cause.SERVER_KILLED if "was killed" in reason else Cause.SERVER_EXITED
    return None
