"""A shop's MCP server on HTTP, with bearer tokens and three faults. `python shop.py PORT`"""

import sqlite3
import sys
from contextlib import closing

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

import mcp_otel

PORT = int(sys.argv[1])
TENANTS = {"token-of-acme": "acme", "token-of-globex": "globex"}
CURRENCIES = {"acme": "EUR"}  # Nobody has added globex.
SLOW_QUERY = """
WITH RECURSIVE moves(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM moves WHERE n < 3000000)
SELECT count(*) FROM moves WHERE n % 7 = length('tea')
"""


class Verifier:
    async def verify_token(self, token):
        if tenant := TENANTS.get(token):
            return AccessToken(token=token, client_id=f"{tenant}-assistant", scopes=[])
        return None


auth = AuthSettings(issuer_url=f"http://127.0.0.1:{PORT}", resource_server_url=None)
server = mcp_otel.instrument(MCPServer("shop", token_verifier=Verifier(), auth=auth))


def tenant():
    name = TENANTS[get_access_token().token]
    mcp_otel.bind(tenant=name)
    return name


@server.tool()
def invoice(order: int) -> str:
    return f"order {order}: 12 {CURRENCIES[tenant()]}"


@server.tool()
def search(words: str) -> str:
    tenant()
    return "a product that matches\n" * (3 if words else 40_000)


@server.tool()
def stock(item: str) -> int:
    tenant()
    with closing(sqlite3.connect(":memory:")) as database:
        return database.cursor().execute(SLOW_QUERY).fetchone()[0]


server.run("streamable-http", port=PORT)
