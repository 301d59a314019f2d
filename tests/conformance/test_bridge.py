"""The eight rules of the bridge."""

import pytest

from mcp_otel.core import names
from tests.support.process import SERVERS


def outcomes(collector):
    return collector.totals_by(names.BRIDGE_MESSAGES.name, names.BRIDGE_OUTCOME)


@pytest.mark.smoke
def test_only_a_request_that_opts_in_gets_messages_at_its_level(stdio, collector, revision):
    with stdio(revision=revision) as host:
        assert "logging" in host.capabilities
        assert host.call("chatty").said == []
        assert host.call("chatty", level="debug").said == ["debug", "info", "warning"]
        assert host.call("chatty", level="warning").said == ["warning"]

    assert len(host.logs) == 4
    assert (len(host.logged("debug")), len(host.logged("info"))) == (0, 3)
    assert outcomes(collector) == {"sent": 4, "not_requested": 3, "below_level": 2}
    who = {names.CLIENT: "test-host", names.PROTOCOL: revision, names.SERVER: "main"}
    assert collector.total(names.BRIDGE_OPT_INS.name, who | {names.OPT_IN: "request"}) == 2
    assert collector.total(names.DEPRECATED_USES.name, who | {names.FEATURE: "logging"}) == 9


def test_payloads_are_those_of_the_sdk(stdio, row, revision):
    with stdio(revision=revision, MCP_OTEL_ENABLED="false") as stock:
        from_ctx, direct = stock.call("every_way", level="info").logs
    with stdio(revision=revision) as host:
        logs = host.call("every_way", level="info").logs

    plain = {"msg": "from get_logger", "extra": None} if row.wraps else "from get_logger"
    assert logs == [
        from_ctx,
        {"level": "info", "logger": "app", "data": plain},
        {"level": "info", "logger": "app", "data": {"msg": "with fields", "extra": {"rows": 3}}},
        direct,
    ]


def test_the_client_gets_no_exception_context_variable_or_secret(stdio):
    with stdio() as host:
        reply = host.call("private", level="debug")

    assert reply.said == ["it failed", "using password=[REDACTED]"]
    assert "attached-detail" not in str(reply.logs)
    assert "ambient-user" not in str(reply.logs)
    (record,) = host.logged("it failed")
    assert (record["user"], record["exception.message"]) == ("ambient-user", "attached-detail")


def test_set_level_succeeds_but_is_no_opt_in(stdio, collector):
    with stdio() as host:
        assert host.request("logging/setLevel", {"level": "debug"}).result == {}
        assert host.request("logging/setLevel", {"level": "error"}).result == {}
        assert host.call("chatty").said == []

    assert host.stderr.count("MCP_OTEL_BRIDGE=session") == 1
    assert host.logged("info")
    assert collector.total(names.DEPRECATED_USES.name, {names.FEATURE: "set_level"}) == 2


def test_in_session_mode_set_level_is_the_opt_in(stdio):
    with stdio(MCP_OTEL_BRIDGE="Session") as host:
        assert host.call("chatty").said == []
        host.request("logging/setLevel", {"level": "info"})
        assert host.call("chatty").said == ["info", "warning"]
        assert host.call("chatty", level="warning").said == ["warning"]


def test_with_the_bridge_off_nothing_is_sent(stdio, row, collector, revision):
    with stdio(revision=revision, MCP_OTEL_BRIDGE="false") as host:
        assert host.call("chatty", level="debug").said == []

    assert row.flavour == "fast" or "logging" not in host.capabilities
    assert outcomes(collector) == {"off": 3}


def test_a_message_leaves_while_its_tool_runs_and_none_after(stdio, collector, revision):
    with stdio(revision=revision) as host:
        assert host.call("late", level="info").said == []
        waiting = host.start("until_released", level="info")
        host.wait_for(lambda: host.logs)
        host.call("release")
        assert host.reply(waiting).said == ["waiting", "released"]
        host.wait_for_stderr("late logger")
        host.call("release", level="debug")

    assert len(host.logs) == 2
    assert host.logged("late ctx")
    assert outcomes(collector) == {"sent": 2, "after_response": 2}


def test_sixty_requests_in_flight_of_which_half_opted_in(stdio, revision):
    with stdio(revision=revision) as host:
        requests = [
            host.start(tool, text=f"#{index}", n=3, level="debug" if index % 2 else None)
            for index, tool in enumerate(["chatty", "chatty", "in_thread", "in_thread"] * 15)
        ]
        replies = [host.reply(request) for request in requests]

    for index, reply in enumerate(replies):
        own = [text for text in reply.said if f"#{index}" in text.split()]
        expected = {
            1: [f"debug #{index}", f"info #{index}", f"warning #{index}"],
            3: [f"#{index} 0", f"#{index} 1", f"#{index} 2"],
        }
        assert own == expected.get(index % 4, [])
    assert len(host.logs) == 90


def test_a_flood_is_cut_with_one_notice(stdio, collector):
    with stdio() as host:
        *lines, notice = host.call("flood", n=3000, level="info").said

    assert lines[:1000] == [f"line {index}" for index in range(1000)]
    assert len(lines) <= 2000
    assert notice == f"{3000 - len(lines)} log messages were left out by the rate limit"
    assert outcomes(collector) == {"sent": len(lines), "rate_limited": 3000 - len(lines)}
    assert collector.total(names.LOG_RECORDS.name, {names.TOOL: "flood"}) == 3000


@pytest.mark.only(where=lambda row: row.flavour == "fast")
@pytest.mark.parametrize("run", [False, True], ids=["instrument", "run"])
def test_a_mounted_server_logs_as_part_of_its_parent(stdio, row, collector, run):
    with stdio("mounts", run) as host:
        assert host.call("child_chatty", text="near", level="info").said == [
            "info near",
            "warning near",
        ]
        assert host.call("child_chatty").said == []
        assert host.call("far_chatty", text="far").text == "done"

    calls = [
        span
        for span in collector.spans
        if span.kind == "SERVER" and span.attributes.get(names.SERVER) == "parent"
    ]
    assert [span.name for span in calls if span.name.startswith("tools/call")] == [
        "tools/call child_chatty",
        "tools/call child_chatty",
        "tools/call far_chatty",
    ]
    assert len(host.logged("info near")) == 1
    assert len(host.logged("info far")) == row.wraps  # The proxy of 2.10 passes no logs on.
    assert collector.total(names.OPERATION_DURATION.name, {names.METHOD: "tools/call"}) == 3
    assert {span.resource["service.name"] for span in calls} == {"parent"}


@pytest.mark.only(where=lambda row: row.wraps)
def test_fastmcps_extra_becomes_fields(stdio):
    with stdio() as host:
        (sent,) = host.call("with_extra", level="info").logs

    assert sent["data"] == {"msg": "with extra", "extra": {"name": "ann", "token": "[REDACTED]"}}
    assert host.logged("with extra")[0]["name"] == "ann"


@pytest.mark.only(where=lambda row: row.requirement == "fastmcp<4")
def test_a_gateway_passes_on_only_what_every_call_in_flight_asked_for(row, launch):
    with launch([row.python, SERVERS / "gateway.py"]) as host:
        for level in (None, "info", "error", None, "debug"):
            said = host.call("work", text=f"at {level}", level=level).said
            assert said == ([f"at {level}"] if level in ("info", "debug") else [])
        waiting = host.start("work", text="waiting", level="info", waits=True)
        host.wait_for_stderr("waiting")
        host.call("work", text="both asked", level="debug")
        host.call("work", text="one did not", releases=True)
        assert host.reply(waiting).said == ["waiting", "both asked"]

    assert len(host.logged("one did not")) == 1
