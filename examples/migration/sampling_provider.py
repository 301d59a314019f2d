import os

from mcp.server.mcpserver import MCPServer
from openai import AsyncOpenAI

import mcp_otel

MODEL = os.environ["SUMMARY_MODEL"]

server = mcp_otel.instrument(MCPServer("summaries"))
llm = AsyncOpenAI()


@server.tool()
async def summarize(text: str) -> str:
    answer = await llm.chat.completions.create(
        model=MODEL,
        messages=[{"role": "user", "content": f"Summarize:\n{text}"}],
        max_completion_tokens=200,
    )
    return answer.choices[0].message.content or ""


if __name__ == "__main__":
    server.run()
