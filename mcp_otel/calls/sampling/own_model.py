"""The way in which the server's own model answers a sampling request.

This package does not import `mcp_otel.llm`, so `outputs` hands it `new_completion`.
"""

from collections.abc import Callable
from typing import Any, Protocol

from mcp_otel.core.protocol import Json


class SamplingCompletion(Protocol):
    """One request to the server's own models. Its fields are valid even after a cancellation."""

    model: str | None
    outcome: str
    failure: str
    audit: dict[str, Any]

    async def answer_sampling(self) -> Json | None:
        """Return the `CreateMessageResult`, or None with the reason in `failure`."""


new_completion: Callable[[Json, Json], SamplingCompletion]
"""This takes the request's params, and the attributes for the span of each attempt."""
