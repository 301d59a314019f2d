from fastmcp import Context, FastMCP
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from pydantic import BaseModel

import mcp_otel

server = FastMCP("tables")
mcp_otel.instrument(server)


class Party(BaseModel):
    guests: int


@server.tool
async def book(day: str, ctx: Context) -> str | InputRequiredResult:
    question = f"How many guests on {day}?"
    if ctx.session.protocol_version < "2026-07-28":
        answer = await ctx.elicit(question, Party)  # mcp-otel: ignore
        party = answer.data if answer.action == "accept" else None
    elif reply := (ctx.input_responses or {}).get("party"):
        party = Party.model_validate(reply.content) if reply.action == "accept" else None
    else:
        form = ElicitRequestFormParams(message=question, requested_schema=Party.model_json_schema())
        return InputRequiredResult(input_requests={"party": ElicitRequest(params=form)})
    return f"Booked for {party.guests}." if party else "Not booked."


if __name__ == "__main__":
    server.run(show_banner=False)
