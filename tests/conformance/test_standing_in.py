"""On every SDK, what a client cannot take goes to the server's roots and its provider.

No model is listed, so the provider's answer is a refusal, which needs no extra.
"""

import pytest

from tests.llm.models.hosts import ASKING, LISTED, SETTINGS, audited, offering, over_http
from tests.support.host import ANSWER, MODERN
from tests.support.http import HttpHost

NO_MODELS = SETTINGS | {"MCP_OTEL_MODELS": ""}
REFUSAL = "MCP_OTEL_MODELS is not set"

pytestmark = pytest.mark.slow


def test_a_client_that_offers_nothing_is_not_asked(row, launch, revision):
    host = launch([row.python, ASKING, row.flavour], revision=revision, **NO_MODELS)
    with offering(host):
        assert host.call("roots").text == LISTED
        assert REFUSAL in host.call("sample").text
        if revision == MODERN:
            assert host.call("in_rounds", text="where", n=1).text == LISTED
        elif row.flavour == "fast" and not row.modern:
            assert REFUSAL in host.call("by_context").text

    assert host.asked == []
    assert {(who, outcome) for who, _, outcome in audited(host)} == {("provider", "denied")}


def test_a_client_that_offers_both_is_asked(row, launch):
    with launch(
        [row.python, ASKING, row.flavour], sampling={"result": ANSWER}, **NO_MODELS
    ) as host:
        assert host.call("roots").text == ""
        assert "four" in host.call("sample").text


@pytest.mark.parametrize("transport", ["stateless", "json"])
def test_a_transport_with_no_way_back_is_not_used(row, adopt, transport):
    server = over_http(adopt, row.python, row.flavour, transport, NO_MODELS)
    has_slash = row.flavour == "fast" or row.requirement == "mcp==1.10.0"
    host = HttpHost(server.port, "/mcp" + "/" * has_slash, sampling={"result": ANSWER}).handshake()

    assert REFUSAL in str(host.call("sample_in_stream").message) + server.stderr
    if transport == "stateless":
        assert host.call("roots").text == LISTED
