"""A newcomer's first look at the dashboards."""

import sys
import time

from tests.stack import queries
from tests.stack.programs import Otelcol, Prometheus, run, wait_until
from tests.stack.smoke import rows
from tests.support.collector import Collector


def test_the_demos_traffic_fills_every_prometheus_panel(tmp_path):
    with (
        Collector() as backend,
        Otelcol(tmp_path, backend.endpoint, backend.endpoint) as otelcol,
        Prometheus(tmp_path, otelcol) as prometheus,
    ):
        demo = ["demo", "--endpoint", otelcol.endpoint, "--duration", "10"]
        run(sys.executable, "-m", "mcp_otel", *demo, env={})
        prometheus.wait_for(f'timestamp(up{{job="mcp-servers"}}) > {time.time() + 1}')
        tools = prometheus.api("label/gen_ai_tool_name/values")

        # A graph's last step, and the alerts, can each lag a scrape by 15 seconds.
        settled = time.time() + 30
        empty = queries.PROMQL

        def filled_or_settled():
            nonlocal empty
            late = time.time() > settled
            empty = [query for query in empty if not rows(prometheus.url, query, tool=tools)]
            return late or not empty

        wait_until(filled_or_settled, "the panels")

    assert list(map(str, empty)) == []
