"""The lines that `MCP_OTEL_DEBUG_ON_FAILURE` holds, and those that it must leave alone."""

import pytest

from mcp_otel.core import names

TOOLS = """
import logging

shop, quiet, chatty = map(logging.getLogger, ("shop", "quiet", "chatty"))
quiet.setLevel("WARNING")
chatty.setLevel("DEBUG")
to_file = logging.FileHandler("own.log")
logging.root.addHandler(to_file)


def mask(record):
    record.msg = str(record.msg).replace("4111", "****")
    return True


logging.root.handlers[0].addFilter(mask)
logging.root.handlers[0].setLevel("INFO")


@mcp.tool()
def varied() -> str:
    items = ["before"]
    shop.debug("items %s", items, extra={"shelf": 3})
    items[0] = "after"
    shop.log(10, "card 4111")
    logging.LoggerAdapter(shop, {"tenant": "acme"}).debug("adapted")
    logging.debug("on the root")
    chatty.debug("its console turns it down")
    quiet.debug("silenced")
    shop.debug("faulty", extra={"name": "clash"})
    shop.info("debug is enabled: %s", shop.isEnabledFor(10))
    raise KeyError("gone")


@mcp.tool()
def flood(size: int) -> str:
    for number in range(1000):
        shop.debug("line %d %s", number, "x " * size)
    raise KeyError("gone")
"""


@pytest.mark.parametrize("variables", [{}, {"MCP_OTEL_LOG_LEVEL": "info"}])
def test_held_lines_are_masked_bounded_and_kept_from_handlers(server, tmp_path, variables):
    before = "import logging; logging.basicConfig(level='INFO')"
    with server(TOOLS, before=before, keywords="debug_on_failure=True", **variables) as host:
        host.call("varied")
        host.call("flood", size=0)
        host.call("flood", size=2000)

    held = [line for line in host.records if line["level"] == "debug"]
    assert [line["event"] for line in held[:6]] == [
        *("items ['before']", "card ****", "adapted", "on the root"),
        *("its console turns it down", "line 800 "),
    ]
    assert (held[0]["shelf"], held[2]["tenant"]) == (3, "acme")
    _, many, large = host.logged("request failed")
    assert (many[names.HELD_LINES], many[names.HELD_LINES_DROPPED]) == (200, 800)
    assert 0 < large[names.HELD_LINES] < 70
    own = (tmp_path / "own.log").read_text().splitlines()
    assert own[:2] == ["its console turns it down", "debug is enabled: False"]
    assert not any(line.startswith("line ") for line in own)
