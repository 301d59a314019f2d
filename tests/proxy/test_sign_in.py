"""A relay that waits for the user to sign in again. The lines are those of mcp-remote 0.18.3."""

import pytest

from tests.proxy.test_evidence import err, reasons

pytestmark = pytest.mark.slow

SAID = """\
[7] Please authorize this client by visiting:
https://login.example/authorize
[7] Could not open a browser automatically. Please copy and paste the URL above into your browser.
[7] Remote server requires authorization, completing sign-in
[7] Initializing auth coordination on-demand
"""


def test_the_need_to_sign_in_is_the_reason_of_a_call_that_the_host_gave_up(puppet, collector):
    with puppet() as host:
        request_id = host.start("do", steps=[["sleep", 0.1], err(SAID), ["hold"]])
        host.wait_for_stderr("on-demand")
        host.notify("notifications/cancelled", {"requestId": request_id, "reason": "Timed out"})

    (reason,) = reasons(collector)
    assert "Remote server requires authorization" in reason
