"""How the report judges a server's health, and how it words it."""

import json
import shlex

import pytest

from mcp_otel.core import names
from mcp_otel.history.report.sections import failures
from tests.history.made import Made, report_of

OURS = {"logger": names.SCOPE}


def exits(made, said, *, ago, step=names.HANDSHAKE, **more):
    fields = {names.STEP: step, names.EXIT_CODE: 1, names.LAST_SAID: said}
    made.log("error", names.EXITED_EVENT, ago=ago, fields=OURS | fields | more)


def starts(made, *, ago, **more):
    made.log("info", names.STARTED_EVENT, ago=ago, fields=OURS | more)


@pytest.mark.parametrize(
    "calls, state",
    [
        ("find:crashed", "failing"),
        ("find:ok find:failed", "failing"),
        ("find:crashed find:crashed find:ok", "working"),
        ("find:crashed add:ok", "failing"),
        ("find:ok find:failed add:ok", "working"),
        ("find:ok find:failed find:failed add:ok", "failing"),
        ("find:crashed start", "failing"),
        ("find:crashed start add:ok", "working"),
        ("find:rejected", "working"),
        ("find:cancelled", "working"),
    ],
)
@pytest.mark.parametrize("sampled", [True, False])
def test_a_server_is_failing_until_it_recovers(folder, command, calls, state, sampled):
    with Made(folder) as made:
        for place, call in enumerate(calls.split()):
            if call == "start":
                starts(made, ago=600 - 10 * place)
            else:
                made.call(*call.split(":"), "no stock", ago=600 - 10 * place, sampled=sampled)

    [shop] = report_of(folder).servers

    assert shop.state == state
    assert "no stock" in command("report")[1].split("\n\n")[0]


def test_a_trouble_began_after_the_last_success(folder):
    with Made(folder) as made:
        for ago, outcome in (900, "failed"), (800, "ok"), (700, "failed"), (600, "failed"):
            made.call("find", outcome, "no stock", ago=ago)

    report = report_of(folder)

    assert (report.failures[0].last_seen - report.servers[0].since).total_seconds() == 100


def test_starts_that_fail_alike_are_counted_and_a_good_one_ends_the_trouble(folder):
    with Made(folder) as made:
        for ago in 900, 800:
            exits(made, "KeyError: 'TOKEN'", ago=ago)
    [shop] = report_of(folder).servers
    assert (shop.state, shop.summary[-9:]) == ("never_started", "(2 times)")

    with Made(folder) as made:
        starts(made, ago=700)

    [shop] = report_of(folder).servers
    assert (shop.state, shop.cause, shop.notes[0].evidence) == (
        "working",
        None,
        "KeyError: 'TOKEN'",
    )


def test_a_server_that_failed_before_it_had_a_name_recovers_under_its_name(folder):
    with Made(folder, "server") as nameless, Made(folder) as shop:
        exits(nameless, "ImportError", ago=900, **{names.PROGRAM: "ab"})
        starts(shop, ago=800, **{names.PROGRAM: "ab"})

    assert [(one.server, one.state) for one in report_of(folder).servers] == [("shop", "working")]


def test_ten_servers_with_three_in_trouble_fit_a_screen(folder, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    for number in range(7):
        with Made(folder, f"server-{number}") as made:
            for word in "abcd":
                made.call("find", "failed", f"no stock of {word}", ago=90)
            made.call("find")
    with Made(folder, "a") as failing, Made(folder, "b") as dead, Made(folder, "c") as unborn:
        failing.call("find", "crashed", "ValueError: " + "a long message " * 12)
        exits(dead, "TypeError: no", ago=50, step=names.SERVING)
        exits(unborn, "KeyError: 'TOKEN'", ago=50)

    screen = command("report")[1].split("\n\n")[0].splitlines()

    assert len(screen) <= 24
    assert max(map(len, screen)) <= 100
    assert [line[0] for line in screen if line[1] == ":"] == ["c", "b", "a"]
    assert sum(line.startswith("  $ mcp-otel") for line in screen) >= 3


@pytest.mark.parametrize("server", ["my shop", "--shop", "it's; $(x)"])
def test_the_command_reads_the_same_folder_and_time(tmp_path, command, server):
    with Made(tmp_path / "a folder", server) as made:
        made.call("find", "crashed", "KeyError: 'old'", ago=3 * 86_400)
    options = ["--dir", made.folder, "--since", "4d", "--until", "2d", "--format", "json"]

    [found] = json.loads(command("report", *options)[1])["servers"]

    assert "KeyError: 'old'" in command(*shlex.split(found["command"])[1:])[1]


def test_causes_that_differ_in_a_quoted_value_keep_their_own_counts(folder):
    with Made(folder) as made:
        for key in ["api_token"] * 9 + ["region"]:
            made.call("find", "crashed", f"KeyError: {key!r}")

    found = [(failure.reason, failure.count) for failure in report_of(folder).failures]

    assert found == [("KeyError: 'api_token'", 9), ("KeyError: 'region'", 1)]


def test_endless_quoted_values_do_not_crowd_out_another_cause(folder, monkeypatch):
    monkeypatch.setattr(failures, "MAX_QUOTED_VARIANTS", 2)
    with Made(folder) as made:
        for reason in [*(f"no file {name!r}" for name in "abcde"), "disk full"]:
            made.call("find", "failed", reason)

    found = {failure.reason: failure.count for failure in report_of(folder).failures}

    assert found == {
        **{"no file 'c' (and others like it)": 3, "disk full": 1},
        **{"no file 'a'": 1, "no file 'b'": 1},
    }


def test_a_quiet_day_has_its_health_and_its_tools_and_nothing_else(folder, command):
    with Made(folder) as made:
        made.measure(names.LISTED_TOOLS, {names.TOOL: "idle"}, 1)
        made.call("find")
        made.call(
            None, "rejected", "no", method="server/discover", fields={names.STATUS_CODE: "-32601"}
        )

    first, *tables = command("report")[1].split("\n\n")

    assert first.splitlines()[1:] == ["working: shop"]
    assert [table.splitlines()[0] for table in tables] == ["Tools"]


def test_files_that_cannot_be_read_are_named_on_the_first_screen(folder, command):
    with Made(folder) as made:
        made.call("find", "crashed", "KeyError: 'a'")
    next(folder.glob("*.traces.*")).write_bytes(b"\x1f\x8b not gzip")
    (folder / "holiday.jpg").touch()

    first = command("report")[1].split("\n\n")[0]

    assert "KeyError: 'a'" in first
    assert "Could not read all of 1 file" in first
    assert "holiday.jpg" in first
