"""A server that borrows its client's model to summarize a product review."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer, Resolve, Sample
from mcp.types import CreateMessageResult, SamplingMessage, TextContent

import mcp_otel

server = mcp_otel.instrument(MCPServer("reviews"))


def ask(review: str) -> Sample:
    message = SamplingMessage(role="user", content=TextContent(type="text", text=review))
    return Sample([message], max_tokens=50, system_prompt="Summarize this product review.")


@server.tool()
def summarize(review: str, answer: Annotated[CreateMessageResult, Resolve(ask)]) -> str:
    """Summarize a product review."""
    return answer.content.text if isinstance(answer.content, TextContent) else ""


if __name__ == "__main__":
    server.run()
