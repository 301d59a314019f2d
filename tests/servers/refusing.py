"""A server whose handlers let mcp-otel's refusals escape: `refusing.py FLAVOUR`."""

import sys

from flavours import FLAVOURS

import mcp_otel


def read(ctx, text, n):
    return str(mcp_otel.resolve_path("docs", text))


def read_or_default(ctx, text, n):
    try:
        return read(ctx, text, n)
    except ValueError:
        return "the default"


async def summarize(ctx, text, n):
    return (await mcp_otel.generate(text, profile="unlisted")).text


async def summarize_or_default(ctx, text, n):
    try:
        return await summarize(ctx, text, n)
    except RuntimeError:
        return "the default"


built = FLAVOURS[sys.argv[1]]("main")
mcp_otel.instrument(built.server)
for tool in (read, read_or_default, summarize, summarize_or_default):
    built.add(tool)

if sys.argv[1] == "low":
    built.read = lambda uri: read(None, "../x", 0)
else:

    @built.server.resource("files://{name}")
    def file(name: str) -> str:
        return read(None, f"../{name}", 0)

    @built.server.prompt()
    def review() -> str:
        return read(None, "../x", 0)


built.stdio()
