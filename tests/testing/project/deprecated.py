"""A user's tests, all of which pass unless deprecated use is a failure."""

from contextlib import suppress

import pytest
import shop


def test_logging():
    assert shop.call(shop.server, "old_style") == "done"


def test_clean_after_a_failure(mcp_telemetry):
    assert shop.call(shop.server, "order", level="debug") == "ordered"


def test_sampling(mcp_telemetry):
    assert shop.call(shop.build(), "sample", n=1) == "four"


def test_roots_whose_error_nobody_reads():
    with suppress(Exception):
        shop.call(shop.server, "ask_around")


def test_clean_although_the_client_is_old():
    async def say(session):
        await session.send_ping()
        await session.set_logging_level("info")

    shop.talk(shop.server, say)


@pytest.fixture
def used_before():
    shop.call(shop.server, "old_style")


def test_in_a_fixture(used_before):
    pass
