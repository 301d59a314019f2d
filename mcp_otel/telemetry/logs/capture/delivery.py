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
from mcp_otel.telemetry.logs.capture.console_text import PrintedRecord
from mcp_otel.telemetry.logs.capture.stdlib_records import Origin

_ERROR_REPORT = "--- Logging error"

_thread = threading.local()


@dataclass(slots=True)
class Delivery:
    """The state of one record while the application's handlers and sinks process it."""

    record: logging.LogRecord
    origin: Origin
    is_written: bool = False
    """Whether the pipeline has written the record."""
    is_relayed: bool = False
    """Whether a queue or a buffer holds the record. The handlers behind it decide if it shows."""
    is_in_loguru: bool = False
    """Whether the record has reached loguru, whose sinks then decide if it shows."""
    replaced: Sequence[logging.Handler] = ()
    """The plain console handlers. They do not run, as the pipeline writes in their place."""
    watched: Sequence[logging.Handler] = ()
    """The handlers that run the application's code. What they print is held back."""

    @contextmanager
    def watching(self, given: str = "") -> Iterator[None]:
        """Run the application's code, and write the record if that code prints it.

        `given` is the formatted line that the code receives, if any. Code that prints the whole
        line has hidden nothing, so the record keeps the fields that the format left out.
        """
        held = printing.HeldText()
        try:
            with printing.holding(held):
                yield
        finally:
            if text := "".join(held):
                self.write_printed(text, has_other_fields=bool(given) and given in text)

    @guarded
    def write_printed(self, text: str, *, has_other_fields: bool = False) -> None:
        """Write the record in place of `text`. Text about anything else is masked and printed."""
        is_other_text = text.startswith(_ERROR_REPORT) or not text.strip()
        if not (is_other_text or self.is_written):
            self.is_written = True
            self.write_as_printed(text, has_other_fields=has_other_fields)
        elif is_other_text or not PrintedRecord(text, self.record).shows(
            stdlib_records.event_of(self.record)
        ):
            stderr.write_printed(clean_text(text).encode(errors="backslashreplace"))

    @guarded
    def write_as_printed(self, text: str, *, has_other_fields: bool) -> None:
        """Write the record, less whatever `text` hides."""
        if level := stdlib_records.level_of(self.record):
            printed = PrintedRecord(text, self.record, has_other_fields=has_other_fields)
            stdlib_records.write(self.record, level, self.origin, printed)


def current() -> Delivery | None:
    """Return the delivery that this thread is working on, if any."""
    return getattr(_thread, "delivery", None)


@contextmanager
def entered(delivery: Delivery | None) -> Iterator[None]:
    """Make `delivery` this thread's current one for the length of the block."""
    outer, _thread.delivery = current(), delivery
    try:
        yield
    finally:
        _thread.delivery = outer
