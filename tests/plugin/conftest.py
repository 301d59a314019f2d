import pytest

from tests.plugin.runs import Project


@pytest.fixture
def project(pytester, monkeypatch):
    return Project(pytester, monkeypatch)
