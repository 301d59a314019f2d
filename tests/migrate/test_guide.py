"""Run what docs/migration.md shows, and check what it claims."""

import re
import shutil
import sys

import pytest

from mcp_otel.core import names
from mcp_otel.migrate import guide
from tests.llm.models.api import GPT, Api, chat
from tests.migrate.booking import book
from tests.support.host import ANSWER, LEGACY, MODERN
from tests.support.process import ROOT

EXAMPLES = ROOT / "examples" / "migration"
GUIDE = (ROOT / "docs" / "migration.md").read_text(encoding="utf-8")
ROWS = ["a", "", "b"]
MESSAGES = ["importing 3 rows", "skipped blank rows [2]"]


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", GUIDE)


def example(name):
    return [sys.executable, EXAMPLES / f"{name}.py"]


def test_every_example_is_shown_and_every_python_block_is_from_one():
    texts = {path.name: path.read_text(encoding="utf-8") for path in EXAMPLES.glob("*.py")}

    origins = [[name for name in texts if block in texts[name]] for block in blocks("python")]

    assert sorted(origins) == [[name] for name in sorted(texts)]


def test_every_finding_links_to_a_section_and_is_in_the_reference():
    headings = re.findall(r"(?m)^## (.*)", GUIDE)
    anchors = {heading.lower().replace(".", "").replace(" ", "-") for heading in headings}
    table = re.findall(r"(?m)^\| `(?:manual|advice)`[^|]*\|([^|]*)", GUIDE)

    assert {*guide.SECTIONS.values(), guide.NEWER_SDK} <= anchors
    assert set(re.findall(r"`(.*?)`", "".join(table))) == guide.SECTIONS.keys()


@pytest.mark.slow
def test_renaming_serves_old_clients_and_strict_says_why_not_new_ones(project):
    old = (EXAMPLES / "booking_mcp1.py").read_text(encoding="utf-8")
    renamed = old.replace("server.fastmcp", "server.mcpserver").replace("FastMCP", "MCPServer")
    script = project.write("server.py", renamed)

    legacy, modern = book(sys.executable, script, "legacy", "auto")

    assert legacy == ["Booked for 4.", "Not booked."]
    assert all("no back-channel" in answer for answer in modern)
    assert project.command("--check", ".").status == 0
    assert project.command("--check", "--strict", ".").status == 1


@pytest.mark.slow
def test_a_resolver_asks_clients_of_both_eras(project):
    script = shutil.copy(EXAMPLES / "booking_mcp2.py", project.root)
    shutil.copy(EXAMPLES / "booking_fastmcp4.py", project.root)

    assert book(sys.executable, script, "legacy", "auto") == [["Booked for 4.", "Not booked."]] * 2
    assert project.command("--check", "--strict", ".").status == 0


@pytest.mark.slow
def test_the_drop_in_logs_to_the_operator_and_counts_what_is_deprecated(launch, collector):
    with launch(example("logging_before")) as host:
        assert host.call("import_orders", rows=ROWS).logs == []
        assert host.call("import_orders", rows=ROWS, level="info").said == MESSAGES

    assert [record["event"] for record in host.records] == MESSAGES * 2
    assert collector.totals_by(names.DEPRECATED_USES.name, names.FEATURE) == {"logging": 4}
    assert collector.total(names.BRIDGE_OPT_INS.name) == 1


@pytest.mark.slow
def test_the_rewrite_is_the_diff_shown_and_keeps_the_messages(project, launch, collector):
    script = shutil.copy(EXAMPLES / "logging_before.py", project.root / "server.py")

    (shown,) = blocks("diff")
    assert re.sub("(?m)^ $", "", project.command("--diff", ".").out) == shown
    assert project.command("--check", ".").status == 1
    project.command(".")
    assert project.command("--check", ".").status == 0

    with launch([sys.executable, script], MCP_OTEL_ON_DEPRECATED="error") as host:
        assert host.call("import_orders", rows=ROWS, level="info").said == MESSAGES
    assert [record["event"] for record in host.records] == MESSAGES
    assert collector.total(names.DEPRECATED_USES.name) == 0


@pytest.mark.slow
def test_with_the_bridge_off_the_result_tells_the_model_what_was_skipped(launch):
    with launch(example("logging_after"), MCP_OTEL_ON_DEPRECATED="error") as host:
        reply = host.call("import_orders", rows=ROWS, level="debug")

    assert reply.result["structuredContent"] == {"imported": 2, "skipped_blank_rows": [2]}
    assert reply.logs == []
    assert "logging" not in host.capabilities
    assert [(record["rows"], record["skipped"]) for record in host.logged("orders imported")] == [
        (3, 1)
    ]


@pytest.mark.slow
def test_the_provider_call_uses_the_model_that_the_server_is_given(launch):
    settings = {"MCP_OTEL_MODELS": f"fast={GPT}", "MCP_OTEL_ON_DEPRECATED": "error"}
    with Api() as api, launch(example("sampling_provider"), **api.environment, **settings) as host:
        api.script = [chat(content="Short.")]
        assert host.call("summarize", text="Long.").text == "Short."

    assert api.models == ["gpt-4o"]


@pytest.mark.slow
def test_a_resolver_asks_a_new_client_through_input_required(launch):
    with launch(example("sampling_rounds"), revision=MODERN, sampling={"result": ANSWER}) as host:
        first = host.call("summarize", text="Long.").result
        assert first["resultType"] == "input_required"
        again = {
            "name": "summarize",
            "arguments": {"text": "Long."},
            "inputResponses": dict.fromkeys(first["inputRequests"], ANSWER),
            "requestState": first["requestState"],
        }
        assert host.request("tools/call", again).text == "four"


@pytest.mark.slow
def test_the_same_resolver_asks_an_old_client_directly(launch):
    with launch(example("sampling_rounds"), revision=LEGACY, sampling={"result": ANSWER}) as host:
        assert host.call("summarize", text="Long.").text == "four"


@pytest.mark.slow
def test_a_resolver_still_counts_as_sampling(project, launch):
    shutil.copy(EXAMPLES / "sampling_rounds.py", project.root)
    options = {"revision": MODERN, "sampling": {"result": ANSWER}}

    assert {finding.rule for finding in project.migrate("--check", ".").listed} == {"sampling"}
    with launch(example("sampling_rounds"), MCP_OTEL_ON_DEPRECATED="error", **options) as host:
        assert "used sampling" in str(host.call("summarize", text="Long.").message)


@pytest.mark.slow
def test_the_allowlist_holds_against_every_way_out(launch, tmp_path):
    notes, neighbour = tmp_path / "notes", tmp_path / "notes-private"
    for directory in notes, neighbour:
        directory.mkdir()
        (directory / "a.txt").write_text(f"in {directory.name}")
    (notes / "link.txt").symlink_to(neighbour / "a.txt")

    with launch(example("roots"), MCP_OTEL_ROOTS=f"notes={notes}") as host:
        assert host.call("read_note", path="a.txt").text == "in notes"
        for path in "../notes-private/a.txt", str(neighbour / "a.txt"), "link.txt":
            assert "The path is refused" in host.call("read_note", path=path).text


STRICT_WARNINGS = """
    import mcp as sdk, warnings
    warnings.simplefilter("error", sdk.MCPDeprecationWarning)
"""
USES = {
    "log": "await ctx.info('x')",
    "sampling": "await ctx.session.create_message([], max_tokens=1)",
    "roots": "await ctx.session.list_roots()",
}


@pytest.mark.parametrize(
    ("before", "settings", "failing"),
    [
        (STRICT_WARNINGS, {"MCP_OTEL_ENABLED": "false"}, {"log", "sampling", "roots"}),
        (STRICT_WARNINGS, {}, {"sampling", "roots"}),
        ("", {"MCP_OTEL_ON_DEPRECATED": "error"}, {"log", "sampling", "roots"}),
        ("", {}, set()),
    ],
    ids=["filter-on-stock", "filter", "setting", "neither"],
)
@pytest.mark.slow
def test_what_the_sdks_filter_and_our_setting_each_catch(server, before, settings, failing):
    tools = "".join(
        f"@mcp.tool()\nasync def use_{name}(ctx: Context):\n    {use}\n"
        for name, use in USES.items()
    )

    with server(tools, before=before, sampling={"result": ANSWER}, **settings) as host:
        replies = {name: host.call(f"use_{name}").message for name in USES}

    failed = {
        name
        for name, reply in replies.items()
        if "error" in reply or reply["result"].get("isError")
    }
    assert failed == failing
