"""A backend that takes only cumulative metrics, as Prometheus and Grafana Cloud do by default."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.slow

TOOLS = """
    @mcp.tool()
    def work() -> str:
        return "done"
"""


@pytest.mark.parametrize("status", [500, 400])
def test_a_short_process_says_so_and_names_the_mend(server, status):
    class Refuser(BaseHTTPRequestHandler):
        """With the words of Prometheus's OTLP receiver, which Debian's build leaves out."""

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b'invalid temporality and type combination for metric "m"\n')

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as backend:
        threading.Thread(target=backend.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{backend.server_port}/api/v1/otlp/v1/metrics"
        deltas = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta"}
        with server(TOOLS, OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=url, **deltas) as host:
            assert host.call("work").text == "done"
        backend.shutdown()

    (warning,) = (record for record in host.records if "refuse delta metrics" in str(record))
    assert "unset OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE" in str(warning)
