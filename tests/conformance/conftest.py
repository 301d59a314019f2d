import socket

import pytest

from tests.conformance.rows import FAMILIES, INSTALLED, ROWS
from tests.support.process import SERVERS, Process

SCRIPT = SERVERS / "conformance.py"


def pytest_generate_tests(metafunc):
    """Each test runs on each row that its `only` marker allows, and in each era that it has."""
    chosen = metafunc.config.option
    rows = ROWS if chosen.all_sdks else FAMILIES if chosen.sdk_families else INSTALLED
    if only := metafunc.definition.get_closest_marker("only"):
        rows = [row for row in rows if only.kwargs["where"](row)]
    if "revision" in metafunc.fixturenames:
        pairs = [(row, revision) for row in rows for revision in row.revisions]
        metafunc.parametrize("row, revision", pairs, ids=str)
    elif "row" in metafunc.fixturenames:
        metafunc.parametrize("row", rows or [None], ids=str)


def pytest_collection_modifyitems(config, items):
    """A test of another SDK alone has no row in the installed environment."""
    rowless = [
        test
        for test in items
        if getattr(test, "callspec", None) and test.callspec.params.get("row", 1) is None
    ]
    config.hook.pytest_deselected(items=rowless)
    items[:] = [test for test in items if test not in rowless]


@pytest.fixture
def stdio(row, launch):
    def stdio(layout="one", run=False, **options):
        command = [row.python, SCRIPT, row.flavour, layout]
        if run:
            command = [row.python, "-m", "mcp_otel", "run", "--", *command]
        return launch(command, UNMODIFIED="1" if run else "", **options)

    return stdio


@pytest.fixture
def http(row, adopt, collector):
    """Starts the server on a loopback socket that is listening already."""

    def http(transport, layout="one", **env):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            fd = listener.fileno()
            env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint} | env
            command = [row.python, SCRIPT, row.flavour, layout, transport, fd]
            process = adopt(Process(command, env, pass_fds=[fd]))
            process.port = listener.getsockname()[1]
        old = row.flavour == "fast" or row.requirement == "mcp==1.10.0"
        process.path = "/mcp/" if old else "/mcp"
        return process

    return http
