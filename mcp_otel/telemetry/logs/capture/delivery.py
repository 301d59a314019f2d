"""Follow one log call through the application's handlers and sinks, so that it is written once.

stdlib logging and loguru may each hand a line to the other, and either may have two consoles.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from mcp_otel.core.redact.values import clean_text
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.streams.stderr import stderr
from mcp_otel.telemetry.logs.capture import printing, stdlib_records
from mcp_otel.telemetry.logs.capture.console_text import Printed
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin

_ERROR_REPORT = "--- Logging error"

_thread = threading.local()


@dataclass(slots=True)
class Delivery:
    """One record on its way to the application's outputs."""

    record: logging.LogRecord
    origin: Origin
    is_taken: bool = False
    """Whether the pipeline has had the record."""
    is_relayed: bool = False
    """Whether a queue or a buffer has it, so that the handlers behind that decide."""
    is_in_loguru: bool = False
    """Whether loguru has had it, and so decides whether it shows."""
    spared: Sequence[logging.Handler] = ()
    """The plain console handlers, which the pipeline stands for."""
    watched: Sequence[logging.Handler] = ()
    """The handlers that run code of their own, whose printing is held back."""

    @contextmanager
    def watching(self, given: str = "") -> Iterator[None]:
        """Run code of the application's, and take the record if that code prints it.

        `given` is the text that the code gets, if it gets text. Printing that whole hides nothing.
        """
        held = printing.HeldText()
        try:
            with printing.holding(held):
                yield
        finally:
            if text := "".join(held):
                self.take_printed(text, has_other_fields=bool(given) and given in text)

    @guarded
    def take_printed(self, text: str, *, has_other_fields: bool = False) -> None:
        """Take the record in place of `text`. Text about something else is passed on, masked."""
        is_other_text = text.startswith(_ERROR_REPORT) or not text.strip()
        if not (is_other_text or self.is_taken):
            self.is_taken = True
            self.write_as_printed(text, has_other_fields=has_other_fields)
        elif is_other_text or not Printed(text, self.record).shows(
            stdlib_records.event_of(self.record)
        ):
            stderr.write_printed(clean_text(text).encode(errors="backslashreplace"))

    @guarded
    def write_as_printed(self, text: str, *, has_other_fields: bool) -> None:
        """Write the record, with nothing in it that `text` hides."""
        if level := stdlib_records.level_of(self.record):
            printed = Printed(text, self.record, has_other_fields=has_other_fields)
            stdlib_records.take(self.record, level, self.origin, printed)


def current() -> Delivery | None:
    """Return the delivery that this thread is in."""
    return getattr(_thread, "delivery", None)


@contextmanager
def entered(delivery: Delivery | None) -> Iterator[None]:
    """Make `delivery` this thread's current one for the length of the block."""
    outer, _thread.delivery = current(), delivery
    try:
        yield
    finally:
        _thread.delivery = outer
