import pytest

from tests.migrate.workspace import Workspace


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    """An empty project, which is also the current directory."""
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "server"\n')
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path, capsys)
