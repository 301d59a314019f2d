"""Every argument has a marker for its value, and nothing that is exported or stored has one."""

import gzip
import re
import socket
import sys

import pytest

from mcp_otel.core import names
from tests.support.process import SERVERS

TEXT, NUMBER = "Zq'marker Zébu & zqmore", 90817263
MARKERS = re.compile(rf"(?i)zq|marker|z\S{1, 6}bu|{NUMBER}")
TOOLS = ("with_httpx", "with_requests", "refused", "no_scheme", "logs_the_error", "in_a_pool")
URIS = {
    "config://app": "config://app",
    "users://zqmarker@example.com/profile": "users://{name}/profile",
    "users://zqmarker/broken": "users://{name}/broken",
    "pages://zqmarker": "pages://{number}",
    "zqscheme://zqmarker": names.OTHER,
}


@pytest.fixture
def marked(row, launch, collector, tmp_path):
    def marked(*before, **env):
        env |= {"API": collector.endpoint, "CLOSED": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        command = [*before, row.python, SERVERS / "marked.py", row.flavour]
        return launch(command, NO_PROXY="*", MCP_OTEL_HISTORY=str(tmp_path), **env)

    with socket.socket() as closed:  # It is bound and does not listen, so it refuses.
        closed.bind(("127.0.0.1", 0))
        yield marked


def knock_at_every_door(host):
    for tool in (*TOOLS, "query"):
        host.call(tool, text=TEXT, n=NUMBER)
    host.call("refused", n="zqmarker")
    for uri in URIS:
        host.request("resources/read", {"uri": uri})
        host.request("resources/subscribe", {"uri": uri})
    host.request("resources/read", {"uri": "zqmarker is no uri"})
    host.request("prompts/get", {"name": "about", "arguments": {"year": "zqmarker"}})
    template = {"type": "ref/resource", "uri": "users://{name}/profile"}
    typed = {"name": "name", "value": "zqmarker"}
    host.request("completion/complete", {"ref": template, "argument": typed})


def leaks(collector, history):
    stored = [gzip.decompress(path.read_bytes()).decode() for path in history.glob("*.gz")]
    assert stored
    texts = [*map(repr, collector.spans + collector.logs + collector.points), *stored]
    return {
        text[max(0, found.start() - 150) : found.end() + 30]
        for text in texts
        for found in MARKERS.finditer(text)
    }


def uris_read(collector):
    spans = collector.named("resources/read")
    return [span.attributes.get(names.RESOURCE_URI) for span in spans][: len(URIS)]


def test_no_argument_leaves_by_a_side_door(row, marked, collector, tmp_path):
    with marked() as host:
        knock_at_every_door(host)
        host.call("on_purpose", text="figs")

    assert leaks(collector, tmp_path) == set()
    assert uris_read(collector) == ([names.OTHER] * 5 if row.flavour == "low" else [*URIS.values()])
    url = f"{collector.endpoint}/people/[REDACTED]/posts?q=[REDACTED]&page=[REDACTED]"
    said = "\n".join(str(record.body) for record in collector.logs)
    assert f"HTTP Request: GET {url}" in said
    assert url in collector.span("tools/call with_httpx").description
    assert "no such table: [REDACTED]" in collector.span("tools/call query").description
    assert "restocking figs" in said
    assert "no shelf for figs" in collector.span("tools/call on_purpose").description


def test_captured_content_keeps_the_uri_and_the_path(marked, collector):
    with marked(MCP_OTEL_CAPTURE_CONTENT="true") as host:
        host.call("with_httpx", text="figs")
        host.request("resources/read", {"uri": "users://ann/profile"})

    assert uris_read(collector) == ["users://ann/profile"]
    assert "/people/figs/posts?q=[REDACTED]" in collector.span("tools/call with_httpx").description


@pytest.mark.only(where=lambda row: row.flavour != "low")
def test_no_argument_leaves_from_behind_the_proxy(marked, collector, tmp_path):
    with marked(sys.executable, "-m", "mcp_otel", "proxy", "--", UNMODIFIED="1") as host:
        host.request("resources/list")
        host.request("resources/templates/list")
        knock_at_every_door(host)

    assert leaks(collector, tmp_path) == set()
    assert uris_read(collector) == [*URIS.values()]
