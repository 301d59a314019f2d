"""Load OpenTelemetry for a caller that is on a running event loop.

OpenTelemetry's imports scan the entry points and wait for a thread pool. A detector of blocking
calls, such as blockbuster, would raise on that and leave the server uninstrumented.
"""

import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from traceback import walk_stack


def off_loop(load: Callable[[], object]) -> None:
    """Run `load`, in another thread if this one runs a loop. The caller waits for it either way."""
    # An import under way holds locks that the other thread might need.
    if not _is_on_loop() or is_importing():
        load()
        return
    outcome: SimpleQueue[BaseException | None] = SimpleQueue()

    def run() -> None:
        try:
            load()
        except BaseException as error:
            outcome.put(error)
        else:
            outcome.put(None)

    threading.Thread(target=run, name="mcp-otel", daemon=True).start()
    if error := outcome.get():
        raise error


def is_importing() -> bool:
    """Whether this thread is in the middle of an import."""
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in walk_stack(None))


def _is_on_loop() -> bool:
    try:
        return bool(sys.modules["asyncio"].get_running_loop())
    except (KeyError, AttributeError, RuntimeError):
        return False
