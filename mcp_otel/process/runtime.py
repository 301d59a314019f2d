"""The runtime: the settings in force, the sinks, and what happens at a fork, a signal and exit.

Nothing else in the package registers a hook with the process. Importing this module changes
nothing: `install_exit_hooks` installs the hooks.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial, wraps
from time import monotonic
from typing import Any, TypeVar

from mcp_otel.core.levels import LEVELS
from mcp_otel.core.redact.redactor import Redactor
from mcp_otel.core.redact.values import redact_with
from mcp_otel.core.request import current
from mcp_otel.core.settings import Settings, misspelt, resolve
from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.process.loading import is_importing
from mcp_otel.process.losses import losses
from mcp_otel.process.patches import patches
from mcp_otel.process.signals import Signals
from mcp_otel.process.state import CaptureSink, OutputQueue, ProcessState, Sinks
from mcp_otel.process.streams.stderr import stderr
from mcp_otel.process.streams.stdout_guard import streams

P = TypeVar("P", bound=ProcessState)

MAX_EXIT_WAIT_S = 10.0
"""The longest wait at exit for an output that is making progress. A stalled one gets far less."""
_EAGER_FLUSH_S = 5.0
_WORKER_COMMANDS = ("from multiprocessing.", "--multiprocessing-fork", "joblib.externals.loky")


class Runtime:
    """Holds the process-wide settings, state and outputs. The only instance is `runtime`."""

    settings: Settings
    threshold: int
    """The number of the lowest log level that is written."""
    is_level_named: bool
    """Whether the operator named the log level, rather than leaving it at its default."""

    def __init__(self) -> None:
        self.sinks = Sinks()
        self.outputs: list[OutputQueue] = []
        self.is_serving = False
        self.exit_status: int | None = None
        """The status given to `os._exit`. Python shows no other status to its exit hooks."""
        self.keywords: dict[str, object] = {}
        self._keywords_after_test: dict[str, object] | None = None
        self._states: dict[type[ProcessState], Any] = {}
        self._forking_states: list[ProcessState] = []
        self._signals = Signals(self.end, self.flush_soon)
        self._has_exit_hooks = self._is_forked = False
        self._lost_at_last_flush = 0
        self.configure({})

    @property
    def current_settings(self) -> Settings:
        """The settings of the server whose request is being served, or else the process's."""
        call = current.get()
        return call.server.settings if call else self.settings

    @property
    def is_worker(self) -> bool:
        """Whether this may be a pool's worker, which must stay light and die of SIGTERM at once."""
        is_spawned = any(word.startswith(_WORKER_COMMANDS) for word in sys.orig_argv)
        return not self.is_serving and (self._is_forked or is_spawned)

    @property
    def was_signalled(self) -> bool:
        """Whether a signal, such as SIGTERM, has asked this process to end."""
        return self._signals.has_received

    def configure(self, keywords: Mapping[str, object]) -> None:
        """Read the environment again, on top of these keywords and those of earlier calls."""
        self.keywords.update(keywords)
        # A module is imported once, so what it sets must outlive the test that imports it.
        if self._keywords_after_test is not None and is_importing():
            self._keywords_after_test.update(keywords)
        self._apply_settings(os.environ)

    def report_problems(self) -> None:
        """Warn once about each problem with the settings."""
        for problem in self._problems:
            warn_once(problem)

    def state(self, kind: type[P]) -> P:
        """Return this process's instance of a `ProcessState` class, creating it on first use."""
        found: P = self._states.get(kind) or self._states.setdefault(kind, kind())
        return found

    def install_exit_hooks(self) -> None:
        """Install the hooks that deliver queued telemetry however the process ends."""
        if not self._has_exit_hooks:
            self._has_exit_hooks = True
            stderr.remember_host()
            atexit.register(_AfterAllExitHooks.arm, _AfterAllExitHooks(self.end))
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(
                    before=self._before_fork,
                    after_in_parent=self._after_fork_in_parent,
                    after_in_child=self._after_fork_in_child,
                )
            flushes_first = partial(_preceded_by, self._before_exec)
            ends_first = partial(_preceded_by, self._before_exit)
            patches.apply(
                patch_table.EXIT_AND_EXEC,
                _exit=ends_first,
                execv=flushes_first,
                execve=flushes_first,
            )
        if not self.is_worker:
            self._start_background_work()

    @guarded
    def begin_serving(self) -> None:
        """Treat this process as a server from now on, even if it began as a pool's worker."""
        self.is_serving = True
        if self._has_exit_hooks:
            self._start_background_work()

    @guarded
    def start_outputs(self) -> None:
        """Start each output's thread. A forked child has none until it needs them."""
        for output in self.outputs:
            output.start()

    @guarded
    def flush_soon(self) -> None:
        """Start delivering now, and eagerly for a while, as the process may end. Do not wait."""
        stderr.queue.flush_soon()
        for output in self.outputs:
            output.flush_soon(_EAGER_FLUSH_S)

    @guarded
    def flush(self, timeout_s: float) -> bool:
        """Wait for delivery. Return False on a time-out, or on any loss since the last flush."""
        since = monotonic()
        self._prepare_flush()
        for output in self.outputs:
            output.flush_soon()
        stderr.queue.flush_soon()
        drains = [stderr.queue.drain, *(output.drain for output in self.outputs)]
        drained = [drain(since, since + timeout_s, waits_for_slow=True) for drain in drains]
        lost_before, self._lost_at_last_flush = self._lost_at_last_flush, losses.of()
        return all(drained) and lost_before == self._lost_at_last_flush

    @guarded
    def end(self, *, is_last: bool = True) -> None:
        """Finish what is pending, and wait for every output that is making progress."""
        for state in self._ordered_states():
            guarded(state.finish)()
        self._drain_outputs(is_last=is_last)

    @contextmanager
    def for_one_test(self, capture: CaptureSink) -> Iterator[None]:
        """Run a block with fresh per-test state, and then revert the settings that it added."""
        environ, lasting = dict(os.environ), dict(self.keywords)
        kept = {kind: state for kind, state in self._states.items() if state.is_per_test}
        self._drop_per_test_states()
        self._keywords_after_test, self.sinks.test_capture = lasting, capture
        self.configure({})
        try:
            yield
        finally:
            self._drop_per_test_states()
            self._states |= kept
            self.sinks.test_capture = None
            self.keywords, self._keywords_after_test = lasting, None
            self._apply_settings(environ)  # The test's own variables may outlast the block.

    def _drop_per_test_states(self) -> None:
        self._states = {
            kind: state for kind, state in self._states.items() if not state.is_per_test
        }

    def _apply_settings(self, environ: Mapping[str, str]) -> None:
        settings, sources, problems = resolve(self.keywords, environ)
        self.settings, self._problems = settings, [*problems, *misspelt(environ)]
        self.threshold = LEVELS[settings.log_level]
        self.is_level_named = sources["log_level"] != "default"
        redactor = Redactor(settings.redact_keys, settings.redact_pattern)
        redact_with(redactor if settings.redact else None)
        is_auto = settings.log_format == "auto"
        stderr.console = settings.log_format == "console" or (is_auto and os.isatty(2))
        if logging := sys.modules.get("logging"):  # Loggers remember which levels were enabled.
            logging.root.setLevel(logging.root.level)

    def _start_background_work(self) -> None:
        stderr.hold()
        self._signals.watch()
        self.start_outputs()

    def _ordered_states(self) -> list[ProcessState]:
        return sorted(self._states.copy().values(), key=lambda state: state.stage)

    def _prepare_flush(self) -> None:
        for state in self._ordered_states():
            guarded(state.settle)()
        streams.flush()

    def _drain_outputs(self, *, is_last: bool) -> None:
        since = monotonic()
        stderr.queue.flush_soon()
        self._prepare_flush()
        for output in self.outputs:
            output.flush_soon(is_last=True)
        for output in self.outputs:
            output.drain(since, since + MAX_EXIT_WAIT_S)
        lost = list(filter(None, (output.undelivered() for output in self.outputs)))
        if is_last and lost:
            amounts = ", ".join(amount for amount, _ in lost)
            warn_once(
                f"telemetry was lost: {amounts} did not reach {lost[0][1]}. "
                "Run `mcp-otel check` to find the cause."
            )
        stderr.flush(since)

    @guarded
    def _before_exit(self, status: int) -> None:
        self.exit_status = int(status)
        self.end()

    @guarded
    def _before_exec(self, *_: object, **__: object) -> None:
        """Flush, but finish no pending work, because the process lives on if `exec` fails."""
        if not self.is_worker:
            self.flush(1.0)

    def _before_fork(self) -> None:
        self._forking_states = self._ordered_states()
        for state in self._forking_states:
            guarded(state.before_fork)()
        self._signals.before_fork()

    def _after_fork_in_parent(self) -> None:
        self._signals.after_fork(in_child=False)
        for state in self._forking_states:
            guarded(state.after_fork_in_parent)()

    @guarded
    def _after_fork_in_child(self) -> None:
        self._signals.after_fork(in_child=True)
        self._is_forked, self.is_serving, self._lost_at_last_flush = True, False, 0
        losses.clear()
        members: list[Any] = [stderr, streams, *self.outputs, *self._ordered_states()]
        for member in members:
            guarded(member.forked)()


class _AfterAllExitHooks:
    """Ends the runtime among the exit hooks, and again after those that were registered earlier.

    `atexit` runs the latest hook first, and lets go of their arguments once all have run.
    """

    def __init__(self, end: Callable[..., object]) -> None:
        self._end, self._is_armed = end, False

    def arm(self) -> None:
        self._is_armed = True
        self._end(is_last=False)

    def __del__(self) -> None:
        if self._is_armed:
            self._end()
            _keep_status_of_interrupt()


def _keep_status_of_interrupt() -> None:
    """Make Python die of SIGINT after an uncaught KeyboardInterrupt, as it normally does.

    Any later `exec`, such as one in an exporter's imports, makes Python forget the interrupt. Only
    another interrupt raised under `exec` restores it.
    """
    if type(getattr(sys, "last_value", None)) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _preceded_by(first: Callable[..., object], stock: Any) -> Any:
    @wraps(stock)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            first(*args, **kwargs)
        finally:
            result = stock(*args, **kwargs)
        return result

    call.__module__ = "os"  # pickle looks the function up in this module.
    return call


runtime = Runtime()
