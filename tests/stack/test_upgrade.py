"""What the first release's servers and Collector stored stays in every count, graph and verdict."""

import sys
import time
from types import SimpleNamespace

import pytest

from tests.stack import logs, queries, released
from tests.stack.programs import Otelcol, Prometheus, run
from tests.stack.workload import SCRAPED_CALLS, STDIO, Workload
from tests.support.collector import Collector

pytestmark = pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")

SERVER, TOOL, OUTCOME = "mcp_otel_server_name", "gen_ai_tool_name", "mcp_otel_outcome"


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def stack(tmp_path_factory, first_release):
    """Four processes of the first release on its own Collector, and then four of today's."""
    directory = tmp_path_factory.mktemp("upgrade")
    with (
        Collector() as backend,
        Otelcol(directory, backend.endpoint, backend.endpoint, first_release) as otelcol,
        Prometheus(directory, otelcol, root=first_release) as prometheus,
    ):
        workload = Workload(otelcol, package=first_release)
        workload.run(processes=4)
        prometheus.wait_for(f"sum({SCRAPED_CALLS}) >= {len(workload.calls)}")
        old_calls = list(workload.calls)

        for program in (otelcol, prometheus):
            program.stop()
            program.configure()
            program.start()
        workload.package = None
        workload.run(processes=4)
        prometheus.wait_for(f'timestamp(up{{job="mcp-servers"}}) > {time.time() + 1}')
        yield SimpleNamespace(
            prometheus=prometheus, workload=workload, old_calls=old_calls, logs=backend.logs
        )


def shown(stack, name, *labels, **choices):
    return stack.prometheus.totals(queries.find(name), *labels, **choices)


def test_the_old_series_have_none_of_the_new_labels(stack):
    bare = '{mcp_otel_outcome="", service_version="", deployment_environment_name=""'
    series = SCRAPED_CALLS.replace("{", f"{bare}, ")
    assert stack.prometheus.values(f"sum(max_over_time({series}[1h]))") == {
        (): len(stack.old_calls)
    }


@pytest.mark.parametrize("table", ["overview/Tools", "releases/Tools by version"])
def test_calls_and_errors_are_counted_exactly(stack, table):
    tally, old = stack.workload.tally, stack.old_calls
    # The first release did not tell a rejection from an error.
    errors = tally(lambda call: (), lambda call: call.failed or (call.rejected and call in old))

    assert shown(stack, f"{table}/Requests", TOOL) == tally(lambda call: (call.tool,))
    assert shown(stack, f"{table}/Errors") == errors


def test_the_bars_of_a_graph_add_up_to_the_calls(stack):
    def outcome(call):
        if not call.failed and not call.rejected:
            return ("ok",)
        return ("error" if call in stack.old_calls else "crashed" if call.failed else "rejected",)

    truth = stack.workload.tally(outcome, lambda call: call.tool == "charge")
    name = f"tool/Requests by outcome/{{{{{OUTCOME}}}}}"
    assert shown(stack, name, OUTCOME, tool="charge") == truth


def test_the_verdicts_count_old_and_new_uses(stack):
    truth = stack.workload.tally(lambda call: (STDIO,), lambda call: call.tool == "ask")
    assert shown(stack, "migration/Can I delete this yet?/Sampling", SERVER) == truth


def test_tokens_are_counted_exactly(stack):
    truth = stack.workload.tally(lambda call: (), amount=lambda call: sum(call.tokens))
    assert shown(stack, "llm/Tokens") == truth


def test_old_and_new_records_both_give_a_reason(stack):
    query = queries.find("tool/Reasons/Requests").text(tool="charge")
    rows = logs.counts(query, stack.logs)
    failures = [call in stack.old_calls for call in stack.workload.calls if call.failed]

    assert rows["charge", "", "the bank hung up"] == failures.count(True) > 0
    assert (
        rows["charge", "crashed", "ConnectionError: the bank hung up"] == failures.count(False) > 0
    )


def test_upgrade_turns_the_first_releases_folder_into_todays(first_release, tmp_path):
    def init(*arguments, **options):
        return run(sys.executable, "-m", "mcp_otel", "stack", "init", *arguments, **options)

    def content(folder):
        files = filter(lambda path: path.is_file(), folder.rglob("*"))
        return {path.relative_to(folder): path.read_bytes() for path in files}

    old, new = tmp_path / "old", tmp_path / "new"
    init(old, cwd=first_release)
    init(new)
    assert content(old) != content(new)

    init("--upgrade", old)

    assert content(old) == content(new)
