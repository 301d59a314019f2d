"""`mcp-otel tail`: receive OTLP/HTTP and print each request as a tree of spans and logs."""

import argparse
import queue
import signal
import sys
import threading
import time

from google.protobuf.message import Message

from mcp_otel.cli import selection, terminal
from mcp_otel.core.command_error import CommandError
from mcp_otel.history.otlp.body import HttpError
from mcp_otel.history.otlp.decode import spans_and_logs
from mcp_otel.history.otlp.receiver import Receiver
from mcp_otel.history.views.printing import Printer
from mcp_otel.history.views.trees import Assembler

_POLL_INTERVAL_S = 0.1
_QUEUE_TIMEOUT_S = 5.0


def main(argv: list[str]) -> int:
    """Print requests until Ctrl-C or SIGTERM, and then print the trees that are incomplete."""
    options = _parser().parse_args(argv)
    exports: queue.Queue[Message] = queue.Queue(maxsize=1)

    def accept(request: Message) -> None:
        try:
            exports.put(request, timeout=_QUEUE_TIMEOUT_S)
        except queue.Full:
            raise HttpError(503, "the output is not being read fast enough") from None

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: _stop_once(number, stop))

    assembler, printer = Assembler(), Printer(selection.filters(options), options.format)
    with terminal.output():
        with _listen(options.host, options.port, accept) as receiver:
            _print_status(f"listening on {receiver.endpoint}; Ctrl-C stops.")
            _print_status(f"start a server with OTEL_EXPORTER_OTLP_ENDPOINT={receiver.endpoint}")
            while not stop.is_set():
                _print_next(exports, assembler, printer)
        _print_next(exports, assembler, printer)
        sys.stdout.writelines(map(printer.text, assembler.rest()))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcp-otel tail",
        description="Receive OTLP/HTTP and print each request as a tree of spans and logs.",
        epilog="example: mcp-otel tail --tool search --slower-than 500ms",
    )
    parser.add_argument(
        "--host", type=_host, default="127.0.0.1", help="where to listen (default: %(default)s)"
    )
    parser.add_argument(
        "--port", type=_port, default=4318, help="0 picks a free one (default: %(default)s)"
    )
    selection.add_name_options(parser)
    selection.add_filter_options(parser)
    return parser


def _host(text: str) -> str:
    # An empty host would listen on every interface, and may come from an unset shell variable.
    if not (host := text.strip().strip("[]").lower()):
        raise argparse.ArgumentTypeError("name an address, such as 127.0.0.1 or 0.0.0.0")
    return host


def _port(text: str) -> int:
    if not (text.strip().isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; give 0 to 65535")
    return int(text)


def _listen(host: str, port: int, accept: Receiver.Accept) -> Receiver:
    try:
        return Receiver(host, port, accept, report=_print_status)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CommandError(
            f"cannot listen on {host!r}, port {port}: {reason}. Choose another --host or --port."
        ) from None


def _stop_once(number: int, stop: threading.Event) -> None:
    stop.set()
    # A second signal ends the process even while a write to stdout is blocked.
    signal.signal(number, signal.SIG_DFL)


def _print_next(exports: queue.Queue[Message], assembler: Assembler, printer: Printer) -> None:
    """Wait briefly for one export, and print the trees that are complete or overdue."""
    try:
        request = exports.get(timeout=_POLL_INTERVAL_S)
    except queue.Empty:
        pass
    else:
        for item in spans_and_logs(request):
            sys.stdout.writelines(map(printer.text, assembler.add(item, time.monotonic())))
    sys.stdout.writelines(map(printer.text, assembler.due(time.monotonic())))


def _print_status(text: str) -> None:
    sys.stderr.write(f"mcp-otel tail: {text}\n")
