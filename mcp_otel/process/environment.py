"""Show a library other environment variables than the process has, without changing any.

Some libraries take an option from the environment alone. Editing `os.environ` for them would
reach the server's other threads and its children.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.patches import patches

_views: dict[int, dict[str, str | None]] = {}
_lock = threading.RLock()


@contextmanager
def seen_as(values: Mapping[str, str | None]) -> Iterator[None]:
    """Make these variables read as given, in this thread and block. None reads as unset.

    What the block assigns to one of them is forgotten at its end.
    """
    if not values:
        yield
        return
    thread = threading.get_ident()
    with _lock:
        outer = _views.get(thread)
        _views[thread] = {**(outer or {}), **values}
        patches.apply(
            patch_table.ENVIRONMENT_VIEW,
            __getitem__=_reading,
            __setitem__=_writing,
            __iter__=_listing,
        )
    try:
        yield
    finally:
        with _lock:
            if outer:
                _views[thread] = outer
            else:
                del _views[thread]
            if not _views:
                patches.undo(patch_table.ENVIRONMENT_VIEW)


def _view_with(environ: object, name: str) -> dict[str, str | None] | None:
    view = _views.get(threading.get_ident())
    return view if view and environ is os.environ and name in view else None


def _reading(stock: Any) -> Any:
    def read(environ: Any, name: str) -> Any:
        if not (view := _view_with(environ, name)):
            return stock(environ, name)
        if view[name] is None:
            raise KeyError(name)
        return view[name]

    return read


def _listing(stock: Any) -> Any:
    def names(environ: Any) -> Iterator[str]:
        return (name for name in stock(environ) if name in environ)

    return names


def _writing(stock: Any) -> Any:
    def write(environ: Any, name: str, value: str) -> None:
        if view := _view_with(environ, name):
            view[name] = value
        else:
            stock(environ, name, value)

    return write
