import pytest

from tests.testing.runs import Project


@pytest.fixture
def project(pytester, monkeypatch):
    return Project(pytester, monkeypatch)
