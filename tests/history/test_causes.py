"""The report goes by a request's stored cause, whatever its reason says."""

import pytest

from mcp_otel.core import names
from mcp_otel.core.causes import Cause
from tests.history.made import Made, report_of


@pytest.mark.parametrize("sampled", [True, False])
@pytest.mark.parametrize(
    "outcome, cause, transport, endings",
    [
        ("cancelled", Cause.PROCESS_ENDED, "tcp", ["exited"]),
        ("cancelled", Cause.HUNG_UP, "pipe", ["exited"]),
        ("cancelled", Cause.HUNG_UP, "tcp", []),
        ("crashed", Cause.SERVER_EXITED, "pipe", ["exited"]),
        ("crashed", Cause.SERVER_KILLED, "pipe", ["killed"]),
        ("crashed", "a_cause_of_a_newer_release", "pipe", []),
    ],
)
def test_the_cause_decides_whether_a_call_is_unfinished(
    folder, outcome, cause, transport, endings, sampled
):
    fields = {names.CAUSE: str(cause), names.TRANSPORT: transport}
    with Made(folder) as made:
        made.call("find", outcome, "Some new wording.", fields=fields, sampled=sampled)

    assert [call.ending for call in report_of(folder).unfinished] == endings


def test_a_clients_reason_that_reads_like_ours_does_not_make_a_call_unfinished(folder):
    fields = {names.CAUSE: str(Cause.CANCELLED_BY_CLIENT)}
    with Made(folder) as made:
        made.call("find", "cancelled", "The process ended.", fields=fields)

    assert report_of(folder).unfinished == []
