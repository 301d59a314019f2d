"""The package as users get it: from a wheel, from a git URL, and through uvx."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.proxy.proxied import PUPPET, do
from tests.support.manual import code_block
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


@pytest.mark.parametrize("source", ["wheel", "git", "uvx"])
def test_the_commands_run_outside_the_checkout(wheel, launch, collector, tmp_path, source):
    home, elsewhere = tmp_path / "env", tmp_path / "elsewhere"
    elsewhere.mkdir()
    address = f"git+file://localhost{ROOT}" if source == "git" else wheel.as_uri()
    wanted = f"mcp-otel[report] @ {address}"
    if source == "uvx":
        command = ["uvx", "--quiet", "--from", wanted, "mcp-otel"]
    else:
        output(sys.executable, "-m", "venv", home)
        output(home / "bin/pip", "install", "-q", "--no-compile", wanted)
        command = [home / "bin/mcp-otel"]

    assert "tools/call" in output(*command, "demo", cwd=elsewhere)

    output(*command, "stack", "init", "stack", cwd=elsewhere)
    compose = "docker-compose.yml"
    assert (elsewhere / "stack" / compose).read_bytes() == (ROOT / compose).read_bytes()

    code = "from mcp.server import MCPServer; MCPServer('installed').run()"
    python = "python" if source == "uvx" else home / "bin/python"
    with launch([*command, "run", "--", python, "-c", code], cwd=elsewhere):
        pass
    assert collector.span("initialize").resource["service.name"] == "installed"

    proxy = [*command, "proxy", "--name", "proxied-notes", "--", *PUPPET]
    with launch(proxy, cwd=elsewhere, MCP_OTEL_HISTORY=str(tmp_path / "history")) as host:
        do(host)
    assert collector.span("tools/call do").resource["service.name"] == "proxied-notes"

    report = [*command, "report", "--dir", tmp_path / "history"]
    assert "proxied-notes" in output(*report, cwd=elsewhere)
    output(*report, "--output", "page.html", cwd=elsewhere)
    assert "proxied-notes" in (elsewhere / "page.html").read_text()


def test_the_wheel_has_every_file_of_the_package_and_of_the_stack(wheel):
    stack = ["docker-compose.yml", "collector", "grafana/dashboards", "grafana/provisioning"]
    wanted = {
        *output("git", "ls-files", "mcp_otel", cwd=ROOT).splitlines(),
        *(
            f"mcp_otel/stack_files/{path}"
            for path in output("git", "ls-files", *stack, cwd=ROOT).splitlines()
        ),
    }

    assert {"mcp_otel/py.typed", "mcp_otel/history/report/page/page.html"} <= wanted
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()


def resolved_for(machine):
    """The pins of an install that compiles nothing."""
    platform = ["--python-platform", f"{machine}-pc-windows-msvc", "--python-version", "3.12"]
    options = ["--quiet", "--only-binary", ":all:", "--no-header", "--no-annotate"]
    pins = output("uv", "pip", "compile", *platform, *options, ROOT / "pyproject.toml")
    return dict(pin.split("==") for pin in pins.splitlines())


def test_only_windows_on_arm_goes_without_grpc():
    arm = resolved_for("aarch64")

    assert "opentelemetry-exporter-otlp-proto-http" in arm
    assert [name for name in arm if "grpc" in name] == []
    assert "grpcio" in resolved_for("x86_64")


def test_asking_for_grpc_without_its_exporter_gets_one_warning(wheel, launch, collector, tmp_path):
    output("uv", "venv", "--python", sys.executable, tmp_path)
    output("uv", "pip", "install", "--python", tmp_path, wheel)
    grpc = ["grpcio", "opentelemetry-exporter-otlp-proto-grpc", "opentelemetry-exporter-otlp"]
    output("uv", "pip", "uninstall", "--python", tmp_path, *grpc)
    shop = [tmp_path / "bin/python", ROOT / "tests/history/server.py"]

    with launch(shop, cwd=tmp_path, OTEL_EXPORTER_OTLP_PROTOCOL="grpc") as host:
        assert host.call("find").text == "a private answer"

    (warning,) = [record["event"] for record in host.records if record["event"] != "looking"]
    assert "not installed" in warning and "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" in warning
    assert len(host.lines) == 2

    with launch(shop, cwd=tmp_path, OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf") as host:
        host.call("find")
    assert collector.span("tools/call find")


def test_the_manuals_host_configuration_works(wheel, launch, collector, tmp_path):
    block = code_block("desktop.md", "See more of a Python server", "json")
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
