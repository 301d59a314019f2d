"""Import and build the OpenTelemetry SDK's parts on demand, from any thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from mcp_otel.process.diagnostics import warn_once
from mcp_otel.process.state import ProcessState, Stage
from mcp_otel.telemetry.export import variables


class SdkLoader(ProcessState):
    """Lets one thread import at a time, and no fork happen meanwhile.

    The SDK's modules import each other in circles, so a second thread or a forked child could
    otherwise find one half made.
    """

    stage = Stage.MEASUREMENTS

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._modules: dict[str, Any] = {}

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Hold the lock for a block that imports or builds a part of the SDK."""
        with self.lock, variables.valid_limits_only():
            for problem in variables.problems():  # The application may have set one since start-up.
                warn_once(problem)
            yield

    def load(self, module: str) -> Any:
        """Import one of this package's modules that need the SDK."""
        if module not in self._modules:
            with self.importing():
                self._modules[module] = import_module(f"{__package__}.{module}")
        return self._modules[module]

    def before_fork(self) -> None:
        self.lock.acquire()

    def after_fork_in_parent(self) -> None:
        with suppress(RuntimeError):  # A loader that was made during the fork holds no lock.
            self.lock.release()

    def forked(self) -> None:
        self.lock = threading.RLock()


@contextmanager
def warn_on_failure(consequence: str) -> Iterator[None]:
    """Turn an exception in the block into one warning that names the consequence."""
    try:
        yield
    except Exception as error:
        warn_once(
            f"the OpenTelemetry SDK cannot be set up ({type(error).__name__}: {error}), "
            f"so {consequence}. Check its installation, or use a newer mcp-otel."
        )
