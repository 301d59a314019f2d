"""`mcp-otel history`: find single requests in the history on disk, or send them to a collector."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator

from mcp_otel.cli import selection, terminal
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import History, Progress
from mcp_otel.history.views import notices
from mcp_otel.history.views.live_trees import LiveTrees
from mcp_otel.history.views.printing import Printer
from mcp_otel.history.views.requests import Filters, requests_in
from mcp_otel.history.views.stored_trees import in_order, trees_in
from mcp_otel.history.views.trees import Tree


def main(argv: list[str]) -> int:
    """Print the requests that pass the filters, newest last, or send them."""
    options = parser().parse_args(argv)
    filters = selection.filters(options)
    label = "reading the history" if options.send is None else "sending the history"
    with terminal.output(), terminal.progress(label) as progress:
        history = open_history(options, filters, progress)
        if options.follow:
            _follow(history, options, filters, progress)
        trees = find_trees(history, filters)
        if options.send is None:
            found, status = _print(trees, Printer(filters, options.format, dated=True)), 0
        else:
            found, status = _send(trees, filters, options.send)
    _print_notices(history, found=found, is_filtered=filters != Filters())
    return status


def open_history(options: argparse.Namespace, filters: Filters, progress: Progress) -> History:
    """Open the files that may hold what the options ask for."""
    return selection.open_history(
        options, progress, whole=bool(filters.trace or filters.conversation)
    )


def find_trees(history: History, filters: Filters) -> Iterator[Tree]:
    """Yield the trees among which are those that pass the filters."""
    if filters.conversation:
        filters.conversation.locate(history)
    return trees_in(history, filters)


def parser() -> argparse.ArgumentParser:
    """Return the parser of the options, which are also the arguments of `serve`'s tools."""
    parser = argparse.ArgumentParser(
        prog="mcp-otel history",
        description="Find single requests in the history on disk and print them as trees, newest "
        "last. --trace and --conversation search all of the history, unless --since is given.",
        epilog="example: mcp-otel history --since yesterday --tool search --failed",
    )
    selection.add_history_options(parser)
    selection.add_name_options(parser)
    selection.add_filter_options(parser)
    parser.add_argument(
        "--follow",
        action="store_true",
        help="print requests as they are written, after those of --since if it is given",
    )
    parser.add_argument(
        "--send",
        metavar="URL",
        help="instead of printing them, send their spans and logs to this OTLP/HTTP base URL",
    )
    return parser


def _print(trees: Iterable[Tree], printer: Printer) -> bool:
    return sum(map(sys.stdout.write, in_order(trees, printer.text, by_start=printer.by_start))) > 0


def _follow(
    history: History, options: argparse.Namespace, filters: Filters, progress: Progress
) -> None:
    if options.until is not None or options.send is not None:
        raise CommandError(
            "--follow goes on until it is stopped, so it takes no --until or --send."
        )
    live, printer = LiveTrees(history), Printer(filters, options.format, dated=True)
    if options.since is not None:
        # The folder is listed again, so that no file falls between the two.
        earlier = find_trees(open_history(options, filters, progress), filters)
        _print(map(live.leave_out, earlier), printer)
    folder = one_line(str(history.folder), 500)
    print(f"mcp-otel history: following {folder}. Press Ctrl-C to stop.", file=sys.stderr)
    for tree in live:
        sys.stdout.write(printer.text(tree))


def _send(trees: Iterable[Tree], filters: Filters, url: str) -> tuple[bool, int]:
    from mcp_otel.history.otlp.replay import Replay

    try:
        replay = Replay(url, os.environ)
    except ValueError as error:
        raise CommandError(str(error)) from None
    with replay:
        for tree in trees:
            if any(map(filters.match, requests_in(tree))):
                for node in tree.nodes():
                    replay.add(node.item)
    for noun, tally in zip(("span", "log record"), replay.tallies.values(), strict=True):
        print(f"{tally.accepted:,} of {counted(tally.found, noun)} accepted by {replay.shown_url}")
        for problem in tally.problems:
            print(f"  {problem}")
    tallies = replay.tallies.values()
    is_complete = all(tally.accepted == tally.found for tally in tallies)
    return any(tally.found for tally in tallies), 0 if is_complete else 1


def _print_notices(history: History, *, found: bool, is_filtered: bool) -> None:
    sentences = notices.skipped(history.skipped)
    if not found:
        sentences += notices.nothing_found(history, is_filtered=is_filtered)
    for sentence in sentences:
        print(f"mcp-otel history: {sentence}", file=sys.stderr)
