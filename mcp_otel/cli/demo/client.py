"""Start the example server as a host does, and connect the official client to it."""

import os
import sys
import tempfile
import warnings
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO, cast

from mcp import Client, MCPDeprecationWarning, MCPError, StdioServerParameters, stdio_client
from mcp.types import (
    CreateMessageRequestParams,
    CreateMessageResult,
    Implementation,
    TextContent,
)

from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import one_line

SERVER = Path(__file__).with_name("server.py")
_READ_TIMEOUT_S = 60


@asynccontextmanager
async def connect(
    client_name: str, server_name: str, variables: Mapping[str, str], stderr: TextIO, **options: Any
) -> AsyncIterator[Client]:
    """Yield a client of a new server process, which has exited when the block ends."""
    # The demo uses deprecated features on purpose.
    warnings.simplefilter("ignore", MCPDeprecationWarning)
    process = StdioServerParameters(
        command=sys.executable,
        args=["-P", str(SERVER), server_name],
        env={**os.environ, **variables},
    )
    options.setdefault("sampling_callback", fake_model)
    async with Client(
        stdio_client(process, stderr),
        client_info=Implementation(name=client_name, version=version("mcp-otel")),
        read_timeout_seconds=_READ_TIMEOUT_S,
        **options,
    ) as client:
        yield client


@contextmanager
def server_stderr() -> Iterator[TextIO]:
    """Yield a file for the server's stderr. If the server fails, raise with its last line."""
    with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as file:
        failed = False
        try:
            yield cast(TextIO, file)
        except* MCPError:
            # Before Python 3.11.4, an error raised inside `except*` would be wrapped in a group.
            failed = True
        if failed:
            raise failure("server", cast(TextIO, file))


def failure(program: str, stderr: TextIO) -> CommandError:
    """Return the error for an example program that failed, quoting its last line of stderr."""
    stderr.seek(0)
    last = one_line(stderr.read().strip().rpartition("\n")[2], 500) or "nothing"
    return CommandError(f"the example {program} failed. It last wrote: {last}")


async def fake_model(_: object, request: CreateMessageRequestParams) -> CreateMessageResult:
    """Answer a sampling request with the last sentence of its prompt. No model is called."""
    content = request.messages[-1].content
    prompt = content.text if isinstance(content, TextContent) else ""
    answer = TextContent(type="text", text=prompt.rpartition(". ")[2])
    return CreateMessageResult(
        role="assistant", content=answer, model="demo-stand-in", stop_reason="endTurn"
    )
