from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

import mcp_otel

server = FastMCP("tables")
mcp_otel.instrument(server)


class Party(BaseModel):
    guests: int


@server.tool()
async def book(day: str, ctx: Context) -> str:
    party = await ctx.elicit(f"How many guests on {day}?", Party)
    return f"Booked for {party.data.guests}." if party.action == "accept" else "Not booked."


if __name__ == "__main__":
    server.run()
