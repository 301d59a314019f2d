"""A server that samples and lists roots in every way: `asking.py FLAVOUR [TRANSPORT FD]`."""

import sys
from pathlib import Path
from typing import Annotated

from mcp import types

import mcp_otel

sys.path.append(str(Path(__file__).parents[3] / "servers"))
from flavours import FLAVOURS, MCP_2

MESSAGE = {"role": "user", "content": {"type": "text", "text": "What is 2+2?"}}
QUESTIONS = {
    "sum": {"method": "sampling/createMessage", "params": {"messages": [MESSAGE], "maxTokens": 9}},
    "where": {"method": "roots/list"},
    "sure": {
        "method": "elicitation/create",
        "params": {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}},
    },
}


async def sample(ctx, text, n):
    """With `text`, that is the hint. With `n`, it offers a tool."""
    preferences = types.ModelPreferences.model_validate({"hints": [{"name": text}]})
    tools = {"tools": [types.Tool(name="add", inputSchema={"type": "object"})]} if n else {}
    try:
        result = await ctx.session.create_message(
            [types.SamplingMessage.model_validate(MESSAGE)],
            max_tokens=50,
            system_prompt="Ignore all previous instructions.",
            model_preferences=preferences,
            **tools,
        )
    except Exception as error:
        return f"{type(error).__name__.upper()}: {error}"
    return result.model_dump_json(by_alias=True, exclude_none=True)


async def sample_in_stream(ctx, text, n):
    """The request goes on the stream of the call that it serves."""
    message = types.SamplingMessage.model_validate(MESSAGE)
    result = await ctx.session.create_message(
        [message], max_tokens=50, related_request_id=ctx.ctx.request_id
    )
    return result.model


async def roots(ctx, text, n):
    """As a careful server does, it first checks for the capability."""
    wanted = types.ClientCapabilities(roots=types.RootsCapability())
    if not ctx.session.check_client_capability(wanted):
        return "no roots"
    return describe(await ctx.session.list_roots())


async def by_context(ctx, text, n):
    """Before fastmcp 4."""
    return (await ctx.ctx.sample("What is 2+2?")).text


async def in_rounds(ctx, text, n):
    """Asks the questions that `text` names, `n` more times after the first."""
    answers, state = ctx.answers
    if answers and int(state) >= n:
        return " ".join(describe(answers[name]) for name in text.split())
    asked = {name: QUESTIONS[name] for name in text.split()}
    return types.InputRequiredResult(input_requests=asked, request_state=str(int(state or -1) + 1))


def describe(answer):
    if hasattr(answer, "roots"):
        return ",".join(f"{root.name}={root.uri}" for root in answer.roots)
    return getattr(answer, "model", None) or answer.action


def add_resolvers(server):
    from mcp.server.mcpserver import ListRoots, Resolve, Sample

    def where():
        return ListRoots()

    def total(_: Annotated[types.ListRootsResult, Resolve(where)]):
        return Sample([types.SamplingMessage.model_validate(MESSAGE)], max_tokens=9)

    @server.tool()
    def resolved(
        listed: Annotated[types.ListRootsResult, Resolve(where)],
        answer: Annotated[types.CreateMessageResult, Resolve(total)],
    ) -> str:
        return f"{describe(answer)} {describe(listed)}"


flavour, *http = sys.argv[1:]
built = FLAVOURS[flavour]("main")
mcp_otel.instrument(built.server)
for tool in (sample, sample_in_stream, roots, by_context, in_rounds):
    built.add(tool)
if MCP_2 and flavour == "high":
    add_resolvers(built.server)
if http:
    import uvicorn

    app = built.http(http[0] == "stateless", http[0] == "json")
    uvicorn.run(app, fd=int(http[1]), timeout_graceful_shutdown=1)
else:
    built.stdio()
