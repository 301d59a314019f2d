"""The pytest plugin: the `mcp_telemetry` fixture, and `--mcp-otel-fail-on-deprecated`.

pytest loads this module in every run, so it imports the rest only when a run uses it.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

__all__ = ["Telemetry", "mcp_telemetry"]

_OPTION = "mcp_otel_fail_on_deprecated"


@dataclass(frozen=True)
class Telemetry:
    """The telemetry of this process's instrumented servers during one test, oldest first."""

    records: list[dict[str, Any]] = field(default_factory=list)
    """The operator's log records, each as its JSON line on stderr without the timestamp."""
    spans: list[ReadableSpan] = field(default_factory=list)
    """The spans that have ended."""
    notifications: list[dict[str, Any]] = field(default_factory=list)
    """The `level`, `data` and `logger` of each log notification that was sent to a client."""


@pytest.fixture
def mcp_telemetry() -> Iterator[Telemetry]:
    """The log records, spans and log notifications of this test's in-process MCP servers."""
    from mcp_otel.testing import _capture

    telemetry = Telemetry()
    with _capture.capture_into(telemetry):
        yield telemetry


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the option and its ini setting."""
    about = "fail a test in which an instrumented in-process server uses a deprecated MCP feature"
    parser.getgroup("mcp-otel").addoption(
        "--mcp-otel-fail-on-deprecated", dest=_OPTION, action="store_true", help=about
    )
    parser.addini(_OPTION, about, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    """Make log capture safe for our threads, and watch for deprecated use if the run asks."""
    _lock_log_capture(config)
    if config.getoption(_OPTION) or config.getini(_OPTION):
        from mcp_otel.testing import _deprecated

        _deprecated.watch(config)


def _lock_log_capture(config: pytest.Config) -> None:
    """Hold the logging module's lock while pytest attaches its log handlers.

    pytest 9.2 iterates over all loggers without that lock. mcp-otel's background threads import
    modules, which create loggers, so a test could fail with "dictionary changed size".
    """
    capture: Any = getattr(sys.modules.get("_pytest.logging"), "catching_logs", None)
    lock = getattr(logging, "_lock", None)
    if capture and lock:
        stock = capture.__enter__

        def enter(self: object) -> object:
            with lock:
                return stock(self)

        capture.__enter__ = enter
        config.add_cleanup(lambda: setattr(capture, "__enter__", stock))
