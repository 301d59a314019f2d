"""Tell pipes apart on Windows, where `fstat` says the same of them all.

Windows can only compare two open handles. Unlike a query of the pipe itself, that comparison never
waits for a read or write that another thread has begun.
"""

import sys

if sys.platform == "win32":
    import _winapi
    import ctypes
    import msvcrt
    import os
    from functools import cache

    _compare = ctypes.WinDLL("kernelbase").CompareObjectHandles
    _compare.argtypes = (ctypes.c_void_p, ctypes.c_void_p)
    _kept_handles: list[int] = []

    def keep(fd: int) -> None:
        """Keep a copy of the handle of `fd` open, so that `number_of` recognises it later."""
        if not number_of(fd):
            _kept_handles.append(_duplicate(_winapi.GetCurrentProcess(), msvcrt.get_osfhandle(fd)))

    @cache
    def null() -> int:
        """Return a descriptor of the null device. A new one each time would not be recognised."""
        fd = os.open(os.devnull, os.O_WRONLY | os.O_BINARY)
        keep(fd)
        return fd

    def number_of(fd: int) -> int:
        """Return which of the kept handles `fd` is, from 1, or 0 for any other."""
        handle = msvcrt.get_osfhandle(fd)
        return next((n for n, kept in enumerate(_kept_handles, 1) if _compare(handle, kept)), 0)

    def address(fd: int) -> str:
        """Name `fd` to other processes, for as long as this one has it open."""
        return f"{os.getpid()}:{msvcrt.get_osfhandle(fd)}"

    def is_at(fd: int, address: str) -> bool:
        """Whether `fd` points at the stream that another process named with `address`."""
        pid, handle = map(int, address.split(":"))
        process = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid)
        try:
            copy = _duplicate(process, handle)
        finally:
            _winapi.CloseHandle(process)
        try:
            return bool(_compare(msvcrt.get_osfhandle(fd), copy))
        finally:
            _winapi.CloseHandle(copy)

    def _duplicate(process: int, handle: int) -> int:
        us, same = _winapi.GetCurrentProcess(), _winapi.DUPLICATE_SAME_ACCESS
        return _winapi.DuplicateHandle(process, handle, us, 0, False, same)
