from typing import Annotated

from mcp.server.mcpserver import MCPServer, Resolve, Sample
from mcp.types import CreateMessageResult, SamplingMessage, TextContent

import mcp_otel

server = mcp_otel.instrument(MCPServer("summaries"))


def ask(text: str) -> Sample:
    prompt = TextContent(type="text", text=f"Summarize:\n{text}")
    return Sample([SamplingMessage(role="user", content=prompt)], max_tokens=200)


@server.tool()
def summarize(text: str, answer: Annotated[CreateMessageResult, Resolve(ask)]) -> str:
    return answer.content.text if isinstance(answer.content, TextContent) else ""


if __name__ == "__main__":
    server.run()
