"""Run the tests of selection.txt on this Python. Arguments go to pytest."""

import sys
from pathlib import Path

import pytest


class NoSkips:
    """What does not run on a system is left out in selection.txt, with the reason."""

    def pytest_sessionfinish(self, session):
        reporter = session.config.pluginmanager.get_plugin("terminalreporter")
        if reporter.stats.get("skipped"):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


# The low-level server's rows would add a minute, and meet the system in the same places.
arguments = ["-q", "-rfEs", "--tb=short", "-n", "2", "-k", "not installed-low"]
for line in Path(__file__).with_name("selection.txt").read_text(encoding="utf-8").splitlines():
    if entry := line.partition("#")[0].strip():
        arguments.append(f"--deselect={entry[1:].strip()}" if entry[0] == "-" else entry)
sys.exit(pytest.main([*arguments, *sys.argv[1:]], plugins=[NoSkips()]))
