"""`uvicorn --workers 2` is stopped during a call. The call is answered, and all end well."""

import asyncio
import json
import logging
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from suite import instrument, new_server, note

STOCK = {"console": ["call began", "call ended"], "notes": ["finished", "0"]}


def create_app():
    mcp = instrument(new_server(log_level="WARNING"))

    @mcp.tool()
    async def slow() -> str:
        logging.warning("call began")
        os.kill(os.getppid(), signal.SIGTERM)
        await asyncio.sleep(1.5)
        logging.warning("call ended")
        return "finished"

    return mcp.streamable_http_app(stateless_http=True, json_response=True)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    options = "--factory --workers 2 --log-level warning --timeout-worker-healthcheck 60"
    manager = subprocess.Popen(
        [
            sys.executable,
            "-m",
            "uvicorn",
            "uvicorn_workers:create_app",
            *options.split(),
            "--app-dir",
            Path(__file__).parent,
            "--fd",
            str(listener.fileno()),
        ],
        pass_fds=[listener.fileno()],
    )
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "slow"}}
    request = Request(
        f"http://127.0.0.1:{listener.getsockname()[1]}/mcp",
        json.dumps(call).encode(),
        {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"},
    )
    with build_opener(ProxyHandler({})).open(request) as response:
        note(json.load(response)["result"]["content"][0]["text"])
    note(manager.wait())
