"""A server behind the proxy may send any JSON as a sampling request, and it is still audited."""

import pytest

from mcp_otel.calls.sampling.prompts import summarize_request
from mcp_otel.core import names

KEYS = ("messages", "systemPrompt", "modelPreferences", "stopSequences", "tools")


@pytest.mark.parametrize("odd", [7, "text", [7], {"hints": 7}, [{"content": 7}]], ids=str)
def test_it_has_a_digest(odd):
    for key in KEYS:
        assert len(summarize_request({key: odd}, True).audit[names.PROMPT_DIGEST]) == 64
