"""The deprecated uses that are listed with their replacement, and the advice on set-up."""

import pytest

from tests.migrate.workspace import BINDING, FASTMCP, tool

HEAD = "import sys, logging, json, mcp.types as types; from fastmcp import Client, Context\n"
LOW = "from mcp.server.lowlevel import Server; from mcp.server.mcpserver import Sample as Ask\n"
REPLACEMENTS = {
    "sampling": "InputRequiredResult",
    "include-context": "into the messages",
    "roots": "allowlist",
    "set-level": "MCP_OTEL_LOG_LEVEL",
    "ping": "server/discover",
    "roots-changed": "with each request",
    "stdout": "sys.stderr",
}
USES = [
    ("sampling", HEAD, "await ctx.sample('x')"),
    ("sampling", HEAD, "await ctx.session.create_message([], include_context='none')"),
    ("sampling", HEAD, "await self._session.create_message([])"),
    ("sampling", HEAD, "return types.CreateMessageRequest(params=p)"),
    ("sampling", LOW, "return Ask([])"),
    ("include-context", HEAD, "types.CreateMessageRequestParams(includeContext=scope)"),
    ("include-context", HEAD, "return {'includeContext': 'allServers'}"),
    ("roots", HEAD, "await ctx.list_roots()"),
    ("roots", HEAD, "await server.request_context.session.list_roots()"),
    ("set-level", LOW, "@server.set_logging_level()\nasync def f(level): pass"),
    ("set-level", LOW, "Server('s', on_set_logging_level=f)"),
    ("set-level", LOW, "server.add_request_handler('logging/setLevel', P, f)"),
    ("set-level", HEAD, "server.request_handlers[types.SetLevelRequest] = f"),
    ("ping", HEAD, "await ctx.session.send_ping()"),
    ("ping", HEAD, "async with Client(s) as c: await c.ping()"),
    ("ping", LOW, "Server('s', on_ping=f)"),
    ("ping", LOW, "server.add_request_handler('ping', P, f)"),
    ("roots-changed", LOW, "Server('s', on_roots_list_changed=f)"),
    ("roots-changed", HEAD, "handlers[types.RootsListChangedNotification] = f"),
    ("roots-changed", HEAD, "await session.send_roots_list_changed()"),
    ("stdout", HEAD, "print(x)"),
    ("stdout", HEAD, "print(x, file=sys.stdout)"),
    ("stdout", HEAD, "sys.stdout.buffer.write(x)"),
    ("stdout", HEAD, "logging.basicConfig(stream=sys.stdout)"),
    ("stdout", HEAD, "logging.StreamHandler(sys.stdout)"),
    ("stdout", HEAD, "json.dump(x, sys.stdout)"),
]


@pytest.mark.parametrize(("rule", "head", "body"), USES, ids=[use[2] for use in USES])
def test_a_deprecated_use_is_listed_with_its_replacement(project, rule, head, body):
    (finding,) = project.untouched(head + tool(body)).listed

    assert (finding.path, finding.line, finding.rule) == ("server.py", 3, rule)
    assert REPLACEMENTS[rule] in finding.message
    assert project.migrate("--check", ".").status == (0 if rule == "stdout" else 1)


def test_include_context_is_listed_on_its_own_line_beside_its_request(project):
    body = "await ctx.session.create_message(\n    [],\n    include_context='thisServer',\n)"

    assert project.untouched(HEAD + tool(body)).places == [(3, "sampling"), (5, "include-context")]


@pytest.mark.parametrize(
    "body",
    [
        "frame.sample(3), random.sample(x, 3)",
        "await slack.create_message(x)",
        "await redis.ping(), connection.ping(), 'ping'",
        "self.list_roots()",
        "search(include_context=True)",
        "print(x, file=sys.stderr), console.print(x), file.write(x)",
        "sys.stdout.flush(), sys.stdout.isatty()",
        "ctx.sample.assert_called_once()",
        "await ctx.sample('x')  # mcp-otel: ignore",
    ],
)
def test_the_same_words_on_other_things_are_not_listed(project, body):
    assert project.untouched(HEAD + tool(body)).findings == []


def test_stdout_is_audited_in_what_a_server_imports_and_nowhere_else(project):
    project.write("server.py", "from fastmcp import FastMCP\nimport helper, cli\n")
    project.write("helper.py", "print(1)\nif __name__ == '__main__':\n    print(2)\n")
    project.write("cli.py", "import argparse\nprint(1)\n")
    project.write("script.py", "import server\nprint(1)\n")
    project.write("tests/test_server.py", "from fastmcp import FastMCP\nprint(1)\n")

    assert [(finding.path, finding.line) for finding in project.migrate().listed] == [
        ("helper.py", 1)
    ]


def advice(project, rule):
    return [finding for finding in project.migrate("tools.py").findings if finding.rule == rule]


def test_the_place_for_instrument_is_named_until_the_call_is_there(project):
    project.write("tools.py", FASTMCP + tool("await ctx.info(x)"))
    app = "from fastmcp import FastMCP\nclass Mine(FastMCP): pass\n\napp = Mine()\n"
    project.write("app.py", app)

    (finding,) = advice(project, "instrument")
    assert (finding.path, finding.line) == ("app.py", 4)
    assert "mcp_otel.instrument(app)" in finding.message

    project.write("app.py", app + "from mcp_otel import instrument\ninstrument(app)\n")
    assert advice(project, "instrument") == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["mcp-otel>=0.1"]\n'),
        ("requirements.txt", "fastmcp\r\nMCP_Otel[openai]\r\n"),
    ],
)
def test_the_dependency_is_asked_for_until_it_is_declared(project, name, content):
    project.write("tools.py", FASTMCP + tool("await ctx.info(x)"))
    project.write("requirements.txt", "# mcp-otel\nmcp-otel-other\n")

    assert [finding.path for finding in advice(project, "dependency")] == ["pyproject.toml"]

    project.write(name, content)
    assert advice(project, "dependency") == []


def test_a_script_is_asked_to_declare_the_dependency_in_its_own_header(project):
    project.write("tools.py", "#!/bin/env uv\n# /// script\n# dependencies = []\n# ///\n" + BINDING)

    assert [(finding.path, finding.line) for finding in advice(project, "dependency")] == [
        ("tools.py", 2)
    ]
