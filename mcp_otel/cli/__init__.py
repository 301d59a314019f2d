"""The `mcp-otel` command.

Each subcommand is a module with a `main(argv) -> int`, which is imported only when it is named.
`run` and `proxy` start a server, and importing the other commands would delay it.
"""

import sys
from importlib import import_module

from mcp_otel import __version__
from mcp_otel.core.command_error import CommandError

_COMMANDS = {
    "run": "run a server with every MCP server it builds instrumented",
    "proxy": "give a stdio server in any language the same telemetry",
    "wrap": "put the stdio servers of a host's file behind the proxy, or --undo that",
    "report": "say what happened, from the history on disk",
    "history": "find single requests in the history, or send it to a collector",
    "serve": "offer the history to an agent, as a read-only MCP server",
    "demo": "run a real client against a real server and show the telemetry",
    "tail": "receive OTLP/HTTP on loopback and print each request as a tree",
    "check": "try the servers of a host's file, one server, or the settings and endpoint",
    "migrate": "rewrite ctx.* log calls and list the other deprecated uses",
    "stack": "write the Collector, Prometheus, Loki, Tempo and Grafana files",
}


def _usage() -> str:
    rows = "".join(f"  {name:<9}{job}\n" for name, job in _COMMANDS.items())
    return f"usage: mcp-otel [--version] COMMAND [--help] ...\n\ncommands:\n{rows}"


def main(argv: list[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    name, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if name in ("-h", "--help"):
        print(_usage(), end="")
        return 0
    if name == "--version":
        print("mcp-otel", __version__)
        return 0
    if name not in _COMMANDS:
        problem = f"{name!r} is not a command" if name else "name a command"
        print(f"mcp-otel: {problem}.\n\n{_usage()}", end="", file=sys.stderr)
        return 2
    try:
        status: int = import_module(f"{__name__}.{name}").main(rest)
    except CommandError as error:
        print(f"mcp-otel {name}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
