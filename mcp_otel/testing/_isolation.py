"""Keep what one test did to the process from changing what the next one sees."""

import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pytest

from mcp_otel import process
from mcp_otel.core.settings import Settings, variable
from mcp_otel.logs import config
from mcp_otel.runtime import identity
from mcp_otel.sampling import exchanges
from mcp_otel.server import rounds


@contextmanager
def fresh_state() -> Iterator[None]:
    """Run a block with no sampling history, and take back the settings and names that it adds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exchanges, "_windows", {})
        patch.setattr(rounds, "_waiting", [])
        patch.setattr(identity, "_unnamed", 0)
        patch.setattr(identity._labels, "_seen", set())
        with _own_settings():
            yield


@contextmanager
def _own_settings() -> Iterator[None]:
    lasting, configure = dict(config._keywords), config.configure

    def note_imports(keywords: Mapping[str, object]) -> None:
        # A module is imported once, so what it sets must outlive the test that imports it.
        frames = traceback.walk_stack(sys._getframe())
        if any(frame.f_code.co_name == "_find_and_load" for frame, _ in frames):
            lasting.update(keywords)
        configure(keywords)

    environment = {variable(name): os.environ.get(variable(name), "") for name in Settings._fields}
    process.configure({})  # The environment may have changed since it was last read.
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(config, "configure", note_imports)
            yield
    finally:
        config._keywords.clear()
        with pytest.MonkeyPatch.context() as patch:  # The test's `monkeypatch` may outlast us.
            for name, value in environment.items():
                patch.setenv(name, value)
            process.configure(lasting)
