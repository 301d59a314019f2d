"""The real Collector reads the history, with the configuration that the manual gives."""

import os
import re
import sys

import yaml

from mcp_otel.core import names
from tests.history.made import Made, report_of
from tests.stack.programs import OTELCOL, ROOT, Program, free_port, wait_until
from tests.support.process import StdioHost

SERVER = [sys.executable, ROOT / "tests/history/server.py"]


def reading(folder, collector, tmp_path):
    health = f"127.0.0.1:{free_port()}"
    manual = (ROOT / "docs/history.md").read_text(encoding="utf-8")
    receivers = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])["receivers"]
    pipeline = {"receivers": list(receivers), "exporters": ["otlp_http"]}
    configuration = {
        "receivers": receivers,
        "exporters": {"otlp_http": {"endpoint": collector.endpoint}},
        "extensions": {"health_check": {"endpoint": health}},
        "service": {
            "extensions": ["health_check"],
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": dict.fromkeys(("traces", "logs", "metrics"), pipeline),
        },
    }
    (tmp_path / "collector.yaml").write_text(yaml.safe_dump(configuration))
    command = [OTELCOL, "--config", tmp_path / "collector.yaml"]
    return Program(command, {"HISTORY": os.fspath(folder)}, f"http://{health}", tmp_path / "log")


def test_the_collector_reads_closed_and_open_files(adopt, collector, tmp_path):
    folder = tmp_path / "history"
    with adopt(StdioHost(SERVER, {"MCP_OTEL_HISTORY": str(folder)})) as closed:
        for _ in range(20):
            closed.call("find", lines=300)
    running = adopt(StdioHost(SERVER, {"MCP_OTEL_HISTORY": str(folder)})).handshake()
    running.call("crash")
    wait_until(lambda: len(report_of(folder).tools) == 2, "the crash to be on disk")

    def calls():
        return collector.total(names.OPERATION_DURATION.name, {names.METHOD: "tools/call"})

    def lines():
        return [log for log in collector.logs if log.body in ("looking", "request failed")]

    def spans():
        return [span for span in collector.spans if span.name.startswith("tools/call")]

    with reading(folder, collector, tmp_path):
        collector.wait_for(
            lambda: calls() >= 21 and len(spans()) >= 21 and len(lines()) >= 6001, 90
        )

    assert (calls(), len(spans()), len(lines())) == (21, 21, 6001)
    crash = collector.span("tools/call crash")
    (record,) = (log for log in lines() if log.body == "request failed")
    assert (crash.status, crash.resource["service.name"]) == ("ERROR", "shop")
    assert (record.trace_id, record.span_id) == (crash.trace_id, crash.span_id)


def test_files_with_one_long_resource_are_each_read_once(collector, tmp_path):
    folder, written = tmp_path / "history", []

    def write(made, lines):
        for _ in range(lines):
            written.append(f"line {len(written)}")
            made.log("info", written[-1])

    def wait_for_all():
        collector.wait_for(lambda: len(collector.logs) >= len(written), 60)

    # Under this limit a file holds about seven lines.
    first, second = (Made(folder, server="shop" * 500, limit=1) for _ in range(2))
    write(first, 30)
    write(second, 30)
    with reading(folder, collector, tmp_path):
        wait_for_all()
        write(first, 1)
        first.store.close()  # A file that the Collector has read in part is now compressed.
        wait_for_all()
        write(second, 10)
        wait_for_all()

    assert sorted(log.body for log in collector.logs) == sorted(written)
