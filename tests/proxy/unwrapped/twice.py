"""Run a server twice, directly and as `mcp-otel wrap` rewrites its entry, and compare the runs."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from dataclasses import dataclass

from mcp_otel.cli import main
from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.host import DEADLINE_S, LEGACY
from tests.support.process import bare_environment

PRELUDE = """\
import json, os, signal, subprocess, sys, time

def out(data, fd=1):
    with open(fd, "wb", closefd=False) as stream:
        stream.write(data)

def send(**members):
    out(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\\n")

def log(level, data):
    send(method="notifications/message", params={"level": level, "data": data})

def lines():
    for line in sys.stdin.buffer:
        with open("journal", "ab") as journal:
            journal.write(line)
        yield line

def requests():
    for message in map(json.loads, lines()):
        if message.get("method") == "initialize":
            result = {**message["params"], "capabilities": {"logging": {}}}
            send(id=message["id"], result=result)
        elif "id" in message:
            yield message

def ready(**facts):
    send(method="ready", params=facts)
"""


def python(source):
    """The command of a small server, which may use the functions of the prelude."""
    return [sys.executable, "-ISc", PRELUDE + textwrap.dedent(source)]


def line(**members):
    return json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n"


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@dataclass
class Run:
    """All that the host and the server can tell of one run."""

    host_got: bytes
    server_got: bytes
    stderr: bytes
    status: int
    noticed: object
    """What the host's habit returned."""


class PlainHost:
    """A host without threads, which reads only when its habit says so."""

    def __init__(self, process, folder):
        self.process, self.folder, self.got = process, folder, b""

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def read(self):
        self.got += (text := self.process.stdout.readline())
        return json.loads(text) if text else None

    def ask(self, request_id, method="tools/call", **params):
        params = {"name": "do", **params} if method == "tools/call" else params
        self.write(line(id=request_id, method=method, params=params))
        while "method" in (message := self.read()):
            pass
        return message

    def handshake(self, request_id=0):
        self.ask(request_id, "initialize", protocolVersion=LEGACY, capabilities={})
        self.write(line(method="notifications/initialized"))

    def quit(self):
        self.process.stdin.close()
        self.process.wait(DEADLINE_S)


def run_twice(tmp_path, command, habit, env=None, files=None, **options):
    """Return the direct run and the wrapped one. Each has the same folder, made afresh."""
    direct = {"command": command[0], "args": command[1:], "env": env or {}}
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"plain": direct}}))
    assert main(["wrap", str(config)]) == 0
    wrapped = json.loads(config.read_text())["mcpServers"]["plain"]
    assert wrapped["command"] != direct["command"] or wrapped["args"] != direct["args"]
    runs = [_run(tmp_path, entry, habit, files or {}, options) for entry in (direct, wrapped)]
    assert INTERNAL_ERROR.encode() not in runs[1].stderr, runs[1].stderr.decode()
    assert b"not being observed" not in runs[1].stderr
    runs[1].stderr = re.sub(rb'\{"timestamp".*\n', b"", runs[1].stderr)  # See "Our records".
    return runs


def _run(tmp_path, entry, habit, files, options):
    shutil.rmtree(folder := tmp_path / "a folder", ignore_errors=True)
    folder.mkdir()
    for name, text in {"journal": "", **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    env = bare_environment() | {"PATH": os.defpath, "HOME": str(folder)} | entry["env"]
    with (
        (tmp_path / "stderr").open("wb") as stderr,
        subprocess.Popen(
            # `env` finds and starts a command with `execvp`, as a host on Node does.
            ["/usr/bin/env", entry["command"], *entry["args"]],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            **options,
        ) as process,
    ):
        try:
            noticed = habit(host := PlainHost(process, folder))
            process.stdin.close()
            host.got += b"" if process.stdout.closed else process.stdout.read()
            status = process.wait(DEADLINE_S)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    journal, stderr = (folder / "journal").read_bytes(), (tmp_path / "stderr").read_bytes()
    return Run(host.got, journal, stderr, status, noticed)
