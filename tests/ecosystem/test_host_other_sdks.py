"""The tests of the host's guard, behind the client of each supported version of mcp."""

import re
import subprocess

import pytest

from tests.conformance.rows import ROWS
from tests.support.environments import python_with
from tests.support.process import ROOT, environment


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "row", [candidate for candidate in ROWS if candidate.flavour == "high"], ids=str
)
def test_the_guard_works_with_the_official_client(row):
    python = python_with(row.requirement, *row.pins, "pytest", "pytest-timeout", "hypothesis")
    tests = "tests/calls/host" if row.modern else "tests/calls/host/test_guard.py"
    done = subprocess.run(
        [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests],
        cwd=ROOT,
        env=environment(),
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert re.search(r"^\d+ passed(, \d+ warnings?)? in ", done.stdout, re.MULTILINE), done.stdout
