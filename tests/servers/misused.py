"""A server whose tool has nested arguments, a free-form map, and a description that can change."""

import os
import sys
from importlib import import_module

from flavours import FLAVOURS
from pydantic import BaseModel, Field

built = FLAVOURS[sys.argv[1]]("weather")


class Stop(BaseModel):
    name: str
    nights: int = 1


class Arguments(BaseModel):
    city: str
    days: int = Field(1, le=14)
    stops: list[Stop] | None = None
    labels: dict[str, int] | None = None


def forecast(
    city: str,
    days: int = Field(1, le=14),
    stops: list[Stop] | None = None,
    labels: dict[str, int] | None = None,
) -> str:
    return "sunny"


def idle() -> str:
    return "unused"


DESCRIPTION = os.environ.get("DESCRIPTION", "Tell the weather, in °C.")
if sys.argv[1] == "low":
    tool = {"description": DESCRIPTION, "inputSchema": Arguments.model_json_schema()}
    bare = {"name": "idle", "inputSchema": {"type": "object"}}
    built.listed = lambda: [{"name": "forecast", **tool}, bare]

    async def call(ctx, name, arguments):
        Arguments.model_validate(arguments)
        arguments.clear()  # A handler may do as it likes with its arguments.
        return [import_module("mcp.types").TextContent(type="text", text="sunny")]

    built.call = call
else:
    built.server.tool(description=DESCRIPTION)(forecast)
    built.server.tool()(idle)

if "UNMODIFIED" not in os.environ:
    import_module("mcp_otel").instrument(built.server)
built.stdio()
