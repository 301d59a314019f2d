"""What the first screen of the report keeps when it is crowded, and what it does not repeat."""

import json
import re
import shlex
import time

import pytest

from mcp_otel.core import names
from mcp_otel.core.text import exit_phrase
from mcp_otel.history.report import health
from mcp_otel.history.report.health import NEVER_STARTED, WORKING, Note, health_of
from tests.history.made import Made, report_of


def unborn(name, evidence, notes=()):
    cause = Note(name, "exited with status 1 after 1.25 s", evidence)
    return health_of(name, NEVER_STARTED, cause, notes, options=())


def test_ten_long_causes_fit_a_screen_with_both_their_ends():
    servers = [unborn(f"s{n}", f"Error{n}: {'and so on ' * 30}cause{n}") for n in range(10)]

    screen = health.lines([*servers, health_of("fine", WORKING)], lines_above=2)

    assert len(screen) <= 22
    assert max(map(len, screen)) <= 100
    assert all(f"Error{n}:" in str(screen) and f"cause{n}" in str(screen) for n in range(10))
    assert screen[-1] == "working: fine"


@pytest.mark.parametrize(
    "folder_name, joint", [("/opt/tool-{}/bin", ":"), (r"C:\tool-{}\bin", ";")]
)
def test_a_long_path_is_broken_between_its_folders(folder_name, joint):
    folders = [folder_name.format(number) for number in range(20)]

    screen = health.lines([unborn("a", f"PATH={joint.join(folders)}")])

    assert [one for one in folders if not any(one in line for line in screen)] == []


def test_the_cause_of_a_failed_start_is_not_a_note_too():
    notes = [Note("a", "it wrote to stdout", "no token"), Note("a", "it logged", "disk full")]

    assert [note.evidence for note in unborn("a", "no token | bye", notes).notes] == ["disk full"]


def test_an_unknown_tool_goes_by_its_name_and_its_command_shows_only_rejections(folder, command):
    with Made(folder) as made:
        made.call("find")
        made.call(names.OTHER, "rejected", "No such tool.", fields={names.UNSERVED_NAME: "seek"})

    text, found = command("report")[1], json.loads(command("report", "--format=json")[1])
    shown = command(*shlex.split(found["servers"][0]["command"])[1:])[1]

    assert "seek was rejected" in text
    assert "seek was rejected" in command("report", "--tool", "seek")[1]
    assert [tool["tool"] for tool in found["tools"]] == ["find"]
    assert "2 tool calls, 1 rejected, 1 ok." in text
    assert "(unknown name)" not in text.partition("Other requests")[0]
    assert "tools/call (unknown name)" in text.partition("Other requests")[2]
    assert [failure["unknown_name"] for failure in found["failures"]] == ["seek"]
    assert ("seek" in shown, "find" in shown) == (True, False)


@pytest.mark.parametrize("servers, is_shown", [("a", False), ("ab", True)])
def test_one_conversation_on_one_server_gets_no_table(folder, command, servers, is_shown):
    for server in servers:
        with Made(folder, server) as made:
            made.call("find", fields={names.CONVERSATION: "chat"})

    assert ("Conversations" in command("report")[1]) == is_shown


def test_working_servers_are_sorted_by_their_worst_note(folder):
    for server, outcome in zip("abcd", ("rejected", "cancelled", "failed", "crashed"), strict=True):
        with Made(folder, server) as made:
            made.call("find", outcome, "no", ago=90)
            made.call("find")
    with Made(folder, "e") as made:
        fields = {"logger": names.SCOPE, names.EXIT_CODE: -9}
        made.log("error", names.EXITED_EVENT, ago=90, fields=fields)
        made.call("find")

    servers = report_of(folder).servers

    assert [(one.server, one.state) for one in servers] == [(name, WORKING) for name in "edcba"]
    assert servers[0].notes[0].summary == "earlier it was killed by signal 9 (SIGKILL)"


@pytest.mark.parametrize(
    "status, phrase",
    [
        (-11, "was killed by signal 11 (SIGSEGV)"),
        (-99, "was killed by signal 99"),
        (143, "exited with status 143 (128 + SIGTERM)"),
        (2, "exited with status 2"),
        (255, "exited with status 255"),
    ],
)
def test_a_signal_is_named(status, phrase):
    assert exit_phrase(status) == phrase


@pytest.mark.parametrize("troubled, noted", [(3, 7), (6, 3), (30, 0)])
def test_each_server_gets_its_command_before_any_gets_more_notes(troubled, noted):
    notes = [Note("", f"find{number} failed", "no stock") for number in range(4)]
    servers = [unborn(f"s{n}", "and so on " * 6, notes) for n in range(troubled)]
    servers += [health_of(f"w{n}", WORKING, notes=notes, options=()) for n in range(noted)]

    screen = health.lines(servers, lines_above=1)

    commands = [line[4:] for line in screen if line.startswith("  $ ")]
    assert commands[:troubled] == [one.command for one in servers[:troubled]]
    assert len(screen) < 24 or troubled == 30
    assert len(commands) == len(servers) or troubled == 6


def test_a_tool_that_was_killed_in_its_only_call_was_called_once(folder, command):
    call = {"server": "shop", "method": "tools/call", "tool": "hang", "start_s": time.time() - 15}
    left = {"pid": 7, "service": "shop", "in_flight": [call | {"trace_id": None, "span_id": None}]}
    store = Made(folder).store
    store.write_state(left)
    store.abandon()

    text, page = command("report")[1], command("report", "--format=html")[1]

    [tool] = report_of(folder).tools
    assert (tool.tool, tool.calls, tool.unfinished, any(tool.outcomes.values())) == (
        "hang",
        1,
        1,
        0,
    )
    assert "1 tool call, 1 never finished.\n" in text
    assert re.search(r"Calls +Unfinished\n +shop +hang +1 +1\n", text)
    assert re.findall(r"<dt>(tool call|unfinished)</dt><dd[^>]*>1<", page) == [
        "tool call",
        "unfinished",
    ]
    assert re.findall(r'data-label="(Calls|Unfinished)"[^>]*>1', page) == ["Calls", "Unfinished"]


def test_commands_that_the_screen_has_no_room_for_follow_it(folder, command):
    for number in range(14):
        with Made(folder, f"s{number}") as made:
            made.call("find", "crashed", "KeyError: 'a'")

    text = command("report")[1]

    assert len(text.split("\n\n")[0].splitlines()) <= 24
    assert sorted(map(int, re.findall(r"\$ mcp-otel .* --server s(\d+)", text))) == [*range(14)]


def test_a_server_that_could_not_be_run_is_among_the_names_to_choose_from(folder, command):
    with Made(folder) as made:
        fields = {"logger": names.SCOPE, names.STEP: names.LAUNCH}
        made.log("error", names.NOT_STARTED_EVENT, fields=fields)

    assert "Servers: shop." in command("report", "--server", "shpo")[1]
