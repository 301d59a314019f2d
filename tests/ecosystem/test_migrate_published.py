"""`mcp-otel migrate` on copies of published servers."""

import json
import re
import subprocess
import sys
from textwrap import indent

import pytest

from tests.ecosystem.migrate_servers import CALLS, HAS_ITS_OWN_CONTEXT, WRAPS_ITS_CONTEXT, copy_of
from tests.support.environments import python_with

pytestmark = pytest.mark.timeout(600)

CALL = re.compile(rb"(?:await )?(?:self\.)?\b(?:ctx|context)(\.(?:debug|info|warning|error)\()")
BINDING = re.compile(rb"import mcp_otel\r?\n\r?\n(\w+) = mcp_otel\.get_logger\(__name__\)\r?\n")


def migrate(directory, *options):
    command = [sys.executable, "-m", "mcp_otel", "migrate", "--format", "json", *options, "."]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def sources(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*.py")}


def faults(directory):
    """Syntax errors and undefined names, from ruff, which reads any version's syntax."""
    options = ["--isolated", "--no-cache", "--target-version=py313", "--output-format=json"]
    rules = "--select=F821,F823,F402,F404,F811,PLE1142"
    command = [sys.executable, "-m", "ruff", "check", "--exit-zero", *options, rules, directory]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return sorted(
        (problem["filename"], re.sub(r"line \d+", "", problem["message"])) for problem in found
    )


def assert_only_calls_changed(before, after):
    """Undo the binding, and compare with a substitution that knows nothing of the codemod."""
    (name,) = BINDING.findall(after)
    assert not re.search(rb"(?m)^[^#\n]*(?<![\w.])%s ?[:=,]" % name, strip_strings(before))
    kept = [line for line in BINDING.sub(b"", after).splitlines(True) if line.strip()]
    expected = [line for line in CALL.sub(name + rb"\1", before).splitlines(True) if line.strip()]
    assert kept == expected
    assert after.count(b"\n") - before.count(b"\n") in (3, 4)


def strip_strings(source):
    return re.sub(rb"(?s)\"\"\".*?\"\"\"|\"[^\"\n]*\"|'[^'\n]*'", b"", source)


@pytest.mark.parametrize(
    ("requirement", "calls", "options"),
    [*((*pair, ()) for pair in CALLS.items()), (WRAPS_ITS_CONTEXT, 204, ("--force",))],
    ids=[*CALLS, "forced"],
)
def test_every_call_is_rewritten_and_nothing_else_changes(tmp_path, requirement, calls, options):
    server = copy_of(requirement, tmp_path / "server")
    before, known_faults = sources(server), faults(server)

    report = migrate(server, *options)

    after = sources(server)
    assert sum(finding["status"] == "rewrite" for finding in report["findings"]) == calls
    assert sum(len(CALL.findall(source)) for source in before.values()) == calls
    assert {name for name in before if before[name] != after[name]} == set(report["changed"])
    for name in report["changed"]:
        assert_only_calls_changed(before[name], after[name])
    assert faults(server) == known_faults
    assert migrate(server, *options)["changed"] == []
    assert sources(server) == after


@pytest.mark.parametrize(
    ("requirement", "rule", "culprit"),
    [
        (WRAPS_ITS_CONTEXT, "wrapped-context", "SensitiveContext"),
        (HAS_ITS_OWN_CONTEXT, "own-context", "ToolContext"),
    ],
)
def test_a_server_with_a_context_of_its_own_is_left_and_told_why(
    tmp_path, requirement, rule, culprit
):
    server = copy_of(requirement, tmp_path / "server")
    before = sources(server)

    report = migrate(server)

    assert sources(server) == before
    reasons = [finding["message"] for finding in report["findings"] if finding["rule"] == rule]
    assert reasons
    assert all(culprit in reason for reason in reasons)


TOOL_CALLS = [
    ("calculate", {"expression": "2 + 3 * 4"}),
    ("calculate", {"expression": "1 / 0"}),
    ("statistics", {"numbers": [1, 2, 3], "operation": "mean"}),
    ("compound_interest", {"principal": 100, "rate": 0.05, "time": 2}),
    ("convert_units", {"value": 1, "from_unit": "km", "to_unit": "m", "unit_type": "length"}),
    ("load_variable", {"name": "missing"}),
]


@pytest.mark.parametrize("sdk", ["fastmcp==2.14.7", "fastmcp==4.2.10"])
def test_a_real_server_says_the_same_before_and_after(tmp_path, launch, sdk):
    python = python_with(sdk)
    server = copy_of("math-mcp-learning-server==0.10.3", tmp_path / "server")
    command = [python, "-m", "mcp_otel", "run", "--", python, "-m", "math_mcp.server"]

    def observe(logger, **settings):
        with launch(command, cwd=server, HOME=str(tmp_path), **settings) as host:
            tools = host.request("tools/list").result
            replies = [host.call(name, level="debug", **given) for name, given in TOOL_CALLS]
            replies.append(host.request("resources/read", {"uri": "math://test"}, level="info"))
            assert host.call("calculate", expression="1").logs == []
        results = [re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+", "", str(reply.message)) for reply in replies]
        return {
            "tools": tools,
            "results": results,
            "client": [[(log["level"], log["data"]) for log in reply.logs] for reply in replies],
            "operator": [
                (record["level"], record["event"], record.get("gen_ai.tool.name"))
                for record in host.records
                if record["logger"] == logger
            ],
        }

    before = observe("ctx")
    migrate(server)
    after = observe("__main__", MCP_OTEL_ON_DEPRECATED="error")

    assert [len(logs) for logs in before["client"]] == [1] * 7
    assert len(before["operator"]) == 8
    assert after == before


FASTMCP_CALLS = """
await ctx.info("100% of %s")
await ctx.log("no level")
await ctx.log("info", "error")
await ctx.log("notice", level="notice")
await ctx.debug("fields", extra={"rows": 3, "event": "e", "level": "l"})
await ctx.warning("odd keys", extra={"a-b": 1, "class": 2, "exc_info": 3, "extra": {"a": 4}})
await ctx.info("named", "db", {"rows": 3})
for extra, name in ({"rows": 3, 404: 1}, "db"), (None, None):
    await ctx.error("variables", logger_name=name, extra=extra)
"""
MCP_CALLS = """
await ctx.info("100% of %s")
await ctx.log("error", "info")
await ctx.log("alert", "named", logger_name="db")
await ctx.warning({"rows": 3})
for name in "db", None:
    await ctx.debug("variable", logger_name=name)
"""
SIGNATURES = {
    "fastmcp==2.14.7": ("fastmcp", "FastMCP", FASTMCP_CALLS),
    "fastmcp==4.2.10": ("fastmcp", "FastMCP", FASTMCP_CALLS),
    "mcp==1.30.0": ("mcp.server.fastmcp", "FastMCP", MCP_CALLS),
    "mcp==2.4.1": ("mcp.server.mcpserver", "MCPServer", MCP_CALLS),
}


@pytest.mark.parametrize("sdk", SIGNATURES)
def test_every_signature_says_the_same_before_and_after(tmp_path, launch, sdk):
    module, server_class, calls = SIGNATURES[sdk]
    (tmp_path / "server.py").write_text(
        f"import mcp_otel\nfrom {module} import Context, {server_class}\n"
        f"server = mcp_otel.instrument({server_class}('s'), log_level='debug')\n"
        f"@server.tool()\nasync def speak(ctx: Context):{indent(calls, '    ')}"
        "server.run()\n"
    )

    def observe(loggers, **settings):
        """A call that names no logger has the module's name once it is rewritten."""
        with launch([python_with(sdk), tmp_path / "server.py"], **settings) as host:
            logs = host.call("speak", level="debug").logs
        varying = dict.fromkeys(("timestamp", "trace_id", "span_id", "logger", "mcp_otel.caller"))
        return (
            [(log["level"], log["data"], log.get("logger") == "db") for log in logs],
            [
                (record | varying, record["logger"] == "db")
                for record in host.records
                if record["logger"] in loggers
            ],
        )

    before = observe({"ctx", "db"})
    migrate(tmp_path)
    after = observe({"__main__", "db"}, MCP_OTEL_ON_DEPRECATED="error")

    assert [len(seen) for seen in before] == [calls.count("await") + 1] * 2
    assert after == before
