"""Answer the elicitations of the guide's booking servers, through the SDK's own client."""

import anyio
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult


def book(python, script, *modes):
    """For each mode of the client: the answers to a call that is accepted and one that is not."""
    environment = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    server = StdioServerParameters(command=str(python), args=[str(script)], env=environment)
    return [anyio.run(_two_calls, server, mode) for mode in modes]


async def _person(context, params):
    if "Friday" in params.message:
        return ElicitResult(action="accept", content={"guests": 4})
    return ElicitResult(action="decline")


async def _two_calls(server, mode):
    async with Client(server, mode=mode, elicitation_callback=_person) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        return [await _call(client, day) for day in ("Friday", "Monday")]


async def _call(client, day):
    try:
        return (await client.call_tool("book", {"day": day})).content[0].text
    except MCPError as error:
        return str(error)
