"""mcp 2.x gives each notification a span of its own, which an instrumented server keeps."""

import pytest

from mcp_otel.core import names
from tests.support.host import LEGACY


@pytest.mark.only(where=lambda row: row.modern and row.flavour != "fast")
def test_a_notification_keeps_its_span_under_a_bounded_name(stdio, collector):
    with stdio(revision=LEGACY) as host:
        host.notify("notifications/roots/list_changed", {"name": "made-up"})
        host.notify("notifications/made-up")
        host.request("tools/list")

    assert {span.name for span in collector.spans if names.OUTCOME not in span.attributes} == {
        "notifications/initialized",
        "notifications/roots/list_changed",
        names.OTHER,
    }
    assert "made-up" not in str(collector.spans)
