"""Start the server that asks, and be a client that offers what a test chooses."""

import socket
from pathlib import Path

from mcp_otel.core import names
from tests.llm.models.api import GPT
from tests.support.process import Process

SERVERS = Path(__file__).with_name("servers")
ASKING = SERVERS / "asking.py"
OURS, THEIRS = "gpt-4o-2024-08-06", "acme-large-2"
"""The models that the provider and the client answer with."""
LISTED = "docs=file:///srv/docs,src=file:///srv/src"
SETTINGS = {
    "MCP_OTEL_SAMPLING": "fallback",
    "MCP_OTEL_MODELS": f"fast={GPT}, other=openai-chat:gpt-4.1",
    "MCP_OTEL_ROOTS": "docs=/srv/docs, src=/srv/src",
}


def offering(host, *capabilities):
    """Make the host declare these: at its handshake, or on 2026-07-28 from now on."""
    about = type(host)._about(host)
    host._about = lambda: about | {"capabilities": {name: {} for name in capabilities}}
    return host


def over_http(adopt, python, flavour, transport, env):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        process = adopt(Process([python, ASKING, flavour, transport, fd], env, pass_fds=[fd]))
        process.port = listener.getsockname()[1]
    return process


def audited(process):
    """Who answered each sampling request, why, and how it ended."""
    return [
        tuple(map(record.get, (names.ANSWERED_BY, names.PROVIDER_REASON, names.LLM_OUTCOME)))
        for record in process.logged("sampling exchange")
    ]
