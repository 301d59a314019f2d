from typing import Annotated

from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve
from pydantic import BaseModel

import mcp_otel

server = MCPServer("tables")
mcp_otel.instrument(server)


class Party(BaseModel):
    guests: int


def ask(day: str) -> Elicit[Party]:
    return Elicit(f"How many guests on {day}?", Party)


@server.tool()
def book(day: str, party: Annotated[ElicitationResult[Party], Resolve(ask)]) -> str:
    return f"Booked for {party.data.guests}." if party.action == "accept" else "Not booked."


if __name__ == "__main__":
    server.run()
