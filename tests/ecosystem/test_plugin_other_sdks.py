"""The pytest plugin in an environment of its own for each SDK."""

import pytest

from tests.conformance.rows import ROWS
from tests.support.environments import python_with
from tests.testing.runs import OPTION, Project, assert_all_pass, assert_deprecated_uses_fail

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module", params=ROWS, ids=str)
def row(request):
    """Of a wider scope than pytester, which hides the home folder and so uv's settings."""
    row = request.param
    return row.flavour, python_with(row.requirement, *row.pins, "pytest")


@pytest.fixture
def project(row, pytester, monkeypatch):
    flavour, python = row
    monkeypatch.setenv("FLAVOUR", flavour)
    return Project(pytester, monkeypatch, python)


def test_the_fixture_holds_what_one_test_caused(project):
    assert_all_pass(project.run("capturing.py"))


def test_the_option_fails_deprecated_use(project):
    assert_deprecated_uses_fail(project.run("deprecated.py", OPTION))
