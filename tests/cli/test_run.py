"""`mcp-otel run`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.process import environment

RUN = [Path(sys.executable).with_name("mcp-otel"), "run", "--"]
PLAIN = """\
from mcp.server.mcpserver import Context, MCPServer

def main():
    mcp = MCPServer("plain")

    @mcp.tool()
    async def work(ctx: Context) -> str:
        await ctx.info("working")
        return "done"

    mcp.run()

if __name__ == "__main__":
    main()
"""


def run(*command, **env):
    return subprocess.run([*RUN, *command], env=environment(**env), capture_output=True, text=True)


@pytest.mark.parametrize(
    "command", [["python", "plain.py"], ["python", "-m", "plain"], ["./plain"]]
)
def test_a_script_a_module_and_a_console_script_are_instrumented(
    launch, collector, tmp_path, command
):
    (tmp_path / "plain.py").write_text(PLAIN)
    (tmp_path / "plain").write_text(f"#!{sys.executable}\nfrom plain import main\nmain()\n")
    (tmp_path / "plain").chmod(0o755)

    with launch([*RUN, *command], cwd=tmp_path, PATH="/nowhere") as host:
        assert host.call("work").said == []

    assert [record["event"] for record in host.records] == ["working"]
    assert collector.span("tools/call work").resource["service.name"] == "plain"


def test_an_existing_sitecustomize_runs_and_a_process_without_a_server_is_unaffected(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 'theirs'")
    code = "import sys, sitecustomize as s; print(s.MARK, 'mcp_otel' in sys.modules); sys.exit(5)"

    done = run(sys.executable, "-c", code, PYTHONPATH=str(tmp_path))

    assert (done.returncode, done.stdout, done.stderr) == (5, "theirs False\n", "")


def test_a_python_that_lacks_the_package_still_runs_and_says_so_once(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    code = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'print(1)'])"

    done = run(tmp_path / "bin" / "python", "-c", code)

    assert (done.returncode, done.stdout) == (0, "1\n")
    (line,) = done.stderr.splitlines()
    assert "nothing is instrumented" in line
    assert "Install mcp-otel" in line


def test_an_isolated_python_is_named_as_the_cause():
    assert "Python's -I keeps it from loading" in run(sys.executable, "-I", "-c", "pass").stderr


@pytest.mark.parametrize(
    "command, status, said",
    [
        ([], 2, "name the server's command"),
        (["no-such"], 127, "cannot run 'no-such'"),
        (["no-such.py"], 127, "Name the interpreter"),
    ],
)
def test_a_missing_command_gets_a_sentence(command, status, said):
    done = run(*command)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert said in done.stderr


@pytest.mark.parametrize(
    "command, warns",
    [(["node"], True), (["env", "A=b", "node"], True), (["./bin"], True), (["./other"], False)],
)
def test_another_runtime_is_run_with_a_warning_that_names_the_proxy(
    tmp_path, monkeypatch, command, warns
):
    scripts = {"node": "/bin/sh\nexit 5", "other": "/bin/sh\nexit 5", "bin": "/usr/bin/env node"}
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)

    done = run(*command, PATH=f"{tmp_path}:/usr/bin:/bin")

    assert done.returncode == 5
    assert ("node is not Python" in done.stderr and "mcp-otel proxy" in done.stderr) == warns
