"""The demo's HTTP server, which refuses some tokens and is slow for one caller.

It listens on loopback, and makes its callers' requests itself.
"""

import asyncio
import socket
import threading
from contextlib import suppress
from typing import Any

import requests
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

import mcp_otel
from mcp_otel.cli.demo.background import end_of_input
from mcp_otel.cli.demo.workload import conversation
from mcp_otel.core.protocol import MODERN

_SCOPES = {"acme": ["invoices"], "globex": ["invoices"], "initech": []}
_TOKENS = ("acme", "globex", "acme", "initech", "expired", None)
_SLOW_CALLER = "globex"
_PAUSE_S = 5


class _Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        if token not in _SCOPES:
            return None
        return AccessToken(token=token, client_id=f"{token}-app", scopes=_SCOPES[token])


async def invoice(number: int) -> str:
    """Find an invoice, which takes long for the one customer who has very many."""
    access = get_access_token()
    await asyncio.sleep(1.5 if access and access.token == _SLOW_CALLER else 0.02)
    return f"invoice {number} is paid"


def _ask_for_invoice(session: requests.Session, url: str, token: str | None, number: int) -> None:
    meta = {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientInfo": {"name": "demo-host", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
        **(conversation() if token == _TOKENS[0] else {}),
    }
    headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "invoice",
        **({"Authorization": f"Bearer {token}"} if token else {}),
    }
    params = {"name": "invoice", "arguments": {"number": number}, "_meta": meta}
    request: dict[str, Any] = {
        "jsonrpc": "2.0",
        "id": number,
        "method": "tools/call",
        "params": params,
    }
    session.post(url, json=request, headers=headers, timeout=60)


def _main(stopped: threading.Event) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    auth = {"issuer_url": url, "resource_server_url": None, "required_scopes": ["invoices"]}
    server = MCPServer(
        "demo-billing", token_verifier=_Verifier(), auth=AuthSettings.model_validate(auth)
    )
    server.add_tool(invoice)
    mcp_otel.instrument(server)
    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning"))
    threading.Thread(target=web.run, args=[[listener]], daemon=True).start()
    with requests.Session() as session:
        session.trust_env = False  # A proxy must not get these requests.
        number = 0
        while not number or not stopped.wait(_PAUSE_S):
            for token in _TOKENS:
                number += 1
                _ask_for_invoice(session, url, token, number)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _main(end_of_input())
