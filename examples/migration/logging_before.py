from mcp.server.mcpserver import Context, MCPServer

import mcp_otel

server = mcp_otel.instrument(MCPServer("orders"))


@server.tool()
async def import_orders(rows: list[str], ctx: Context) -> str:
    await ctx.info(f"importing {len(rows)} rows")
    blank = [number for number, row in enumerate(rows, 1) if not row.strip()]
    if blank:
        await ctx.warning(f"skipped blank rows {blank}")
    return f"Imported {len(rows) - len(blank)} rows."


if __name__ == "__main__":
    server.run()
