"""Finding a command as Windows does. The search itself runs on any system."""

import os

import pytest

from mcp_otel.proxy.relay import windows


@pytest.mark.parametrize(
    "name, found",
    [
        ("npx", "first/npx.cmd"),
        ("npx.exe", "second/npx.exe"),
        ("my.server", "second/my.server.bat"),
        ("./second/npx", "second/npx.exe"),
        ("local", "local.cmd"),
    ],
)
def test_folders_are_searched_in_order_for_every_suffix(tmp_path, monkeypatch, name, found):
    for each in (
        "first/npx",
        "first/npx.cmd",
        "second/npx.exe",
        "second/my.server.bat",
        "local.cmd",
    ):
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f'"{tmp_path / "first"}"{os.pathsep}{tmp_path / "second"}')

    assert windows.command_line([name]).strip('"') == str(tmp_path / found)
