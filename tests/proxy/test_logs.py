"""A server's log notifications and stderr, as records and on their way to the host."""

import json

import pytest

from mcp_otel.core import names
from tests.proxy.proxied import do
from tests.support.host import LEGACY, LOG_LEVEL, MODERN

pytestmark = pytest.mark.slow

CHATTY = [["log", level, level] for level in ("debug", "info", "error")]


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_the_operator_and_the_host_each_get_the_levels_that_they_asked_for(
    puppet, collector, journal, revision
):
    with puppet(revision=revision) as host:
        replies = [do(host, *CHATTY, level=level) for level in (None, "error", "debug", None)]
        unknown = do(host, *CHATTY, level="loud")

    assert [reply.said for reply in replies] == [[], ["error"], ["debug", "info", "error"], []]
    assert replies[1].logs == [{"level": "error", "data": "error", "logger": "db"}]
    asked = [reply.result["_meta"].get(LOG_LEVEL) for reply in (*replies, unknown)]
    unasked = "info" if revision == MODERN else None  # Only a `_meta` that was sent is added to.
    assert (asked, unknown.said) == ([unasked, "info", "debug", unasked, "loud"], [])
    levels = [line["params"]["level"] for line in journal() if line["method"] == "logging/setLevel"]
    assert levels == (["info", "debug", "info"] if revision == LEGACY else [])
    assert len(host.received) == 6 + 4  # No answer to a request of ours is among them.
    assert [log.body for log in collector.logs] == ["info", "error"] * 5
    assert len(host.logged("info")) == 5
    assert collector.totals_by(names.DEPRECATED_USES.name, names.FEATURE) == {"logging": 15}
    assert collector.total(names.HANDLED_FAILURES.name) == 5


@pytest.mark.parametrize(
    "levels, said",
    [(["debug", None], []), (["debug", "error"], ["error"]), (["info", "info"], ["info", "error"])],
)
def test_with_several_in_flight_all_must_have_opted_in(puppet, collector, levels, said):
    with puppet() as host:
        held = host.start("do", steps=[["hold"]], level=levels[1])
        assert do(host, *CHATTY, ["release"], level=levels[0]).said == said
        host.reply(held)

    assert [(log.body, log.trace_id) for log in collector.logs] == [("info", ""), ("error", "")]


def test_outside_a_request_nothing_goes_to_the_host(puppet, collector):
    params = {"level": "alert", "data": "early"}
    early = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": params})

    with puppet(f"{early}\n") as host:
        pass

    assert (host.logs, [log.body for log in collector.logs]) == ([], ["early"])


@pytest.mark.parametrize("bridge, said", [("session", ["error"]), ("request", []), ("off", [])])
def test_set_level_is_an_opt_in_only_where_the_operator_says_so(puppet, journal, bridge, said):
    with puppet(MCP_OTEL_BRIDGE=bridge) as host:
        assert host.request("logging/setLevel", {"level": "error"}).result == {}
        assert do(host, *CHATTY).said == said

    levels = {line["params"]["level"] for line in journal() if line["method"] == "logging/setLevel"}
    assert levels == {"info"}


def test_notifications_are_redacted_and_a_flood_is_cut(puppet, collector):
    with puppet() as host:
        data = {"msg": "in", "extra": {"token": "hunter2"}}
        secret = do(host, ["log", "info", data], level="info")
        flood = do(host, ["log", "debug", "again", 5000], level="debug")

    assert secret.logs[0]["data"] == {"msg": "in", "extra": {"token": "[REDACTED]"}}
    assert (collector.logs[0].body, collector.logs[0].attributes["token"]) == ("in", "[REDACTED]")
    assert 1000 <= len(flood.said) < 5000
    assert "left out by the rate limit" in flood.said[-1]


def test_stderr_is_passed_on_once_and_never_goes_to_the_host(puppet, collector):
    written = ['{"level":40,"msg":"slow","rows":3,"api_key":"hunter2"}', "x" * 200_000, "end"]

    with puppet() as host:
        assert do(host, ["err", "\n".join(written)], level="debug").logs == []

    assert host.lines == written
    slow, long, end = collector.logs
    assert (slow.level, slow.body, slow.attributes["rows"]) == ("warning", "slow", 3)
    assert (long.level, long.body[:3], end.body) == ("info", "xxx", "end")
    assert b"hunter2" not in collector.raw


def test_a_private_key_is_masked_although_each_line_is_a_record(puppet, collector):
    key = "-----BEGIN PRIVATE KEY-----\nbm90IGEga2V5\n-----END PRIVATE KEY-----\nafter\n"

    with puppet() as host:
        do(host, ["err", key])

    assert (b"bm90IGEga2V5" in collector.raw, collector.logs[-1].body) == (False, "after")
