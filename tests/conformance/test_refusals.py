"""What mcp-otel refuses on purpose reaches the client with its reason, and is no crash."""

from mcp_otel.core import names
from tests.support.process import SERVERS

REFUSED_PATHS = {"../x": "it has a '..'", "/etc/passwd": "it is absolute", "out/x": "no place"}


def test_a_refusal_says_why_and_is_a_deliberate_failure(row, revision, launch, collector, tmp_path):
    (tmp_path / "out").symlink_to(tmp_path.parent)
    command = [row.python, SERVERS / "refusing.py", row.flavour]
    settings = {"MCP_OTEL_ROOTS": f"docs={tmp_path}", "MCP_OTEL_MODELS": "fast=openai-chat:small"}
    with launch(command, revision=revision, **settings) as host:
        for path, why in REFUSED_PATHS.items():
            reply = host.call("read", text=path)
            assert reply.result["isError"] is True
            assert why in reply.text
            assert str(tmp_path) not in reply.text
        assert "MCP_OTEL_MODELS" in host.call("summarize", text="tea").text
        assert host.call("read_or_default", text="../x").text == "the default"
        assert host.call("summarize_or_default", text="tea").text == "the default"
        others = [("resources/read", {"uri": "files://x"})]
        others += [] if row.flavour == "low" else [("prompts/get", {"name": "review"})]
        for method, params in others:
            assert "it has a '..'" in host.request(method, params).error["message"]

    closing = host.logged("request failed")
    assert len(closing) == len(REFUSED_PATHS) + 1 + len(others)
    assert {(r["level"], r[names.OUTCOME]) for r in closing} == {("warning", "failed")}
    assert [record for record in host.records if record["level"] == "error"] == []
    assert "it has a '..'" in closing[0]["reason"]
