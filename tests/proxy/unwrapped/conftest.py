from functools import partial

import pytest

from tests.proxy.unwrapped.twice import run_twice


@pytest.fixture
def twice(tmp_path, monkeypatch):
    """Gives the direct run of a server and the wrapped one. `wrap` writes to a scratch home."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home/state"))
    return partial(run_twice, tmp_path)


@pytest.fixture
def same(twice):
    """Asserts that a server's two runs are equal, and gives one of them."""

    def same(*arguments, **options):
        direct, wrapped = twice(*arguments, **options)
        assert wrapped == direct
        return direct

    return same
