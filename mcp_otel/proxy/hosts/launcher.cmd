@echo off
rem Starts an MCP server behind `mcp-otel proxy`, or alone if mcp-otel cannot run.
rem Entries that `mcp-otel wrap` rewrote need this file. Undo them before you delete it.
"%_MCP_OTEL_PYTHON%" -E -P -m mcp_otel proxy --launcher <nul >nul 2>nul
if not "%errorlevel%"=="0" goto alone
"%_MCP_OTEL_PYTHON%" -E -P -m mcp_otel proxy -- %*
exit %errorlevel%

:alone
echo mcp-otel: this server is not being observed, because "%_MCP_OTEL_PYTHON%" is gone or cannot run mcp-otel. Install mcp-otel and run `mcp-otel wrap` again. 1>&2
set "_MCP_OTEL_PYTHON="
set "_MCP_OTEL_WRAP="
%*
exit %errorlevel%
