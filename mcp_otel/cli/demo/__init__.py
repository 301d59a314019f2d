"""`mcp-otel demo`: run the official client against the example server, and show the telemetry."""

import argparse
import os
import re
from importlib.metadata import version

from mcp_otel.cli import report, selection, terminal
from mcp_otel.cli.demo.environment import isolate
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.settings import clean

_MIN_MCP_VERSION = (2, 0)


def main(argv: list[str]) -> int:
    """Show one short session, or with `--endpoint` keep sending traffic there."""
    options = _parser().parse_args(argv)
    if options.duration is not None and options.endpoint is None:
        raise CommandError("--duration needs --endpoint, to say where the traffic goes.")
    if options.output and options.endpoint:
        raise CommandError("--output is for the short session, so leave out --endpoint.")
    if options.output:
        report.require_html_packages()
    _require_mcp()
    isolate(os.environ, options.endpoint)

    # These imports follow `isolate`, because OpenTelemetry reads the environment on import.
    with terminal.output():
        if options.endpoint is None:
            from mcp_otel.cli.demo.tour import tour

            return tour(options.output)
        from mcp_otel.cli.demo.traffic import send_traffic

        return send_traffic(options.endpoint, options.duration)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcp-otel demo",
        description="Run the official client against an example server over stdio, and show what "
        "the client, stderr and an OTLP receiver on loopback got, and then the report.",
        epilog="example: mcp-otel demo --output report.html",
    )
    parser.add_argument(
        "--output", type=selection.path, metavar="FILE", help="also write the report as a page"
    )
    parser.add_argument(
        "--endpoint",
        type=_endpoint,
        metavar="URL",
        help="instead, keep sending varied traffic to this OTLP endpoint, to fill the dashboards",
    )
    parser.add_argument(
        "--duration",
        type=terminal.seconds,
        metavar="SECONDS",
        help="with --endpoint, stop after this long (default: at Ctrl-C)",
    )
    return parser


def _endpoint(text: str) -> str:
    if not re.fullmatch(r"(?i)https?://\S+|(localhost|127\.0\.0\.1|\[::1\]):\d+/?", clean(text)):
        raise argparse.ArgumentTypeError("give a URL, such as http://127.0.0.1:4318")
    return clean(text)


def _require_mcp() -> None:
    installed = version("mcp")
    if tuple(map(int, re.findall(r"\d+", installed)[:2])) < _MIN_MCP_VERSION:
        needed = ".".join(map(str, _MIN_MCP_VERSION))
        raise CommandError(
            f"the demo needs mcp {needed} or newer, and {installed} is "
            "installed here, so run it from a fresh environment. The rest of mcp-otel works here."
        )
