"""`mcp-otel check`: try a host's file, or show the settings, try the endpoint and test a server."""

import argparse
import os
import re
import shutil
import signal
from urllib.parse import urlsplit

from mcp_otel.cli import terminal
from mcp_otel.cli.check.child import ENDING_SIGNALS
from mcp_otel.cli.check.configuration import check_export, show_sdks, show_settings, show_unrecorded
from mcp_otel.cli.check.conversation import CheckOptions
from mcp_otel.cli.check.host_file import check_file
from mcp_otel.cli.check.parsing import parse_json
from mcp_otel.cli.check.report import CheckReport, credentials
from mcp_otel.cli.check.telemetry import check_server_and_spans
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.redact.redactor import Redactor
from mcp_otel.core.settings import clean, resolve
from mcp_otel.proxy.relay.messages import JsonObject


def main(argv: list[str]) -> int:
    """Return 0 if nothing is wrong, and 1 if a problem was reported."""
    options = _parse_options(argv)
    # A server runs in its own session, so these signals must unwind the stack for us to end it.
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if options.file:
        with terminal.output():
            return check_file(options.file, options.timeout_s)
    resolution = resolve()
    settings = resolution.settings
    # Secrets are masked even if MCP_OTEL_REDACT is off, since users paste this into bug reports.
    report = CheckReport(
        Redactor(settings.redact_keys, settings.redact_pattern),
        credentials(options.url, options.headers),
    )
    with terminal.output():
        has_server = bool(options.command or options.url)
        show_settings(resolution, os.environ, report, defaults_too=not has_server)
        show_sdks(report)
        check_export(settings, os.environ, report)
        if has_server:
            check_server_and_spans(options, settings, os.environ, report)
        else:
            show_unrecorded(report)
        return report.finish()


def _parse_options(argv: list[str]) -> CheckOptions:
    parser = argparse.ArgumentParser(
        prog="mcp-otel check",
        usage="%(prog)s [-h] [--tool NAME [--arguments JSON]] [--timeout SECONDS]\n"
        "                      [FILE | URL [--header NAME:VALUE] | -- CMD ...]",
        description="With a host's FILE, start each of its servers, call no tool, and say which "
        "work and why the others do not. Otherwise, "
        "show the effective settings and try the OTLP endpoint. With the URL of a "
        "Streamable HTTP server or the CMD of a stdio server, also visit it once per protocol era, "
        "and look for junk, log notifications sent without the opt-in, a tool that breaks on "
        "2026-07-28, and a slow exit.",
        epilog="example: mcp-otel check --tool forecast -- python server.py",
    )
    parser.add_argument(
        "--header",
        type=_header,
        action="append",
        metavar="NAME:VALUE",
        help="send this header to URL, such as 'Authorization: Bearer TOKEN'; may be repeated",
    )
    parser.add_argument(
        "--tool",
        type=str.strip,
        metavar="NAME",
        help="really call this tool, up to four times: with the opt-in and without, in each era",
    )
    parser.add_argument(
        "--arguments",
        type=_json_object,
        metavar="JSON",
        help='such as \'{"city": "Oslo"}\' (default: {})',
    )
    parser.add_argument(
        "--timeout",
        type=terminal.seconds,
        default=20,
        metavar="SECONDS",
        help="how long each run of the server has for all its answers (default: %(default)s)",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parsed = parser.parse_args(argv)
    url = ""
    if parsed.command and re.match("https?://", clean(parsed.command[0]), re.IGNORECASE):
        url = _url(clean(parsed.command[0]))
        # Options may also follow the URL.
        parsed = parser.parse_args(parsed.command[1:], parsed)
        if parsed.command:
            raise CommandError("give one URL or one command, and put a header in quotes.")
    elif parsed.command and "--" not in argv and _is_host_file(file := clean(parsed.command[0])):
        parsed = parser.parse_args(parsed.command[1:], parsed)
        if parsed.command or parsed.header or parsed.tool or parsed.arguments is not None:
            raise CommandError(
                "give one file, and no option but --timeout. A command goes after --."
            )
        return CheckOptions([], "", {}, parsed.timeout, None, {}, file)
    elif parsed.header:
        raise CommandError("--header needs a URL, such as http://127.0.0.1:8000/mcp")
    command = parsed.command[1:] if parsed.command[:1] == ["--"] else parsed.command
    if not (command or url) and ("--" in argv or parsed.tool is not None):
        raise CommandError(
            "give the server's command after --, as in: -- python server.py, or its URL"
        )
    if parsed.arguments is not None and parsed.tool is None:
        raise CommandError("--arguments needs --tool, to name the tool that takes them.")
    headers = dict(parsed.header or ())
    return CheckOptions(command, url, headers, parsed.timeout, parsed.tool, parsed.arguments or {})


def _is_host_file(word: str) -> bool:
    """Tell a file from a program. On a Windows drive, every file looks executable."""
    return word.lower().endswith((".json", ".jsonc", ".toml")) or not shutil.which(word)


def _url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.hostname and parts.port != 0:
            return text
    except ValueError:
        pass
    raise CommandError("the URL is malformed. Give one such as http://127.0.0.1:8000/mcp")


def _header(text: str) -> tuple[str, str]:
    # The error does not quote the text, because a header may hold a credential.
    if found := re.fullmatch(r"([\w.-]+)\s*[:=]\s*([ -~]*)", clean(text), re.ASCII):
        return found[1], found[2]
    raise argparse.ArgumentTypeError("give a name and an ASCII value, as in 'X-Api-Key: abc'")


def _json_object(text: str) -> JsonObject:
    # The error does not quote the text, because arguments may hold secrets.
    expected = """give a JSON object, such as '{"city": "Oslo"}'"""
    try:
        value = parse_json(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{error}; {expected}") from None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(expected)
    return value
