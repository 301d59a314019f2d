import os

import pytest

from mcp_otel.llm.money import ledger
from mcp_otel.process.runtime import runtime
from tests.llm.models.api import Api


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def env(api, tmp_path):
    """What keeps a process to the stand-in, and to a state folder of its own."""
    return api.environment | {"XDG_STATE_HOME": str(tmp_path / "state")}


@pytest.fixture
def configure(env):
    """Puts these `MCP_OTEL_*` settings in force in this process."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OTEL_", "MCP_OTEL_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        for name, value in env.items():
            patch.setenv(name, value)
        assert ledger.path().is_relative_to(env["XDG_STATE_HOME"])

        def configure(**settings):
            for name, value in settings.items():
                patch.setenv(f"MCP_OTEL_{name.upper()}", str(value))
            runtime.configure({})

        configure()
        yield configure
    runtime.configure({})
