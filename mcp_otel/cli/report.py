"""`mcp-otel report`: say what happened, from the history on disk."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from mcp_otel.cli import selection, terminal
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import one_line
from mcp_otel.history.report import text
from mcp_otel.history.report.contents import Report

_FORMATS = ("text", "json", "html")
_FORMAT_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html"}


def main(argv: list[str]) -> int:
    """Print the report, or write it to a file."""
    options = _parser().parse_args(argv)
    suffix = options.output.suffix.lower() if options.output else ""
    format = options.format or _FORMAT_BY_SUFFIX.get(suffix, "text")
    if format == "html":
        require_html_packages()
    with terminal.progress("reading the history") as progress:
        history = selection.open_history(options, progress)
        report = Report(history, options.server, options.tool, selection.history_words(options))
        report.unrecorded = selection.unrecorded(options, history)
        document = render(report, format)
    if options.output:
        write(document, options.output)
        print(f"mcp-otel report: wrote {one_line(str(options.output), 500)}", file=sys.stderr)
    else:
        with terminal.output():
            sys.stdout.write(document)
    return 0


def require_html_packages() -> None:
    """Raise `CommandError` if the package that writes the HTML report is missing."""
    if not find_spec("jinja2"):
        raise CommandError(
            "the page needs jinja2. Install mcp-otel with its `report` extra, mcp-otel[report]."
        )


def render(report: Report, format: str) -> str:
    """Return a report in one of its formats."""
    if format == "html":
        from mcp_otel.history.report import page

        return page.render(report)
    return report.as_json() if format == "json" else text.render(report)


def write(document: str, path: Path) -> None:
    """Write a report to a file."""
    try:
        path.write_text(document, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise CommandError(f"cannot write {one_line(str(path), 500)}: {error.strerror}.") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcp-otel report",
        description="Say what happened, worst first, from the history that servers keep with "
        "MCP_OTEL_HISTORY=true.",
        epilog="example: mcp-otel report --since 7d --output week.html",
    )
    selection.add_history_options(parser)
    selection.add_name_options(parser)
    parser.add_argument(
        "--format",
        type=selection.choice,
        choices=_FORMATS,
        help="html is one page that opens offline (default: by the name of --output, else text)",
    )
    parser.add_argument(
        "--output", type=selection.path, metavar="FILE", help="write to this file, not to stdout"
    )
    return parser
