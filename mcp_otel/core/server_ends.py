"""Read the fields of the record of a server's end."""

from collections.abc import Mapping

from mcp_otel.core import names

PROGRAM = "mcp_otel.server.program"
CUT_SHORT = "mcp_otel.server.cut_short"


def is_ordinary_end(fields: Mapping[str, object]) -> bool:
    """Say whether a server's exit, whatever its status, only followed the host's goodbye."""
    return (fields.get(names.STEP), fields.get(names.ENDED_BY)) == (names.SERVING, names.BY_HOST)
