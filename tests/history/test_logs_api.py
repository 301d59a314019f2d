"""Records made with OpenTelemetry's logs API reach the history once, masked and in their trace."""

import json
import sys

import pytest

from tests.support.process import StdioHost

pytestmark = pytest.mark.slow

SERVER = """
import logging, sys
from mcp.server.mcpserver import MCPServer
from opentelemetry import logs
import mcp_otel

early = logs.get_logger("early")
server = mcp_otel.instrument(MCPServer("shop"))
if "own" in sys.argv:
    from opentelemetry.sdk.logs import LoggerProvider, export
    provider, theirs = LoggerProvider(), export.InMemoryLogRecordExporter()
    provider.add_log_record_processor(export.SimpleLogRecordProcessor(theirs))
    logs.set_logger_provider(provider)

class Bridge(logging.Handler):
    def emit(self, record):
        early.emit(body=record.getMessage())

logging.getLogger("app").addHandler(Bridge())

@server.tool()
async def work(city: str) -> str:
    early.emit(body="password=hunter2hunter2", attributes={"api_key": "hunter2hunter2"})
    late = logs.get_logger("late")
    late.emit(logs.LogRecord(body={"a": 1}, severity_number=logs.SeverityNumber.WARN2))
    late.emit(event_name="paid", severity_text="ERROR", exception=KeyError("card"))
    late.emit(body="hidden", severity_number=logs.SeverityNumber.DEBUG)
    library = logs.get_logger("opentelemetry.instrumentation.weather")
    library.emit(event_name="gen_ai.user.message", body={"content": city})
    library.emit(body="asked", attributes={"query": city})
    logging.getLogger("app").warning("bridged")
    mcp_otel.get_logger("shop").info("ours")
    if "own" not in sys.argv:
        return ""
    return " ".join(str(each.log_record.body) for each in theirs.get_finished_logs())

server.run()
"""


@pytest.mark.parametrize("setting", ["nothing", "endpoint", "own"])
def test_each_record_is_kept_once(adopt, folder, collector, command, setting):
    variables = {"MCP_OTEL_HISTORY": str(folder)}
    if setting == "endpoint":
        variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.endpoint
    with adopt(StdioHost([sys.executable, "-c", SERVER, setting], variables)) as host:
        theirs = host.call("work", city="Ouagadougou").text

    (request,) = map(json.loads, command("history", "--format=json", "--tool=work")[1].splitlines())

    assert [(log["level"], log["message"]) for log in request["logs"]] == [
        ("info", "password=[REDACTED]"),
        ("warning", '{"a":1}'),
        ("error", "paid"),
        ("info", "asked"),
        ("warning", "bridged"),
        ("info", "ours"),
    ]
    assert {log["span_id"] for log in request["logs"]} == {request["spans"][0]["span_id"]}
    assert request["logs"][2]["attributes"]["exception.type"] == "KeyError"
    assert "hunter2" not in json.dumps(request)
    assert "Ouagadougou" not in json.dumps(request)
    assert theirs.count("password=hunter2hunter2") == (setting == "own")
    exported = [log.body for log in collector.logs].count("password=[REDACTED]")
    assert exported == (setting == "endpoint")
