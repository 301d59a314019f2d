"""Wrapped is unwrapped: how a server starts, what it inherits, and how it and its children end."""

import json
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.proxy.proxied import assert_all_end, through
from tests.proxy.unwrapped.twice import python, wait_until

pytestmark = pytest.mark.slow

SAYS_ARGUMENTS = """printf '{"jsonrpc":"2.0","method":"%s"}\\n' "$#:$1:$2"\n"""
COUNTS_SIGNALS = python("""
    signal.pthread_sigmask(signal.SIG_BLOCK, numbers := {1, 2, 10, 15})
    ready()
    while (number := signal.sigwait(numbers)) != signal.SIGUSR1:
        ready(signal=number)
""")
STARTS_JOBS = python("""
    job = "until [ -e go ]; do sleep 0.02; done; touch done-$0"
    null = {"stdin": subprocess.DEVNULL}
    quiet = {**null, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    pids = [
        subprocess.Popen(["nohup", "sh", "-c", job, "nohup"], **quiet).pid,
        subprocess.Popen(["sh", "-c", job, "with-pipes"], **null).pid,
        subprocess.Popen(["sh", "-c", job, "session"], start_new_session=True, **quiet).pid,
    ]
    with open("pids", "w") as file:
        json.dump([os.getpid(), *pids], file)
    ready()
    sys.stdin.read()
""")


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"LC_CTYPE": "C", "EMPTY": "", "a.b": "two\nlines 'é'", "PWD": "/elsewhere"},
        {"LANG": "C.UTF-8", "PYTHONHOME": "/nowhere", "PYTHONPATH": ".", "PYTHONINSPECT": "1"},
    ],
)
def test_the_environment_gains_only_our_own_variables(twice, env):
    direct, wrapped = twice(["sh", "-c", "cat /proc/$$/environ >journal"], lambda host: None, env)

    given, seen = (set(run.server_got.split(b"\0")) for run in (direct, wrapped))
    ours = (b"MCP_OTEL_", b"_MCP_OTEL_PROXY=")
    assert {each for each in seen if not each.startswith(ours)} == given
    assert (wrapped.status, wrapped.stderr) == (0, b"")


def test_it_inherits_the_folder_descriptors_signals_limits_and_process_group(same):
    server = python("""
        import resource
        ready(
            folder=os.getcwd(),
            umask=os.umask(0),
            descriptors=sorted(os.listdir("/dev/fd")),
            is_blocking=[os.get_blocking(fd) for fd in range(3)],
            ignored=[n for n in signal.Signals if signal.getsignal(n) == signal.SIG_IGN],
            blocked=sorted(signal.pthread_sigmask(signal.SIG_BLOCK, ())),
            limits=[resource.getrlimit(n) for n in (resource.RLIMIT_NOFILE, resource.RLIMIT_CORE)],
            priority=os.nice(0),
        )
        with open("group", "w") as file:
            file.write(f"{os.getpgrp()} {os.getsid(0)}")
    """)

    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])

    def habit(host):
        host.quit()
        return (host.folder / "group").read_text().split() == [str(host.process.pid)] * 2

    with Path(os.devnull).open() as extra:
        run = same(server, habit, umask=0o027, pass_fds=[extra.fileno()], preexec_fn=prepare)
        facts = json.loads(run.host_got)["params"]
        assert str(extra.fileno()) in facts["descriptors"]
    assert (facts["umask"], facts["ignored"][0], run.noticed) == (0o027, signal.SIGHUP, True)


@pytest.mark.parametrize(
    "program, first_line, env",
    [
        ("./bin/server", "", {}),
        ("server", "", {"PATH": "/nowhere:bin"}),
        ("bin/../bin/server", "#!/bin/sh\n", {"PATH": ""}),
    ],
)
def test_a_command_that_the_host_could_start_starts(same, program, first_line, env):
    files = {"bin/server": first_line + SAYS_ARGUMENTS}

    run = same([program, "", "a $b * --"], lambda host: None, env, files)

    assert json.loads(run.host_got)["method"] == "2::a $b * --"


@pytest.mark.parametrize(
    "ending, status", [("sys.exit(3)", 3), ("os.kill(os.getpid(), 15)", -15), ("os.abort()", -6)]
)
def test_the_end_of_input_ends_it_with_its_own_status(same, ending, status):
    server = python(f"sys.stdin.read(); ready(); {ending}")

    assert same(server, lambda host: None).status == status


@pytest.mark.parametrize("fd", [0, 1, 2])
def test_a_server_that_closes_a_stream_goes_on(same, fd):
    server = python(f"""
        ready()
        os.close({fd})
        ready() if {fd} != 1 else None
        while not os.path.exists("go"):
            time.sleep(0.01)
        sys.exit(5)
    """)

    def habit(host):
        seen = [host.read(), host.read(), host.process.poll()]
        (host.folder / "go").touch()
        return seen

    assert same(server, habit).status == 5


def test_each_signal_arrives_once_whether_it_is_for_the_process_or_its_group(same):
    def habit(host):
        host.read()
        for kill in (os.kill, os.killpg, os.killpg, os.kill):
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                kill(host.process.pid, number)
                host.read()
                time.sleep(0.1)  # A second copy of the signal would come now.
        host.process.send_signal(signal.SIGUSR1)

    assert same(COUNTS_SIGNALS, habit).host_got.count(b"signal") == 12


def test_claude_codes_three_signals_end_a_server_that_survives_two(same):
    def habit(host):
        host.read()
        family = [child.pid for child in psutil.Process(host.process.pid).children()]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            host.process.send_signal(number)
            host.read()
        assert_all_end(family)

    run = same(COUNTS_SIGNALS, habit)

    assert (run.status, run.host_got.count(b"signal")) == (-signal.SIGKILL, 2)


@pytest.mark.parametrize(
    "kill, number, survivors",
    [
        (None, None, ["nohup", "session", "with-pipes"]),
        (os.kill, signal.SIGTERM, ["nohup", "session", "with-pipes"]),
        (os.kill, signal.SIGKILL, ["nohup", "session", "with-pipes"]),
        (os.killpg, signal.SIGTERM, ["session"]),
        (os.killpg, signal.SIGKILL, ["session"]),
    ],
)
def test_the_same_jobs_outlive_the_server(same, kill, number, survivors):
    def habit(host):
        host.read()
        server, *jobs = json.loads((host.folder / "pids").read_text())
        try:
            kill(host.process.pid, number) if kill else host.process.stdin.close()
            wait_until(lambda: host.process.poll() is not None)
            assert_all_end([server])
        finally:
            (host.folder / "go").touch()
        assert_all_end(jobs)
        return sorted(path.name.removeprefix("done-") for path in host.folder.glob("done-*"))

    assert same(STARTS_JOBS, habit).noticed == survivors


@pytest.mark.parametrize(
    "kill, number",
    [(os.kill, signal.SIGKILL), (os.kill, signal.SIGINT), (os.killpg, signal.SIGHUP)],
)
def test_a_job_that_writes_to_stderr_after_the_server_has_gone_lives_on(twice, kill, number):
    job = "trap '' HUP; echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo late >&2; >done"
    server = python(f"""
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        subprocess.Popen(["sh", "-c", {job!r}], stdout=subprocess.DEVNULL)
        ready()
        time.sleep(300)
    """)

    def habit(host):
        host.read()
        wait_until(lambda: (pid := host.folder / "pid").exists() and pid.read_text())
        family = [child.pid for child in psutil.Process(host.process.pid).children(recursive=True)]
        kill(host.process.pid, number)
        host.quit()
        (host.folder / "go").touch()
        assert_all_end(family)
        return (host.folder / "done").exists()

    direct, wrapped = twice(server, habit)

    assert (direct.noticed, direct.stderr) == (True, b"late\n")
    assert wrapped == replace(direct, stderr=b"")


def test_a_host_may_give_no_stderr(same):
    server = python("for request in requests(): log('error', 'a'); send(id=1, result={})")

    def habit(host):
        host.handshake()
        return host.ask(1)

    assert same(server, habit, preexec_fn=lambda: os.close(2)).noticed["result"] == {}


def test_a_host_that_stops_reading_breaks_the_servers_pipe(same):
    server = python("""
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        while True:
            ready()
    """)

    def habit(host):
        host.read()
        host.process.stdout.close()

    assert same(server, habit).status == -signal.SIGPIPE


def test_a_command_under_the_home_folder_starts(tmp_path):
    (tmp_path / "server").symlink_to("/bin/sh")

    assert through(["~/server", "-c", "exit 4"], HOME=str(tmp_path)).returncode == 4
