import os

import pytest

from tests.calls.host.peers import ERAS, Model


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, request):
    """A guard starts export in this process, which must not reach the developer's collector."""
    for name in [
        variable for variable in os.environ if variable.startswith(("OTEL_", "MCP_OTEL_"))
    ]:
        monkeypatch.delenv(name)
    request.getfixturevalue("mcp_telemetry")


@pytest.fixture(params=ERAS)
def era(request):
    return request.param


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def audit(mcp_telemetry):
    return lambda: [
        record for record in mcp_telemetry.records if record["logger"] == "mcp_otel.audit"
    ]


@pytest.fixture
def outcomes(audit):
    return lambda: [record["mcp_otel.llm.outcome"] for record in audit()]
