import json

import pytest

from tests.proxy.proxied import PROXY, PUPPET
from tests.proxy.wrapping import config, home, wrap  # noqa: F401  These are fixtures.


@pytest.fixture
def puppet(launch, tmp_path):
    """Starts the puppet behind the proxy. `banner` is what it prints before it serves."""

    def puppet(banner="", **options):
        return launch([*PROXY, "--name", "notes", "--", *PUPPET, banner], cwd=tmp_path, **options)

    return puppet


@pytest.fixture
def journal(tmp_path):
    """The messages that reached the puppet."""
    return lambda: [json.loads(line) for line in (tmp_path / "journal").read_bytes().splitlines()]
