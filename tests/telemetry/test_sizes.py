"""A result's size is exact, however it is measured."""

import json

import pytest
from mcp.types import TextContent

from mcp_otel.telemetry.sizes import result_size


@pytest.mark.parametrize("line", ["plain", 'a "row"\n\x01\\', "é😀"])
@pytest.mark.parametrize("times", [1, 40_000])
def test_it_is_the_length_of_the_json(line, times):
    text = line * times
    block, rest = {"type": "text", "text": text}, {"structuredContent": {"rows": [text, 1, "a"]}}
    sent = json.dumps({"content": [block], **rest}, ensure_ascii=False, separators=(",", ":"))

    assert result_size({"content": [block], **rest}) == len(sent.encode())
    assert result_size({"content": [TextContent(**block)], **rest}) == len(sent.encode())
