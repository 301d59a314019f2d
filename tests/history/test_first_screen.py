"""What the first screen of the report keeps when it is crowded, and what it does not repeat."""

import json
import shlex

import pytest

from mcp_otel.core import names
from mcp_otel.history.report import health
from mcp_otel.history.report.health import NEVER_STARTED, WORKING, Note, health_of
from tests.history.made import Made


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
    assert "(unknown name)" not in text.partition("Failures by cause")[2]
    assert [failure["unknown_name"] for failure in found["failures"]] == ["seek"]
    assert ("seek" in shown, "find" in shown) == (True, False)


@pytest.mark.parametrize("servers, is_shown", [("a", False), ("ab", True)])
def test_one_conversation_on_one_server_gets_no_table(folder, command, servers, is_shown):
    for server in servers:
        with Made(folder, server) as made:
            made.call("find", fields={names.CONVERSATION: "chat"})

    assert ("Conversations" in command("report")[1]) == is_shown
