"""What cannot work on 2026-07-28, and how findings are reported."""

import re

import pytest

from tests.migrate.workspace import FASTMCP, tool

HEAD = "import mcp, mcp.types as types; from mcp.server.mcpserver import Context, Elicit\n"
USES = [
    ("elicitation", "await ctx.elicit('Sure?', Answer)"),
    ("elicitation", "await ctx.elicit_url('Log in', url, 'id')"),
    ("elicitation", "await server.request_context.session.elicit_form('Sure?', schema)"),
    ("elicitation", "raise mcp.UrlElicitationRequiredError([])"),
    ("server-request", "await ctx.session.send_request(request, Result)"),
    ("change-notification", "await ctx.session.send_tool_list_changed()"),
    ("change-notification", "await stored.send_resource_updated(uri)"),
    ("subscribe", "@server.subscribe_resource()\nasync def f(uri): pass"),
    ("subscribe", "mcp.server.Server('s', on_unsubscribe_resource=f)"),
    ("handshake", "server.notification_handlers[types.InitializedNotification] = f"),
    ("handshake", "class M(Middleware):\n  async def on_initialize(self, c, call_next): pass"),
    ("session-state", "return carts[ctx.session_id]"),
    ("session-state", "await ctx.set_state('cart', [])"),
    ("session-state", "return carts[id(ctx.session)]"),
    ("session-state", "return request.headers['mcp-session-id']"),
    ("resumption", "mcp.server.MCPServer('s', event_store=store)"),
    ("resumption", "app.streamable_http_app(event_store=store)"),
    ("resumption", "await ctx.close_sse_stream()"),
    ("tasks", "server.experimental.enable_tasks()"),
    ("not-found-code", "raise Error(code=-32002)"),
]


@pytest.mark.parametrize(("rule", "body"), USES)
def test_it_is_listed_and_fails_the_check_only_when_strict(project, rule, body):
    (finding,) = project.untouched(HEAD + tool(body)).listed

    assert (finding.status, finding.rule) == ("advice", rule)
    assert "2026-07-28" in finding.message
    assert project.migrate("--check", ".").status == 0
    strict = project.migrate("--check", "--strict", ".")
    assert (strict.status, strict.listed[0].status) == (1, "manual")


@pytest.mark.parametrize(
    "body",
    [
        "return Elicit('Sure?', Answer), types.ElicitRequest(params=p)",
        "survey.elicit(x), user.session_id, machine.set_state(1), http.session.send_request(x)",
        "await ctx.session.send_tool_list_changed(); await ctx.notify_tools_changed()",
        "class M(Middleware):\n  async def on_request(self, c): c.fastmcp_context.set_state(1, 2)",
        "await ctx.elicit('Sure?', Answer)  # mcp-otel: ignore",
        "print(1)",
    ],
)
def test_what_works_there_passes_even_when_strict(project, body):
    project.write("server.py", HEAD + tool(body))

    report = project.migrate("--check", "--strict", ".")

    assert (report.status, {finding.rule for finding in report.listed} - {"stdout"}) == (0, set())


@pytest.mark.parametrize(
    "source",
    [
        "from mcp.server.fastmcp import FastMCP\napp = FastMCP('a')\n",
        "from mcp.server import Server\n@server.call_tool()\nasync def f(): pass\n",
    ],
)
def test_a_server_for_mcp_1_is_told_to_move(project, source):
    (finding,) = project.untouched(source).findings

    assert (finding.line, finding.status, finding.rule) == (2, "advice", "dependency")
    assert finding.message.endswith("(see docs/migration.md#from-mcp-1x-to-2x)")


def test_findings_are_in_file_and_line_order_and_link_to_the_guide(project):
    project.write("b.py", HEAD + tool("await ctx.sample(x)\nawait ctx.elicit(x)"))
    project.write("a.py", HEAD + tool("await ctx.list_roots()\n" + "\n" * 8 + "print(1)"))

    *lines, _ = project.command("--check", ".").out.splitlines()

    assert [re.match(r"(\S+): .*docs/migration.md#(\w+)", line).groups() for line in lines] == [
        ("a.py:3", "roots"),
        ("a.py:12", "logging"),
        ("b.py:3", "sampling"),
        ("b.py:4", "elicitation"),
    ]


def test_a_finding_that_repeats_is_summed_up_in_text_and_whole_in_json(project):
    for name in "a.py", "b.py":
        project.write(name, FASTMCP + tool("print(1)\n" * 50 + "await ctx.elicit(x)"))

    *lines, totals = project.command("--check", ".").out.splitlines()

    places = [line.partition(": ")[0] for line in lines]
    assert places == ["a.py:3", "a.py:4", "a.py:5", "a.py:6", "a.py:53", "b.py:53"]
    assert "100 times in all, in 2 files" in lines[3]
    assert "102 advice" in totals
    assert len(project.migrate().findings) == 102
