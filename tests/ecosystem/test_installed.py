"""The package as users get it: from a wheel, from a git URL, and through uvx."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.process import ROOT, environment

pytestmark = pytest.mark.timeout(600)


def output(*command, **options):
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output("uv", "build", "--out-dir", folder, ROOT)  # The wheel is built from the sdist.
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_empty_environment_runs_the_demo_run_and_stack_init(
    wheel, launch, collector, tmp_path, source
):
    home, elsewhere = tmp_path / "env", tmp_path / "elsewhere"
    elsewhere.mkdir()
    output(sys.executable, "-m", "venv", home)
    output(home / "bin/pip", "install", "-q", wheel if source == "wheel" else f"git+file://{ROOT}")
    command = home / "bin/mcp-otel"

    assert "tools/call" in output(command, "demo", cwd=elsewhere)
    output(command, "stack", "init", "stack", cwd=elsewhere)
    compose = "docker-compose.yml"
    assert (elsewhere / "stack" / compose).read_bytes() == (ROOT / compose).read_bytes()
    assert list(home.glob("lib/*/site-packages/mcp_otel/py.typed"))
    code = "from mcp.server import MCPServer; MCPServer('installed').run()"
    with launch([command, "run", "--", home / "bin/python", "-c", code], cwd=elsewhere):
        pass
    assert collector.span("initialize").resource["service.name"] == "installed"


def test_the_readmes_host_configuration_works(wheel, launch, collector, tmp_path):
    (block,) = re.findall(r"```json\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (server,) = json.loads(block)["mcpServers"].values()
    arguments = [str(wheel) if "/path/to/" in word else word for word in server["args"]]
    env = server["env"] | {"XDG_STATE_HOME": str(tmp_path)}

    with launch([server["command"], *arguments], cwd=tmp_path, **env) as host:
        assert "UTC" in host.call("get_current_time", timezone="UTC").text

    assert host.junk == []
    assert collector.span("tools/call get_current_time").status == "UNSET"
    history = tmp_path / "mcp-otel" / "history"
    assert "get_current_time" in output(
        sys.executable, "-m", "mcp_otel", "report", "--dir", history
    )
