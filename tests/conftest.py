import gc
import signal
import sys
import textwrap

import pytest
from hypothesis import settings

from mcp_otel.core.redact import arguments
from mcp_otel.process import diagnostics
from tests.support.collector import Collector
from tests.support.process import StdioHost

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job ignores some signals, and every server that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform != "win32":
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)

PREAMBLE = """\
import asyncio, gc, logging, os, signal, sys
import mcp_otel
from mcp.server.mcpserver import Context, MCPServer

gc.freeze()  # Collecting the SDK's objects would be a fifth of a short run.
log = mcp_otel.get_logger("app")
"""


def pytest_addoption(parser):
    parser.addoption(
        "--all-sdks",
        action="store_true",
        help="run the conformance suite on every supported SDK, each in its own environment",
    )
    parser.addoption(
        "--sdk-families",
        action="store_true",
        help="run the conformance suite on the newest release of mcp 2, mcp 1 and fastmcp",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Starting a server takes a second, so the quick loop has only a few such tests."""
    for item in items:
        if "adopt" in item.fixturenames and not item.get_closest_marker("smoke"):
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def state_folder(tmp_path_factory):
    """Tests leave no secret in the state folder of whoever runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


def pytest_collection_finish():
    """A full collection of all that the tests import would stall their collectors for seconds."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_internal_errors(request):
    """The guard hides our bugs from a server, so it must not hide them from a test."""
    diagnostics.internal_errors.clear()
    yield
    if not request.node.get_closest_marker("internal_errors"):
        assert diagnostics.internal_errors == {}


@pytest.fixture(autouse=True)
def no_earlier_arguments():
    """Outside a request, a URL's path loses what the latest requests of the process sent."""
    arguments._recent.clear()


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def adopt(request):
    """Ends a subprocess with the test, and fails the test if the guard fired in it."""

    def adopt(process):
        check = not request.node.get_closest_marker("internal_errors")
        request.addfinalizer(lambda: process.clean_up(check))
        return process

    return adopt


@pytest.fixture
def launch(adopt, collector):
    """Starts a stdio server that exports to `collector`. Capital keywords are its environment."""

    def launch(command, **options):
        env = {key: options.pop(key) for key in list(options) if key.isupper()}
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint} | env
        return adopt(StdioHost(command, env, **options))

    return launch


@pytest.fixture
def server(launch, tmp_path):
    """Starts an `MCPServer` with these tools. `before` runs before it is instrumented."""

    def server(tools, *, before="", keywords="", end="mcp.run()", **options):
        made = f'mcp = mcp_otel.instrument(MCPServer("demo"), {keywords})'
        parts = [PREAMBLE, before, made, tools, end]
        script = tmp_path / "server.py"
        script.write_text("\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
        return launch([sys.executable, script], cwd=tmp_path, **options)

    return server
