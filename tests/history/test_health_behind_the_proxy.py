"""The first screen of the report, for a desktop whose servers are in every kind of trouble."""

import json
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.history.made import report_of
from tests.history.test_writer import wait_until
from tests.proxy.proxied import PROXY
from tests.support.host import DEADLINE_S
from tests.support.process import StdioHost

TROUBLED = [sys.executable, Path(__file__).with_name("troubled.py")]
HOSTS_PATH = "/usr/nowhere/bin:/opt/nothing"


def health(folder, server):
    return next((one for one in report_of(folder).servers if one.server == server), None)


def fails_to_start(host, *_):
    with suppress(BrokenPipeError):
        host.send("initialize")
    host.popen.wait(DEADLINE_S)


def leaves_when_the_output_ends(host, *_):
    host.send("initialize")
    host.wait_for(lambda: host.gone)
    host.stop()


def waits_until(ending):
    def play(host, folder, name):
        host.send("initialize")
        wait_until(lambda: (found := health(folder, name)) and "Please log in" in found.cause)
        if ending:
            host.stop(ending)

    return play


def is_refused(host, *_):
    host.request("initialize")
    host.stop()


def dies_in_a_call(host, *_):
    host.handshake().start("search")
    host.popen.wait(DEADLINE_S)


def is_cancelled(host, *_):
    waiting = host.handshake().start("search")
    host.notify("notifications/cancelled", {"requestId": waiting, "reason": "Request timed out"})
    host.stop()


def works_until(ending):
    def play(host, *_):
        host.handshake().call("search")
        host.stop(ending)

    return play


# Each server's trouble, what its host does, its state, and what must be quoted.
DESKTOP = {
    "weather": ("variable", fails_to_start, "never_started", "KeyError: 'WEATHER_API_KEY'"),
    "maps": ("import", fails_to_start, "never_started", "No module named 'a_missing_module'"),
    "sqlite": ("usage", fails_to_start, "never_started", "usage: server DATABASE"),
    "memory": (None, fails_to_start, "never_started", f"PATH={HOSTS_PATH}"),
    "drive": ("login", waits_until(signal.SIGTERM), "never_started", "Please log in"),
    "mail": ("login", waits_until(signal.SIGKILL), "never_started", "Please log in"),
    "chat": ("login", waits_until(None), "never_started", "Please log in"),
    "office": ("refusal", is_refused, "never_started", "the licence has expired"),
    "notes": ("mid-call", dies_in_a_call, "died", "TypeError: object of type 'NoneType'"),
    "shop": ("hang-up", leaves_when_the_output_ends, "never_started", "no token, so goodbye"),
    "slow": ("hang", is_cancelled, "working", "Request timed out"),
    "untidy": ("untidy", works_until(None), "working", None),
    "fine": ("none", works_until(signal.SIGTERM), "working", None),
}


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    folder, hosts = tmp_path_factory.mktemp("desktop"), {}

    def play(name):
        trouble, act, *_ = DESKTOP[name]
        command = [*PROXY, "--name", name, "--", *([*TROUBLED, trouble] if trouble else ["npx"])]
        hosts[name] = StdioHost(command, {"MCP_OTEL_HISTORY": str(folder), "PATH": HOSTS_PATH})
        act(hosts[name], folder, name)

    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(play, DESKTOP))
        yield folder, hosts
    finally:
        for host in hosts.values():
            host.clean_up()


@pytest.mark.parametrize("name", DESKTOP)
def test_the_first_screen_quotes_the_cause_and_its_command_shows_it(desktop, command, name):
    folder, (*_, state, quote) = desktop[0], DESKTOP[name]

    found = health(folder, name)
    screen = command("report", "--dir", folder)[1].splitlines()[:24]

    assert found.state == state
    assert any(name in line for line in screen)
    if quote:
        assert quote in (found.cause or found.notes[0].evidence)
        assert any(quote in line for line in screen)
        [shown] = json.loads(
            command("report", "--dir", folder, "--server", name, "--format", "json")[1]
        )["servers"]
        assert quote in command(*shlex.split(shown["command"])[1:])[1]
    else:
        assert (found.cause, found.notes) == (None, [])
        assert command("history", "--dir", folder, "--server", name, "--failed")[1] == ""


@pytest.mark.parametrize(
    "name, words",
    [
        ("weather", "exited with status 1 after"),
        ("shop", "exited with status 0 after"),
        ("memory", "'npx' is not on the host's PATH"),
        ("drive", "was stopped after"),
        ("mail", "was killed after"),
        ("chat", "is still waiting after"),
        ("notes", "exited with status 1 during search"),
    ],
)
def test_the_cause_says_how_it_ended(desktop, name, words):
    assert words in health(desktop[0], name).cause


def test_a_death_in_mid_call_is_one_ending(desktop, command):
    report = report_of(desktop[0], server="notes")

    out = command("history", "--dir", desktop[0], "--server=notes", "--failed", "--format=json")[1]

    assert [(failure.tool, failure.count) for failure in report.failures] == [("search", 1)]
    assert (report.unfinished, report.logged_errors, report.servers[0].notes) == ([], [], [])
    assert [json.loads(line)["tool"] for line in out.splitlines()] == ["search"]


@pytest.mark.parametrize("name", ["weather", "sqlite", "shop", "drive", "mail", "office"])
def test_a_failed_start_is_listed_once_with_its_cause(desktop, command, name):
    out = command("history", "--dir", desktop[0], "--server", name, "--failed", "--format=json")[1]

    [listed] = map(json.loads, out.splitlines())

    assert DESKTOP[name][-1] in listed["reason"]


def test_no_setting_is_advised_that_cannot_reach_a_proxied_servers_logger(desktop):
    advised = {found.setting for found in report_of(desktop[0]).missing_evidence}

    assert advised == {"MCP_OTEL_CAPTURE_CONTENT=failures"}


def test_a_start_and_an_end_that_went_well_are_in_the_history_and_not_on_stderr(desktop, command):
    folder, hosts = desktop

    out = command("history", "--dir", folder, "--server", "fine")[1]

    assert "server started" in out
    assert "server stopped" in out
    assert "process.exit.code=-15" in out
    assert hosts["fine"].stderr == ""
