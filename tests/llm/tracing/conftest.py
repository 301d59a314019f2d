import pytest

pytest.register_assert_rewrite("tests.llm.tracing.harness")

from tests.llm.tracing.api import Api  # noqa: E402
from tests.llm.tracing.harness import command, settings  # noqa: E402


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def serve(launch, api, collector, tmp_path):
    """Starts a server that takes these steps. Capital keywords are its environment."""

    def serve(*steps, **options):
        env = {key: options.pop(key) for key in list(options) if key.isupper()}
        return launch(command(tmp_path, steps, **options), **settings(api, collector) | env)

    return serve
