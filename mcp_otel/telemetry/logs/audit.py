"""The audit record of a sampling exchange. It ignores the log level and skips the client."""

import json
from collections.abc import Mapping

from mcp_otel.core import names
from mcp_otel.core.redact.values import clean_fields
from mcp_otel.core.request import CallView
from mcp_otel.process import keyed_hash
from mcp_otel.telemetry.logs import pipeline


def write(
    outcome: str,
    model: str | None,
    client: str | None,
    details: Mapping[str, object],
    call: CallView | None,
) -> None:
    """Write one exchange's record, with the server and the tool of the request that asked."""
    fields = {
        names.CLIENT: client or names.UNKNOWN,
        names.LLM_MODEL: model or names.UNKNOWN,
        names.LLM_OUTCOME: outcome,
        **details,
    }
    level = "warning" if names.LLM_FLAGS in details else "info"
    pipeline.write(level, "sampling exchange", names.AUDIT_LOGGER, clean_fields(fields), call)


def prompt_digest(system: str, messages: object) -> str | None:
    """Return the keyed hash by which the audit records of one prompt can be matched."""
    return keyed_hash.digest(json.dumps([system, messages], sort_keys=True, default=str).encode())
