"""A secret that lies across lines of a server's stderr reaches no record."""

import sys

import pytest

from tests.core.test_secret_places import HEX, KEY, SECRETS, leaks, through_rich
from tests.proxy.proxied import PROXY, do

pytestmark = pytest.mark.slow

PEM = ["-----BEGIN RSA PRIVATE KEY-----", KEY, HEX, "-----END RSA PRIVATE KEY-----"]


def test_folded_secrets_are_masked_and_each_line_is_still_a_record(puppet, collector):
    messages = [f"calling {'upstream ' * count}{secret}" for secret in SECRETS for count in (1, 6)]
    written = "".join(text for message in messages for text in through_rich(message, 80))
    written += f'password: |\n  {KEY}\n{{\n  "name": "X-Api-Key",\n  "value": "{KEY}"\n}}\n'
    written += "".join(f"2026-01-02 10:00:00 INFO app: {line}\n" for line in PEM)
    written += "".join(f'{{"level":30,"msg":"{line}"}}\n' for line in PEM)
    written += "expected -----BEGIN PRIVATE KEY----- in the file\nafter\n"

    with puppet() as host:
        do(host, ["err", written.encode().decode("latin-1")])

    bodies = [log.body for log in collector.logs]
    assert [body for body in bodies if leaks(body)] == []
    assert (len(bodies), bodies[-1]) == (written.count("\n"), "after")
    assert sum("calling" in body for body in bodies) == written.count("calling")


def test_a_value_is_masked_that_comes_in_a_later_call_than_its_name(puppet, collector):
    with puppet() as host:
        do(host, ["err", "the token:\n"])
        do(host, ["err", f"{KEY}\n"])

    assert [log.body for log in collector.logs] == ["the token:", "[REDACTED]"]


def test_the_last_lines_of_a_server_that_dies_are_masked(puppet, collector):
    last_words = next(through_rich(f"refused with Bearer {KEY}{HEX}{KEY}", 80))

    with puppet() as host:
        host.start("do", steps=[["err", last_words], ["exit", 3]])
        host.popen.wait(60)

    (exited,) = [log for log in collector.logs if log.body == "server exited"]
    assert "refused with Bearer" in exited.attributes["stderr"]
    assert leaks([[log.body, log.attributes] for log in collector.logs]) == []


STOCK_SERVER = f"""
import logging
from mcp.server import MCPServer

server = MCPServer("stock")

@server.tool()
def fetch() -> str:
    logging.getLogger("app").info("calling the service with Authorization: Bearer {KEY}{HEX}")
    return "ok"

server.run()
"""


def test_a_stock_servers_folded_token_is_in_no_record(launch, collector, tmp_path):
    (tmp_path / "server.py").write_text(STOCK_SERVER)

    with launch([*PROXY, "--", sys.executable, tmp_path / "server.py"]) as host:
        assert host.call("fetch").text == "ok"

    bodies = [log.body.strip() for log in collector.logs]
    assert (leaks(bodies), bodies[-1]) == ([], "[REDACTED]")
