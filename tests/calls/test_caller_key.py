"""Nobody can confirm a guessed caller or prompt, and one server's processes agree on both."""

import hashlib
import hmac
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from mcp_otel.calls.sampling.prompts import summarize_request
from mcp_otel.core import names
from tests.support.http import HttpHost
from tests.support.process import SERVERS, Process, environment

# The audit hook sees every file that the main thread, which runs the loop, opens or makes.
DIGEST = """
import asyncio, os, sys, threading
from mcp_otel.process import keyed_hash

def forbid(event, args):
    if "caller-key" in str(args) and threading.current_thread() is threading.main_thread():
        os._exit(3)

before = dict(os.environ)
sys.addaudithook(forbid)
asyncio.run(keyed_hash.ready())
print(keyed_hash.digest(b"ann"))
assert os.environ == before
"""


def start(state, temporary, **env):
    env = environment(XDG_STATE_HOME=str(state), TMPDIR=str(temporary), **env)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", DIGEST], env=env, **pipes)


def digest_of(process):
    output, process.said = process.communicate(timeout=60)
    assert process.returncode == 0, process.said
    assert len(bytes.fromhex(output)) == 32
    return output.strip()


@pytest.fixture
def no_folder(tmp_path):
    """Not even root can make a folder under a file."""
    (tmp_path / "file").touch()
    return tmp_path / "file" / "state"


def test_workers_that_race_and_a_restart_agree_and_another_machine_does_not(tmp_path):
    workers = [start(tmp_path / "one", tmp_path) for _ in range(4)]
    (agreed,) = {digest_of(worker) for worker in workers}

    assert digest_of(start(tmp_path / "one", tmp_path)) == agreed
    assert digest_of(start(tmp_path / "another", tmp_path)) != agreed
    (secret,) = (tmp_path / "one" / "mcp-otel").iterdir()
    assert secret.stat().st_mode & 0o777 == 0o600


def test_a_given_key_is_used_as_typed_less_its_spaces_and_makes_no_file(tmp_path):
    process = start(tmp_path, tmp_path, MCP_OTEL_CALLER_KEY=" Shared\r\n")

    assert digest_of(process) == hmac.digest(b"Shared", b"ann", "sha256").hex()
    assert list(tmp_path.iterdir()) == []


def test_without_a_state_folder_workers_still_agree(tmp_path, no_folder):
    assert digest_of(start(no_folder, tmp_path)) == digest_of(start(no_folder, tmp_path))


@pytest.mark.parametrize("text, mode", [("a" * 64, 0o644), ("", 0o600)], ids=["public", "empty"])
def test_a_secret_that_others_may_know_is_not_used(tmp_path, no_folder, text, mode):
    known = tmp_path / f"mcp-otel-{os.geteuid()}-caller-key"
    known.write_text(text)
    known.chmod(mode)

    first, second = start(no_folder, tmp_path), start(no_folder, tmp_path)

    assert digest_of(first) != digest_of(second)
    assert "Set MCP_OTEL_CALLER_KEY" in first.said


def test_a_tokens_caller_is_keyed(adopt, collector, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        command = [sys.executable, SERVERS / "conformance.py", "high", "bearer", "stateless", fd]
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint, "XDG_STATE_HOME": str(tmp_path)}
        server = adopt(Process(command, env, pass_fds=[fd]))
    HttpHost(port, "/main/mcp", {"Authorization": "Bearer secret-of-ann"}).handshake()
    server.stop(signal.SIGTERM)

    secret = (tmp_path / "mcp-otel" / "caller-key").read_bytes()
    keyed = hmac.digest(secret, b'["principal","ann-app","ann@x.test"]', "sha256").hex()
    assert collector.span("initialize").attributes[names.CALLER] == keyed[:12]
    assert secret not in collector.raw + server.stderr.encode()


def test_a_server_that_hashes_nothing_makes_no_secret(server, tmp_path):
    with server("", XDG_STATE_HOME=str(tmp_path / "state")) as host:
        host.request("tools/list")

    assert not (tmp_path / "state").exists()


def test_a_guessed_prompt_cannot_be_confirmed():
    digest = summarize_request({"systemPrompt": "ann"}, False).audit[names.PROMPT_DIGEST]

    assert digest != hashlib.sha256(json.dumps(["ann", []]).encode()).hexdigest()
    assert digest == summarize_request({"systemPrompt": "ann"}, False).audit[names.PROMPT_DIGEST]


def test_check_never_prints_the_key():
    env = environment(MCP_OTEL_CALLER_KEY="tea-for-two", MCP_OTEL_REDACT="false")
    command = [sys.executable, "-m", "mcp_otel", "check"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)

    assert "MCP_OTEL_CALLER_KEY" in done.stdout
    assert "tea-for-two" not in done.stdout + done.stderr
