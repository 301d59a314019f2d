"""The span of a notification is shown only if it has something to tell."""

import pytest

from mcp_otel.history.otlp.decode import spans_and_logs
from mcp_otel.history.views.printing import Printer
from mcp_otel.history.views.requests import Filters
from mcp_otel.history.views.trees import Assembler
from tests.cli.otlp import log, logs, span, traces

METHOD = "notifications/initialized"


def received(method=METHOD, error=None, **fields):
    return span(method, 1, server=True, error=error, fields={"mcp.method.name": method, **fields})


def printed(format, *requests):
    assembler, printer = Assembler(), Printer(Filters(), format)
    for request in requests:
        for item in spans_and_logs(request):
            assembler.add(item, 0)
    return "".join(map(printer.text, assembler.rest()))


@pytest.mark.parametrize("format", ["text", "json"])
@pytest.mark.parametrize("method", [METHOD, "_OTHER"])
def test_a_notification_with_no_error_or_children_is_hidden(format, method):
    assert printed(format, traces(received(method))) == ""


@pytest.mark.parametrize("format", ["text", "json"])
@pytest.mark.parametrize(
    "requests",
    [
        pytest.param([traces(received(**{"error.type": "KeyError"}))], id="an error type"),
        pytest.param([traces(received(error="boom"))], id="an error status"),
        pytest.param([traces(received(), span("query", 2, 1))], id="a child span"),
        pytest.param([traces(received()), logs(log("ready", 1))], id="a log"),
    ],
)
def test_a_notification_with_an_error_or_children_is_shown(format, requests):
    assert METHOD in printed(format, *requests)


def test_a_request_for_an_unknown_method_is_not_taken_for_a_notification():
    assert "_OTHER" in printed("text", traces(received("_OTHER", **{"jsonrpc.request.id": "4"})))
