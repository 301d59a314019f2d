"""What the first release showed still works. Its names are spelt out, so that a rename fails."""

import json
import re
import shlex
import textwrap
import tomllib
from pathlib import Path

import pytest

from tests.cli.commands import Running
from tests.models.api import Api
from tests.released.release import NOT_RUN, PARTS, RUN, runs
from tests.support.host import ANSWER, LEGACY, MODERN

SHOP = PARTS["README.md python 1"]
PLAIN = re.sub(r".*mcp_otel.*\n", "", SHOP).replace("restock(item", "forecast(city")
PLAIN = PLAIN.replace("{item}", "{city}")
ROWS, MESSAGES = ["a", "", "b"], ["importing 3 rows", "skipped blank rows [2]"]


def test_every_part_is_run_or_named_as_not_run():
    assert sorted([*RUN, *(key for keys in NOT_RUN.values() for key in keys)]) == sorted(PARTS)


@pytest.fixture
def example(launch):
    """Starts a released example, of which the guide quotes a part."""

    def example(parts, **options):
        whole, quoted = parts
        assert quoted in whole
        Path("example.py").write_text(whole)
        return launch(["python", "example.py"], **options)

    return example


@runs(
    "pip install /path/to/mcp-otel",
    'pip install "/path/to/mcp-otel[migrate,openai]"',
    "pip install '/path/to/mcp-otel[migrate]'",
)
def test_it_installs_with_its_extras(parts, sh, folder):
    sh("uv venv -q -p python env")
    for command in parts:  # Through uv's pip, for speed. tests/ecosystem uses pip itself.
        assert "extra" not in sh(f"uv {command}", VIRTUAL_ENV=str(folder / "env")).stderr
    assert "--check" in sh("env/bin/mcp-otel migrate --help").stdout


@runs("README.md python 1", "mcp-otel tail")
def test_the_readmes_server_shows_in_tail(parts, launch):
    Path("shop.py").write_text(parts[0])
    with Running(*parts[1].split()[1:], "--port", 0) as tail:
        tail.wait_for("http://", "err")
        endpoint = re.search(r"http://127.0.0.1:\d+", tail.err)[0]
        with launch(["python", "shop.py"], OTEL_EXPORTER_OTLP_ENDPOINT=endpoint) as host:
            assert host.call("restock", item="tea").text == "done"
        tail.wait_for("[info] restocking tea")

    assert "tools/call restock" in tail.out
    (record,) = host.logged("restocking tea")
    assert (record["level"], record["logger"]) == ("info", "ctx")
    assert f"trace {record['trace_id']}" in tail.out


@runs(
    "README.md json 1",
    "getting-started.md toml 1",
    "uvx --from mcp-server-time --with /path/to/mcp-otel mcp-otel run -- mcp-server-time",
)
def test_the_host_entries_start_a_published_server(parts, here, launch, collector):
    entry = json.loads(here(parts[0]))["mcpServers"]["time"]
    assert tomllib.loads(here(parts[1]))["mcp_servers"]["time"] == entry
    command = [entry["command"], *entry["args"]]
    assert shlex.split(here(parts[2])) == command

    with launch(command, **entry["env"]) as host:
        assert "UTC" in host.call("get_current_time", timezone="UTC").text

    assert collector.span("tools/call get_current_time").kind == "SERVER"


@runs("mcp-otel run -- python server.py", "mcp-otel run -- python -m my_server")
def test_run_instruments_a_script_and_a_module(parts, launch, collector):
    for name, command in zip(("server.py", "my_server.py"), parts, strict=True):
        Path(name).write_text(PLAIN)
        with launch(command.split()) as host:
            assert host.call("forecast", city="Oslo", level="info").said == ["restocking Oslo"]

    assert collector.total("mcp.server.operation.duration", {"gen_ai.tool.name": "forecast"}) == 2


@runs("getting-started.md python 1", "llm-providers.md python 1")
def test_the_loggers_and_llm_call_record(parts, launch, collector):
    Path("shop.py").write_text(SHOP.replace("server.run()", "".join(parts) + "server.run()"))
    with launch(["python", "shop.py"]) as host:
        pass

    assert (host.logged("rows read")[0]["rows"], host.logged("statuses")[0]["404"]) == (3, 2)
    attributes = collector.span("chat mistral-small-latest").attributes
    assert [attributes[f"gen_ai.usage.{way}_tokens"] for way in ("input", "output")] == [31, 7]


@runs("mcp-otel demo")
def test_the_demo_shows_a_trace(parts, sh):
    assert "tools/call find_order" in sh(parts[0]).stdout


@runs(
    "mcp-otel stack init observability",
    "cd observability",
    "mcp-otel demo --endpoint http://127.0.0.1:4318",
    "mcp-otel demo --endpoint http://127.0.0.1:4318 --duration 90",
)
def test_the_stack_is_written_and_the_demo_sends_traffic(parts, sh, collector):
    *stack, endless, timed = parts
    assert timed.startswith(endless)
    sh("\n".join([*stack, "test -f docker-compose.yml", timed.replace("90", "1")]))

    assert {"demo-shop", "demo-kiosk"} <= {
        span.resource["service.name"] for span in collector.spans
    }


@runs(
    "OTEL_EXPORTER_OTLP_ENDPOINT=https://otlp.example.com",
    "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN",
    "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta",
    "mcp-otel check",
    """mcp-otel check --tool forecast --arguments '{"city": "Oslo"}' -- python server.py""",
)
def test_check_passes_a_backends_variables_and_a_server(parts, sh, collector):
    Path("server.py").write_text(SHOP.replace("restock(", "forecast(").replace("item", "city"))

    said = sh("\n".join(["set -a", *parts])).stdout

    assert "FAIL" not in said and "20TOKEN" not in said
    assert len(collector.named("tools/call forecast")) == 4


@runs("examples/migration/logging_before.py", "migration.md python 1")
def test_the_drop_in_logs_and_counts(parts, example, collector):
    with example(parts) as host:
        assert host.call("import_orders", rows=ROWS).logs == []
        assert host.call("import_orders", rows=ROWS, level="info").said == MESSAGES

    assert [record["event"] for record in host.records] == MESSAGES * 2
    assert collector.total("mcp_otel.deprecated.uses") == 4
    assert collector.total("mcp_otel.bridge.opt_ins") == 1


@runs(
    "migration.md diff 1",
    "mcp-otel migrate --diff .",
    "mcp-otel migrate --check .",
    "mcp-otel migrate .",
)
def test_migrate_makes_the_change_that_was_shown(parts, sh, monkeypatch):
    shown, diff, check, rewrite = parts
    Path("project").mkdir()
    monkeypatch.chdir("project")
    Path("pyproject.toml").write_text('[project]\nname = "orders"\ndependencies = ["mcp-otel"]\n')
    Path("server.py").write_text(PARTS["examples/migration/logging_before.py"])

    assert re.sub("(?m)^ $", "", sh(diff).stdout) == shown
    sh(check, status=1)
    sh(f"{rewrite}\n{check}")


@runs("examples/migration/logging_after.py", "migration.md python 2")
def test_with_the_bridge_off_only_the_operator_gets_the_record(parts, example):
    with example(parts, MCP_OTEL_ON_DEPRECATED="error") as host:
        reply = host.call("import_orders", rows=ROWS, level="debug")

    assert reply.result["structuredContent"] == {"imported": 2, "skipped_blank_rows": [2]}
    assert (reply.logs, host.logged("orders imported")[0]["skipped"]) == ([], 1)


@runs("examples/migration/sampling_provider.py", "migration.md python 3")
def test_a_call_to_a_stand_in_provider_is_traced(parts, example, collector):
    with Api() as api, example(parts, SUMMARY_MODEL="gpt-4o", **api.environment) as host:
        assert not host.call("summarize", text="Long.").result.get("isError")

    assert api.models == ["gpt-4o"]
    assert collector.span("chat gpt-4o").parent_id == collector.span("tools/call summarize").span_id


@runs("examples/migration/sampling_rounds.py", "migration.md python 4")
def test_a_resolver_asks_the_client_in_either_era(parts, example):
    with example(parts, revision=LEGACY, sampling={"result": ANSWER}) as host:
        assert host.call("summarize", text="Long.").text == "four"
    with example(parts, revision=MODERN, sampling={"result": ANSWER}) as host:
        assert host.call("summarize", text="Long.").result["resultType"] == "input_required"


@runs("examples/migration/roots.py", "migration.md python 5")
def test_the_allowlist_holds(parts, example):
    Path("examples/a.txt").write_text("a note")
    with example(parts, NOTES_DIRS="examples") as host:
        assert host.call("read_note", path="a.txt").text == "a note"
        assert "outside the allowed" in host.call("read_note", path="../example.py").text


@runs(
    "python examples/host/terminal_host.py 2>audit.log",
    "examples/host/terminal_host.py",
    "examples/host/review_server.py",
    "sampling.md python 1",
)
def test_the_terminal_host_asks_and_audits(parts, sh, collector):
    command, host, _, quoted = parts
    assert textwrap.indent(quoted, "    ") in host

    said = sh(command, typed="y\nY\nn\ne\nThe lamp broke.\ne\nA bad lamp\ny\ny\nn\n").stdout

    assert re.findall("result: '(.*)'", said) == ["The kettle boils fast", "A bad lamp"]
    assert said.count("WARNING") == said.count("its sampling is paused") == 1
    assert Path("audit.log").read_text().count('"sampling exchange"') == 10
    counted = collector.totals_by("mcp_otel.host.sampling_requests", "mcp_otel.host.outcome")
    assert counted == {"answered": 2, "prompt_rejected": 1, "rate_limited": 1, "answer_rejected": 1}


@runs(
    "testing.md python 1",
    "testing.md toml 1",
    "MCP_OTEL_ON_DEPRECATED=error pytest",
    "pytest --mcp-otel-fail-on-deprecated",
)
def test_the_pytest_plugin_captures_and_fails_what_is_deprecated(parts, sh):
    test, ini, strict, flagged = parts
    Path("test_shop.py").write_text(test)
    assert "1 passed" in sh(strict).stdout

    deprecated = test.replace("def order(item: str)", "async def order(item: str, ctx: Context)")
    deprecated = deprecated.replace('log.warning("stock is low", item=item)', "await ctx.info('a')")
    deprecated = deprecated.replace("import MCPServer", "import Context, MCPServer")
    Path("test_old.py").write_text(deprecated.partition("    (record,)")[0])
    by_flag = sh(flagged, status=1).stdout
    Path("pyproject.toml").write_text(ini)
    for said in (by_flag, sh("pytest", status=1).stdout):
        assert "1 failed, 1 passed" in said and "Deprecated by MCP 2026-07-28" in said
