"""`mcp-otel check`: show the settings, try the endpoint, and test a stdio server as a host."""

import argparse
import os
import signal

from mcp_otel.cli import terminal
from mcp_otel.cli.check.configuration import check_export, show_sdks, show_settings
from mcp_otel.cli.check.report import Report
from mcp_otel.cli.check.server import Plan, check_server
from mcp_otel.core.mistakes import CommandError
from mcp_otel.core.settings import resolve
from mcp_otel.redact.secrets import Redactor
from mcp_otel.wire.connection import JsonObject, parse_json


def main(argv: list[str]) -> int:
    """Return 0 if nothing is wrong, and 1 if a problem was reported."""
    plan = _plan(argv)
    resolution = resolve()
    settings = resolution.settings
    # Masked even where MCP_OTEL_REDACT is off: this output gets pasted into bug reports.
    report = Report(Redactor(settings.redact_keys, settings.redact_pattern))
    # The server is in a session of its own, so it must be ended on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with terminal.output():
        show_settings(resolution, os.environ, report)
        show_sdks(report)
        check_export(settings, os.environ, report)
        if plan.command:
            check_server(plan, report)
        return report.conclude()


def _plan(argv: list[str]) -> Plan:
    parser = argparse.ArgumentParser(
        prog="mcp-otel check",
        usage="%(prog)s [-h] [--tool NAME [--arguments JSON]] [--timeout SECONDS] [-- CMD ...]",
        description="Show the effective settings and try the OTLP endpoint. With CMD, also start "
        "that stdio server once per protocol era, and look for junk on stdout, log notifications "
        "sent without the opt-in, and a slow exit.",
    )
    parser.add_argument(
        "--tool",
        type=str.strip,
        metavar="NAME",
        help="really call this tool, up to four times: with the opt-in and without, in each era",
    )
    parser.add_argument(
        "--arguments", type=_json_object, metavar="JSON", help="the tool's arguments (default: {})"
    )
    parser.add_argument(
        "--timeout",
        type=terminal.seconds,
        default=20,
        metavar="SECONDS",
        help="how long each run of the server has for all its answers (default: %(default)s)",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command and ("--" in argv or options.tool is not None):
        raise CommandError("give the server's command after --, as in: -- python server.py")
    if options.arguments is not None and options.tool is None:
        raise CommandError("--arguments needs --tool, to name the tool that takes them.")
    return Plan(command, options.timeout, options.tool, options.arguments or {})


def _json_object(text: str) -> JsonObject:
    # The text is not quoted back: arguments may hold secrets.
    expected = """give a JSON object, such as '{"city": "Oslo"}'"""
    try:
        value = parse_json(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{error}; {expected}") from None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(expected)
    return value
