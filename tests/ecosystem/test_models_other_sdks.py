"""pydantic-ai beside the other SDKs, answering their sampling."""

import json

import pytest

from tests.conformance.rows import ROWS
from tests.llm.models.api import Api, chat
from tests.llm.models.hosts import ASKING, LISTED, OURS, SETTINGS, offering
from tests.support.environments import python_with
from tests.support.host import MODERN

NEWEST = [
    row
    for row in ROWS
    if row.requirement in ("mcp<2", "fastmcp<3", "fastmcp<4", "fastmcp<5") and row.flavour != "low"
]
CALL = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("row", NEWEST, ids=str)
def test_the_provider_answers(row, launch):
    python = python_with(row.requirement, *row.pins, "pydantic-ai-slim[openai]>=2.82")
    with Api() as api:
        settings = api.environment | SETTINGS
        host = launch([python, ASKING, row.flavour], revision=row.revisions[-1], **settings)
        with offering(host):
            api.script = [chat("tool_calls", tool_calls=[CALL]), chat(content="four")]
            assert json.loads(host.call("sample", n=1).text)["content"][0]["name"] == "add"
            if row.revisions[-1] == MODERN:
                assert host.call("in_rounds", text="sum where").text == f"{OURS} {LISTED}"
            elif row.flavour == "fast":
                assert host.call("by_context").text == "four"
            else:
                assert host.call("sample_in_stream").text == OURS

    assert (host.asked, len(api.asked)) == ([], 2)
