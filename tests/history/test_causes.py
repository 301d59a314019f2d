"""The report goes by a request's stored cause, whatever its reason says."""

import pytest

from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from tests.history.made import Made, report_of


@pytest.mark.parametrize("sampled", [True, False])
@pytest.mark.parametrize(
    "outcome, cause, state",
    [
        ("cancelled", Cause.PROCESS_ENDED, "working"),
        ("cancelled", Cause.HUNG_UP, "working"),
        ("crashed", Cause.SERVER_EXITED, "died"),
        ("crashed", Cause.SERVER_KILLED, "died"),
        ("crashed", "a_cause_of_a_newer_release", "failing"),
    ],
)
def test_the_cause_decides_whether_the_server_died(folder, outcome, cause, state, sampled):
    fields = {names.CAUSE: str(cause)}
    with Made(folder) as made:
        made.call("find", outcome, "The server was killed.", fields=fields, sampled=sampled)

    report = report_of(folder)

    assert ([server.state for server in report.servers], report.unfinished) == ([state], [])
