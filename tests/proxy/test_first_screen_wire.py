"""The first screen of `report` names what went wrong on the wire."""

import pytest

from mcp_otel.calls.server.tools.error_like_results import reads_as_error
from mcp_otel.cli import main
from mcp_otel.core import names
from tests.proxy.proxied import PUPPET, call_line, do, through
from tests.proxy.test_evidence import CRASHES, err
from tests.proxy.test_stacks import sample


def returns(text):
    return ["answer", {"result": {"content": [{"type": "text", "text": text}]}}]


@pytest.fixture
def recorded(puppet, tmp_path):
    def start():
        history = str(tmp_path / "history")
        return puppet(MCP_OTEL_HISTORY=history, MCP_OTEL_CAPTURE_CONTENT="errors")

    return start


@pytest.fixture
def shown(tmp_path, capfd, monkeypatch):
    """Returns a command's first lines as one text, without the marks of wrapped quotes."""
    monkeypatch.setenv("COLUMNS", "100")

    def run(*arguments, lines=None):
        main([*arguments, "--dir", str(tmp_path / "history")])
        text = " ".join(capfd.readouterr().out.splitlines()[:lines])
        return " ".join(word for word in text.split() if word != ">")

    return run


@pytest.mark.slow
def test_a_stack_and_a_shared_line_are_quoted_once(recorded, shown):
    with recorded() as host:
        do(host, err(sample("python_mcp")), CRASHES)
        held = host.start("do", steps=[["sleep", 0.3], ["hold"]])
        do(host, err("database is down\n"), ["sleep", 0.1], CRASHES)
        do(host, ["release"])
        host.reply(held)

    for text in (shown("report", lines=24), shown("history", "--failed")):
        assert "ZeroDivisionError: division by zero" in text
        assert "possibly of another call: database is down" in text
    assert "logged an error" not in shown("report")


@pytest.mark.slow
def test_unknown_names_are_told_apart(recorded, shown, collector):
    with recorded() as host:
        host.request("tools/list")
        for name in ("list_tags", "list_tags", "get_v1", "get_v2"):
            answer = {"error": {"code": -32602, "message": "No such tool."}}
            do(host, ["answer_next", "tools/call", answer])
            host.call(name)

    screen = shown("report", lines=24)
    assert all(name in screen for name in ("list_tags", "get_v1", "get_v2")), screen
    assert "list_tags" in shown("history", "--tool", "list_tags")
    assert set(collector.totals_by("mcp.server.operation.duration", "gen_ai.tool.name")) <= {
        *("do", "_OTHER", None)
    }


@pytest.mark.slow
@pytest.mark.parametrize("capture", ["errors", "false"])
def test_faults_on_stdout_and_results_that_read_as_errors(tmp_path, shown, capture):
    latin = '{"jsonrpc":"2.0","method":"notifications/x","params":{"a":"caf\xe9"}}\n'
    calls = [call_line(number, returns("Error: rate limit")) for number in range(3)]
    calls.append(call_line(3, ["out", latin], returns("Sunny in Oslo")))
    settings = {"MCP_OTEL_HISTORY": str(tmp_path / "history"), "MCP_OTEL_CAPTURE_CONTENT": capture}

    done = through([*PUPPET, "Weather server v1\n"], b"".join(calls), tmp_path, **settings)

    assert latin.encode("latin-1") in done.stdout
    screen, stored = shown("report", lines=24), shown("history", "--format", "json")
    assert all(quote in screen for quote in ("Weather server v1", "a host may choke", "\\xe9"))
    content = ("caf", "Error: rate limit", "3 results of do count as ok")
    assert [quote in screen for quote in content] == [capture == "errors"] * 3
    assert ("Sunny" in stored, "rate limit" in stored) == (False, capture == "errors")


@pytest.mark.parametrize(
    "text",
    [
        *("Error: rate limit", "❌ Error: no", "[ERROR] no", "**Error:** no", "ValueError: no"),
        *("Error fetching the page", "An error occurred", "Failed to connect", "API error: 500"),
        *("Rate limit exceeded", "429 Too Many Requests", "Request failed with status 403"),
        *('{"error": "no"}', '{\n  "success": false}', '{"error": {"code": 1}}'),
    ],
)
def test_a_text_that_reads_as_an_error(text):
    assert reads_as_error(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", "No errors found", "Error handling in Rust", "Errors: 0", "404", "Tests: 0 failed"),
        *('{"error": null}', '{"rows": [{"error": "x"}]}', "Error: " + "a document " * 200),
    ],
)
def test_an_ordinary_text(text):
    assert not reads_as_error(text)


@pytest.mark.slow
def test_an_instrumented_server_keeps_the_text_only_once_it_repeats(server, collector):
    tools = """
        @mcp.tool()
        def echo(text: str) -> str:
            return text
    """
    with server(tools, MCP_OTEL_CAPTURE_CONTENT="errors") as host:
        for text in ("Error: one", "fine", "Error: two"):
            host.call("echo", text=text)

    calls = [span.attributes for span in collector.spans if names.TOOL in span.attributes]
    assert [call.get(names.READS_AS_ERROR) for call in calls] == ["", None, "Error: two"]
    assert {call[names.OUTCOME] for call in calls} == {"ok"}
