"""Host files as release 0.3.0 wraps them. Users have such files, so never regenerate these.

`plain.json` has the POSIX form, `config.toml` the Windows form and `comments.jsonc` the shared one.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mcp_otel.proxy.hosts import launcher
from mcp_otel.proxy.hosts.starting import host_servers

SAMPLES = Path(__file__).with_name("wrapped_v2")
ORIGINALS = SAMPLES.with_name("wrapped_v1") / "original"


@pytest.mark.parametrize("name", ["plain.json", "comments.jsonc", "config.toml"])
@pytest.mark.parametrize("is_wrapped_again", [False, True])
def test_undo_restores_the_original_bytes(wrap, tmp_path, name, is_wrapped_again):
    path = Path(shutil.copy(SAMPLES / name, tmp_path))
    if is_wrapped_again:
        assert "brought up to date" in wrap(path)

    assert "unwrapped" in wrap("--undo", path)

    assert path.read_bytes() == (ORIGINALS / name).read_bytes()


@pytest.mark.parametrize("name", ["plain.json", "comments.jsonc"])
def test_todays_launcher_and_proxy_serve_them(home, name):
    launcher.install()
    server = host_servers(SAMPLES / name)[0]
    words, env = server.launcher, server.env | {"MCP_OTEL_HISTORY": "false"}
    if name == "plain.json":
        words[-1], env["_MCP_OTEL_PYTHON"] = launcher.local().words[-1], sys.executable
    env["PATH"] = f"{sysconfig.get_path('scripts')}:{os.defpath}"
    show = ["sh", "-c", 'echo "$MCP_OTEL_BRIDGE ${_MCP_OTEL_PROXY#* }" >&2']

    done = subprocess.run([*words, *show], env=env, input="", capture_output=True, text=True)

    assert done.stderr.splitlines()[0] == "session notes"
