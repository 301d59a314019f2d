"""The operator's models and roots answer for a host that cannot be asked."""

import sys

import pytest

from mcp_otel.core import names
from tests.llm.models.api import Api
from tests.llm.models.hosts import OURS, SERVERS, SETTINGS, audited, offering
from tests.llm.tracing.api import ANSWER
from tests.proxy.proxied import PROXY, do, outcomes
from tests.proxy.test_requests import SAMPLE
from tests.support.host import MODERN

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def settings(api, tmp_path):
    return api.environment | SETTINGS | {"XDG_STATE_HOME": str(tmp_path / "state")}


@pytest.mark.parametrize("launcher", [[], [*PROXY[:-1], "run", "--"]], ids=["stock", "run"])
def test_a_server_that_samples_serves_a_host_that_offers_nothing(
    launch, collector, api, settings, launcher
):
    host = launch([*PROXY, "--", *launcher, sys.executable, SERVERS / "renamed.py"], **settings)
    with offering(host):
        assert host.call("describe_project").text == ANSWER

    [asked] = api.asked
    assert "folders docs, src" in asked["messages"][0]["content"]
    assert (host.asked, audited(host)) == ([], [("provider", "unsupported", "answered")])
    call = collector.span("tools/call describe_project")
    assert collector.span("chat gpt-4o").parent_id == call.span_id


def test_a_result_that_asks_is_answered_and_the_host_sees_one_call(
    puppet, collector, settings, journal
):
    questions = {"a": {"method": SAMPLE[1], "params": SAMPLE[2]}, "b": {"method": "roots/list"}}
    asks = {"resultType": "input_required", "inputRequests": questions, "requestState": "s"}

    with offering(puppet(revision=MODERN, **settings)) as host:
        given = do(host, ["answer", {"result": asks}]).result["given"]

    assert (given["requestState"], given["inputResponses"]["a"]["model"]) == ("s", OURS)
    assert [root["name"] for root in given["inputResponses"]["b"]["roots"]] == ["docs", "src"]
    assert "sampling" in given["_meta"]["io.modelcontextprotocol/clientCapabilities"]
    assert len({line["id"] for line in journal()}) == 3
    assert (len(host.received), outcomes(collector)) == (2, ["ok"])
    uses = collector.totals_by(names.DEPRECATED_USES.name, names.FEATURE)
    assert uses == {"sampling": 1, "roots": 1}


def test_a_refusal_by_the_person_is_final(puppet, api, settings):
    declines = {"error": {"code": -1, "message": "User rejected"}}

    with puppet(sampling=declines, **settings) as host:
        assert do(host, SAMPLE).result["answer"]["error"] == declines["error"]

    assert (api.asked, audited(host)) == ([], [("client", None, "declined")])
