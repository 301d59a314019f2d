import os

from mcp_otel.process import environment


def test_a_hidden_variable_is_left_out_of_a_copy_too(monkeypatch):
    monkeypatch.setenv("OTEL_LINK_COUNT_LIMIT", "ten")

    with environment.seen_as({"OTEL_LINK_COUNT_LIMIT": None}):
        assert "OTEL_LINK_COUNT_LIMIT" not in dict(os.environ.items())

    assert dict(os.environ.items())["OTEL_LINK_COUNT_LIMIT"] == "ten"
