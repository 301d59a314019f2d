"""Run a user's project, from the `project` folder, in a pytest process of its own."""

import os
import shutil
import sys
from pathlib import Path

from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.process import ROOT, SERVERS

OPTION = "--mcp-otel-fail-on-deprecated"


class Project:
    def __init__(self, pytester, monkeypatch, python=sys.executable):
        self.pytester, self.monkeypatch, self.python = pytester, monkeypatch, python
        shutil.copytree(Path(__file__).with_name("project"), pytester.path, dirs_exist_ok=True)
        for name in [
            variable for variable in os.environ if variable.startswith(("OTEL_", "MCP_OTEL_"))
        ]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PYTHONPATH", f"{ROOT}{os.pathsep}{SERVERS}")
        monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")

    def run(self, *arguments, **env):
        for name, value in env.items():
            self.monkeypatch.setenv(name, value)
        # -rP shows the stderr of tests that pass, where the guard would have reported a bug.
        result = self.pytester.run(self.python, "-m", "pytest", "-rfEP", *arguments, timeout=110)
        assert INTERNAL_ERROR not in f"{result.stdout}{result.stderr}"
        return result


def assert_all_pass(result):
    outcomes = result.parseoutcomes().keys() - {"warnings", "deselected"}
    assert (result.ret, outcomes) == (0, {"passed"})


def assert_deprecated_uses_fail(result):
    result.assert_outcomes(passed=2, failed=4)
    result.stdout.fnmatch_lines(
        [
            "*_ test_logging _*",
            "shop used protocol logging in tools/call old_style. Log with mcp_otel.get_logger*",
            "*_ test_sampling _*",
            "shop used includeContext in tools/call sample. *",
            "shop used sampling in tools/call sample. Call an LLM provider directly.",
            "*_ test_roots_whose_error_nobody_reads _*",
            "shop used roots in tools/call ask_around. *",
            "*_ test_in_a_fixture _*",
        ]
    )
