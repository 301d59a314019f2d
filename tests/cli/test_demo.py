import json
import re
import signal
import sys

import psutil
import pytest

from mcp_otel.core import names
from tests.cli.commands import Running, refusing_endpoint, run
from tests.support.collector import Collector
from tests.support.metrics import SERVER_METRICS

pytestmark = pytest.mark.slow

# The demo and its server both load this code, which records where they bind and connect.
SOCKET_WATCH = """
import os, sys

def note(event, arguments):
    if event in ("socket.bind", "socket.connect"):
        with open(os.environ["SOCKETS"], "a") as file:
            print(event, *arguments[1][:2], file=file)

sys.addaudithook(note)
"""


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    """Run the demo once, in a folder and an environment that it must not be affected by."""
    folder, site = tmp_path_factory.mktemp("folder"), tmp_path_factory.mktemp("site")
    (folder / "mcp.py").write_text("raise SystemExit('the folder shadowed the SDK')")
    (site / "sitecustomize.py").write_text(SOCKET_WATCH)
    with refusing_endpoint() as dead:
        done = run(
            *("demo", "--output", "demo.html"),
            command=[sys.executable, "-P", "-m", "mcp_otel"],
            cwd=folder,
            PYTHONPATH=str(site),
            PYTHONIOENCODING="ascii",
            SOCKETS=str(site / "sockets"),
            OTEL_SDK_DISABLED="true",
            OTEL_PROPAGATORS="no-such-propagator",
            OTEL_PYTHON_TRACER_PROVIDER="no-such-provider",
            OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=dead,
            MCP_OTEL_ENABLED="false",
            MCP_OTEL_SAMPLING="deny",
            HTTP_PROXY=dead,
            all_proxy=dead,
        )
    assert (done.returncode, done.stderr) == (0, "")
    parts = re.split(r"\n\d\. .*\n─+\n", done.stdout)
    _, done.client, done.server_stderr, done.otlp, done.report = parts
    done.page = folder / "demo.html"
    done.sockets = (site / "sockets").read_text().splitlines()
    return done


def test_the_blocked_loop_is_shown_with_its_line(tour):
    assert re.search(r"(?s)event loop blocked.*> +time\.sleep\(0\.6\)", tour.otlp)
    assert re.search(r"print_label +blocked the loop +1 ", tour.report)


def test_the_client_gets_logs_only_for_the_call_that_opted_in(tour):
    assert tour.client.splitlines() == [
        'find_order {"order_id": 7}, with the opt-in to log notifications',
        '  log       [info] "looking up order 7"',
        '  log       [info] {"msg": "order found", "extra": {"order_id": 7}}',
        "  result    2 kettles, shipped",
        'find_order {"order_id": 8}, without the opt-in',
        "  result    1 teapot, packed",
        'refund {"order_id": 9}, which crashes',
        "  error     Error executing tool refund",
        'print_label {"order_id": 8}, which blocks the event loop',
        "  result    label 8 printed",
        'summarize {"review": "It came late. It works."}, which samples the client\'s model',
        "  sampling  Summarize this review. It came late. It works.",
        "  result    It works.",
    ]


def test_a_line_on_stderr_is_found_again_in_the_tree_of_its_trace(tour):
    line = tour.server_stderr.splitlines()[0]

    tree = tour.otlp.partition(f"trace {json.loads(line)['trace_id']}\n")[2].partition("\n\n")[0]

    assert re.findall(r"^[ │]*[├└]─ .*?(?=  )", tree, re.MULTILINE) == [
        "└─ tools/call find_order",
        "   ├─ [info] looking up order 7",
        "   ├─ SELECT orders",
        "   │  └─ [info] connected with password=[REDACTED]",
        "   └─ [info] order found",
    ]


def test_the_failure_and_the_sampling_call_are_in_the_traces(tour):
    assert re.search(r"└─ tools/call refund .* ERROR", tour.otlp)
    assert tour.otlp.count("> LookupError: no such order") == 1
    assert re.search(r"─ chat .*gen_ai.provider.name=mcp", tour.otlp)
    assert "has not arrived" not in tour.otlp


def test_it_ends_with_the_report_of_its_own_calls(tour):
    assert ": 5 tool calls, 1 crashed, 4 ok.\n" in tour.report
    assert re.search(r"demo-shop +summarize +\(the client\) +demo-stand-in +1\n", tour.report)
    assert "Lost telemetry" not in tour.report
    assert "LookupError: no such order" in tour.page.read_text(encoding="utf-8")


def test_only_the_receiver_on_loopback_is_ever_connected_to(tour):
    port = re.search(r"receiver on http://127.0.0.1:(\d+)", tour.stdout)[1]

    assert {line for line in tour.sockets if "connect" in line} == {
        f"socket.connect 127.0.0.1 {port}"
    }
    assert {line.split()[1] for line in tour.sockets} <= {"127.0.0.1", "::1"}


@pytest.fixture(scope="module")
def traffic():
    with Collector() as collector, refusing_endpoint() as dead:
        collector.done = run(
            *("demo", "--endpoint", f" {collector.endpoint.upper()}/ ", "--duration", "0.1"),
            OTEL_EXPORTER_OTLP_ENDPOINT=dead,
            OTEL_EXPORTER_OTLP_HEADERS="x-key=for-another-backend",
            OTEL_METRICS_EXPORTER="none",
            http_proxy=dead,
        )
    assert (collector.done.returncode, collector.done.stderr) == (0, "")
    return collector


def test_the_shortest_traffic_feeds_every_metric_of_a_server(traffic):
    assert SERVER_METRICS
    assert [name for name in SERVER_METRICS if not traffic.total(name) > 0] == []


def test_the_traffic_is_varied(traffic):
    def seen(metric, label):
        return set(traffic.totals_by(metric.name, label))

    assert seen(names.DEPRECATED_USES, names.FEATURE) == {
        *("logging", "set_level", "sampling", "include_context", "roots", "ping")
    }
    assert seen(names.BRIDGE_OPT_INS, names.OPT_IN) == {"request", "session"}
    assert seen(names.BRIDGE_MESSAGES, names.BRIDGE_OUTCOME) >= {"sent", "not_requested"}
    assert seen(names.LLM_CALLS, names.LLM_SOURCE) == {"sampling", "provider"}
    assert seen(names.LLM_CALLS, names.LLM_OUTCOME) == {"answered", "declined", "over_budget"}
    assert seen(names.LOG_RECORDS, names.LEVEL) >= {"info", "warning", "error"}
    assert seen(names.OPERATION_DURATION, names.SERVER) == {
        "demo-shop",
        "demo-kiosk",
        "demo-billing",
    }
    assert seen(names.AUTH_REFUSALS, names.AUTH_REASON) == {
        "no_token",
        "invalid_token",
        "insufficient_scope",
    }
    assert seen(names.ARGUMENT_MISTAKES, names.MISTAKE) == {"missing", "wrong", "unknown"}
    assert {span.status for span in traffic.named("tools/call refund")} == {"UNSET", "ERROR"}
    assert names.AUDIT_LOGGER in {record.attributes["logger"] for record in traffic.logs}


def test_credentials_for_another_endpoint_are_not_sent(traffic):
    assert {headers["x-key"] for headers in traffic.headers} == {None}


def test_credentials_for_the_same_endpoint_are_sent():
    with Collector() as collector:
        run(
            *("demo", "--endpoint", collector.endpoint, "--duration", "0.1"),
            OTEL_EXPORTER_OTLP_ENDPOINT=f"{collector.endpoint}/",
            OTEL_EXPORTER_OTLP_HEADERS="x-key=ours",
        )

    assert collector.spans
    assert {headers["x-key"] for headers in collector.headers} == {"ours"}


def test_traffic_goes_on_until_ctrl_c_and_leaves_no_server_behind():
    # Under a background job SIGINT is ignored, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Collector() as collector, Running("demo", "--endpoint", collector.endpoint) as demo:
        # One pass over every kind of request makes 18 of these.
        collector.wait_for(lambda: len(collector.named("tools/call find_order")) > 20, 90)
        servers = psutil.Process(demo.process.pid).children()

        demo.process.send_signal(signal.SIGINT)

        assert demo.finish() == 0
        assert psutil.wait_procs(servers, 10)[1] == []


def test_an_endpoint_that_accepts_nothing_gets_a_sentence():
    with refusing_endpoint() as dead:
        done = run("demo", "--endpoint", dead)

    assert done.returncode == 2
    assert "nothing listens on port" in done.stderr


def test_a_server_that_cannot_start_gets_a_sentence(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'demo-shop' in sys.orig_argv:\n"
        "    os.write(2, b'out of memory')\n"
        "    os._exit(1)"
    )

    done = run("demo", PYTHONPATH=str(tmp_path))

    assert done.returncode == 2
    assert "the example server failed. It last wrote: out of memory" in done.stderr


def test_beside_mcp_1_it_says_what_it_needs(tmp_path):
    (metadata := tmp_path / "mcp-1.30.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mcp\nVersion: 1.30.0\n")

    done = run("demo", PYTHONPATH=str(tmp_path))

    assert done.returncode == 2
    assert re.search(r"needs mcp 2\.\d+ or newer, and 1\.30\.0 is installed", done.stderr)


@pytest.mark.parametrize(
    "arguments, sentence",
    [
        (["--duration", "5"], "--duration needs --endpoint"),
        (["--endpoint", " "], "give a URL"),
        (["--endpoint", "http://127.0.0.1:1", "--output", "x.html"], "leave out --endpoint"),
        (["--duration", "0"], "give more than 0"),
        (["--endpoint", "http://127.0.0.1:port"], "malformed"),
    ],
)
def test_a_mistake_gets_a_sentence(arguments, sentence):
    done = run("demo", *arguments)

    assert done.returncode == 2
    assert sentence in done.stderr
