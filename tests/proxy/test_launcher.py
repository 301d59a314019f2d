"""A wrapped entry starts its server as the host would have, whatever has become of mcp-otel."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mcp_otel.cli import main
from mcp_otel.proxy.hosts import launcher
from mcp_otel.proxy.hosts.recording import why_not_recorded
from mcp_otel.proxy.hosts.starting import host_servers
from tests.proxy.proxied import PUPPET, call_line
from tests.proxy.wrapping import start
from tests.support.process import ROOT

NOTICE = b"is not being observed"
ENV = {"command": "dd", "args": ["if=/proc/self/environ", "of=environ", "status=none"]}
WORDS = ["", "two words", "--", "$HOME", "a'b\"c\\", "*", "new\nline", "é", "a=b"]
ECHO = {"command": "sh", "args": ["-c", 'printf "%s|" "$@" >argv; cat; exit 7', "sh", *WORDS]}
LINE = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'
NOTES = {"command": PUPPET[0], "args": PUPPET[1:]}
REFUSAL = {"content": [{"type": "text", "text": "quota used up"}], "isError": True}


def variables(path):
    pairs = path.with_name("environ").read_bytes().split(b"\0")
    path.with_name("environ").unlink()
    return dict(pair.split(b"=", 1) for pair in pairs if pair)


def stderr_of_echo(path):
    """Check that the server had its arguments, streams and status, and return the stderr lines."""
    done = start(path, LINE)
    assert (done.stdout, done.returncode) == (LINE, 7)
    assert path.with_name("argv").read_text().split("|") == [*WORDS, ""]
    path.with_name("argv").unlink()
    return done.stderr.splitlines()


def move_to(python, path):
    path.write_text(path.read_text().replace(sys.executable, str(python)))


def environment_with(folder, *paths):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "test.pth").write_text("\n".join(map(str, paths)))
    return folder / "bin/python"


def pruned(folder):
    return folder / "bin/python"


def uninstalled(folder):
    return environment_with(folder)


def without_its_library(folder):
    folder.mkdir()
    (folder / "python").write_text("#!/bin/sh\necho cannot load libpython; kill -ABRT $$")
    (folder / "python").chmod(0o755)
    return folder / "python"


def half_upgraded(folder):
    (package := folder.with_name("half") / "mcp_otel").mkdir(parents=True)
    (package / "__init__.py").write_text("print('noise'); input(); def")
    return environment_with(folder, package.parent)


def without_dependencies(folder):
    return environment_with(folder, ROOT)


@pytest.mark.parametrize(
    "trouble", [pruned, uninstalled, without_its_library, half_upgraded, without_dependencies]
)
def test_the_server_starts_when_we_cannot_and_report_says_so(
    wrap, config, tmp_path, capsys, trouble
):
    path = config({"echo": ECHO})
    wrap(path)
    move_to(python := trouble(tmp_path / "ours"), path)

    (line,) = stderr_of_echo(path)

    assert NOTICE in line
    assert main(["report", "--format", "json"]) == 0
    note = json.loads(capsys.readouterr().out)["notes"][0]
    assert f"echo (in {path}) is not being recorded: {python} is gone or cannot run" in note
    assert "echo: brought up to date" in wrap(path)
    assert why_not_recorded(host_servers(path)[0]) is None


def test_entries_with_one_trouble_share_one_sentence(wrap, config, capsys):
    wrap(path := config({"one": ECHO, "two": ECHO}))
    Path(launcher.local().words[-1]).unlink()

    assert main(["report"]) == 0

    lines = [line for line in capsys.readouterr().out.splitlines() if "being recorded" in line]
    assert [line.partition(": ")[0] for line in lines] == [
        f"one, two (in {path}) are not being recorded"
    ]


def test_the_server_starts_when_the_launcher_is_deleted(wrap, config, capsys):
    path = config({"echo": ECHO})
    wrap(path)
    Path(launcher.local().words[-1]).unlink()

    (line,) = stderr_of_echo(path)

    assert NOTICE in line
    assert main(["report"]) == 0
    assert "is not being recorded: its launcher" in " ".join(capsys.readouterr().out.split())
    wrap(path)
    assert NOTICE not in b"".join(stderr_of_echo(path))


@pytest.mark.parametrize("is_gone", [False, True])
def test_the_server_is_ended_by_its_own_signal(wrap, config, is_gone):
    wrap(path := config({"a": {"command": "sh", "args": ["-c", "kill -USR1 $$"]}}))
    if is_gone:
        move_to("/no/such/python", path)

    assert start(path).returncode == -signal.SIGUSR1


@pytest.mark.parametrize("form", ["observed", "shared", "gone"])
def test_the_servers_variables_reach_it_unchanged_and_do_not_affect_us(
    wrap, config, tmp_path, form
):
    for module in ("sitecustomize", "shlex", "mcp_otel"):
        (tmp_path / f"{module}.py").write_text("import os; os._exit(9)")
    env = {
        "PYTHONHOME": "/no/such/home",
        "PYTHONPATH": str(tmp_path),
        "PYTHONUSERBASE": "",
        "PYTHONINSPECT": "",
        "PYTHONEXECUTABLE": "" if form == "shared" else "/no/such/python",
        "LD_LIBRARY_PATH": "/no/such lib",
        "PWD": "/stale",
        "IFS": ":",
        "api.key": 'it\'s "$x"\n`id` é',
        "2-fast": "",
    }
    host_path = f"{sysconfig.get_path('scripts')}:{os.defpath}"
    start(path := config({"a": ENV | {"env": env}}), PATH=host_path)
    direct = variables(path)
    wrap(path, *["--shared"] * (form == "shared"))
    if form == "gone":
        move_to("/no/such/python", path)

    done = start(path, PATH=host_path)

    ours = {
        b"MCP_OTEL_HISTORY",
        b"MCP_OTEL_CAPTURE_CONTENT",
        b"MCP_OTEL_BRIDGE",
        b"_MCP_OTEL_PROXY",
    }
    seen = variables(path)
    assert seen.keys() - direct.keys() == (set() if form == "gone" else ours)
    assert seen.items() >= direct.items()
    # The proxy may record that the server exited without a handshake.
    said = [line for line in done.stderr.splitlines() if b'"event":"server exited"' not in line]
    assert [NOTICE in line for line in said] == [True] * (form == "gone")


@pytest.mark.parametrize("given, is_kept", [(None, True), ("", True), ("false", False)])
def test_a_setting_that_the_host_passes_on_wins(wrap, config, capsys, given, is_kept):
    wrap(path := config({"notes": NOTES | {"envFile": ".env"}}))
    passed = {} if given is None else {"MCP_OTEL_CAPTURE_CONTENT": given}

    start(path, call_line(1, ["answer", {"result": REFUSAL}]), **passed)

    assert main(["history", "--failed"]) == 0
    shown = capsys.readouterr().out
    assert "tools/call" in shown
    assert ("quota used up" in shown) == is_kept


@pytest.mark.parametrize(
    "options, env, is_set_later",
    [
        ([], {}, False),
        (
            [],
            {"MCP_OTEL_HISTORY": " True", "HOME": "elsewhere", "XDG_STATE_HOME": "/dev/null"},
            False,
        ),
        ([], {}, True),
        (["--shared"], {}, False),
    ],
)
def test_the_proxy_and_report_agree_on_the_folder(
    wrap, config, capsys, monkeypatch, home, options, env, is_set_later
):
    path = config({"notes": NOTES | {"env": env}})
    if is_set_later:
        monkeypatch.delenv("XDG_STATE_HOME")
        (home / ".cursor").mkdir()
        path = Path(shutil.move(path, home / ".cursor"))
    wrap(path, *options)
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "my state"))

    start(path, call_line(1), PATH=sysconfig.get_path("scripts"))

    assert main(["report", "--format", "json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [(tool["server"], tool["calls"]) for tool in report["tools"]] == [("notes", 1)]


def test_a_shared_entry_names_nothing_of_this_machine_and_starts_without_us(wrap, config, home):
    path = config({"echo": ECHO})
    wrap(path, "--endpoint", "http://127.0.0.1:1")

    assert "cannot start on Windows" in wrap("--shared", path)

    for particular in (home, sys.prefix, "127.0.0.1", "${"):
        assert str(particular) not in path.read_text()
    (line,) = stderr_of_echo(path)
    assert NOTICE in line


def test_report_names_the_other_folder_that_an_entry_writes_to(wrap, config, capsys, tmp_path):
    wrap(config({"notes": NOTES | {"env": {"MCP_OTEL_HISTORY": str(tmp_path / "own")}}}))
    sentence = f"is recorded in {tmp_path / 'own'}. Read that with --dir."

    for options, is_told in [
        ([], True),
        (["--server=other"], False),
        ([f"--dir={tmp_path}"], False),
    ]:
        assert main(["report", *options]) == 0
        assert (sentence in capsys.readouterr().out) == is_told


def test_report_runs_no_program_that_a_downloaded_project_names(
    wrap, config, tmp_path, monkeypatch
):
    wrap(mine := config({"notes": NOTES}))
    (python := tmp_path / "python").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran")
    python.chmod(0o755)
    move_to(python, config(mine.read_text(), ".mcp.json"))
    monkeypatch.chdir(tmp_path)

    assert main(["report"]) == 0

    assert not (tmp_path / "ran").exists()
