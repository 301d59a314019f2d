"""The official client of whichever mcp is installed, connected in memory to a stock server."""

import asyncio
from contextlib import asynccontextmanager
from typing import Annotated

from mcp import types

from tests.servers.flavours import MCP_2, High

ERAS = ["legacy", "2026-07-28"] if MCP_2 else ["legacy"]
SYSTEM = "You are a calculator."
SYSTEM_FIELD = "system_prompt" if MCP_2 else "systemPrompt"


def text(words):
    return types.TextContent(type="text", text=words)


def message(words):
    return types.SamplingMessage(role="user", content=text(words))


class Model:
    """A sampling callback that keeps what it is asked."""

    def __init__(self):
        self.asked = []

    async def __call__(self, context, params):
        self.asked.append((getattr(params, SYSTEM_FIELD), params.messages[0].content.text))
        return types.CreateMessageResult(role="assistant", content=text("four"), model="acme-1")


def build(era):
    kind, Context = High.classes(None)
    server = kind("a name that the server chose")
    if era == "legacy":

        @server.tool()
        async def ask(prompt: str, ctx: Context) -> str:
            try:
                answer = await ctx.session.create_message(
                    [message(prompt)], max_tokens=5, system_prompt=SYSTEM
                )
            except Exception as error:
                return f"{error.error.code}: {error.error.message}"
            return answer.content.text

        return server

    from mcp.server.mcpserver import Resolve, Sample

    def sample(prompt: str):
        return Sample([message(prompt)], max_tokens=5, system_prompt=SYSTEM)

    @server.tool(name="ask")
    def ask_in_rounds(
        prompt: str, answer: Annotated[types.CreateMessageResult, Resolve(sample)]
    ) -> str:
        return answer.content.text

    return server


@asynccontextmanager
async def connect(guard, era, server=None):
    server = server or build(era)
    if MCP_2:
        from mcp import Client

        connection = Client(server, mode=era, sampling_callback=guard)
    else:
        from mcp.shared.memory import create_connected_server_and_client_session

        connection = create_connected_server_and_client_session(
            server._mcp_server, sampling_callback=guard
        )
    async with connection as client:
        yield client


async def reply(client, prompt):
    """The answer that the server got, or the refusal as `code: message`."""
    try:
        return (await client.call_tool("ask", {"prompt": prompt})).content[0].text
    except Exception as error:
        if not hasattr(error, "error"):
            raise
        return f"{error.error.code}: {error.error.message}"


def replies(guard, era, *prompts):
    async def talk():
        async with connect(guard, era) as client:
            return [await reply(client, prompt) for prompt in prompts or ["2+2?"]]

    return asyncio.run(talk())
