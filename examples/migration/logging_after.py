from mcp.server.mcpserver import MCPServer

import mcp_otel

log = mcp_otel.get_logger(__name__)
server = mcp_otel.instrument(MCPServer("orders"), bridge="off")


@server.tool()
def import_orders(rows: list[str]) -> dict[str, object]:
    blank = [number for number, row in enumerate(rows, 1) if not row.strip()]
    log.info("orders imported", rows=len(rows), skipped=len(blank))
    return {"imported": len(rows) - len(blank), "skipped_blank_rows": blank}


if __name__ == "__main__":
    server.run()
