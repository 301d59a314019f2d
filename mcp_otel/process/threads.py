"""Make the threads on which this package does its own work."""

import threading
from collections.abc import Callable
from contextvars import Context


def background_thread(
    name: str, work: Callable[[], object], *, daemon: bool = True
) -> threading.Thread:
    """Return a thread to start. Its context is empty, so its work belongs to no request."""
    return threading.Thread(target=Context().run, args=(work,), name=name, daemon=daemon)
