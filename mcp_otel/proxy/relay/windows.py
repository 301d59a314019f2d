"""Start a server on Windows, which has no process groups to signal and no `exec`."""

import ctypes
import re
import shutil
import subprocess
import sys
from collections.abc import Callable

_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE, _BREAKAWAY_OK = 0x2000, 0x800


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


def end_descendants_with_us() -> Callable[[], object]:
    """Join a job object that ends all descendants when this process ends, even if it is killed.

    Return a function that cancels this.
    """
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))

        def limit(flags: int) -> None:
            limits, size = _Limits(flags=flags), ctypes.sizeof(_Limits)
            kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), size)

        limit(_KILL_ON_CLOSE | _BREAKAWAY_OK)
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
        return lambda: limit(_BREAKAWAY_OK)
    return lambda: None


def command_line(command: list[str]) -> str:
    """Find `npx.cmd` from `npx`, and keep the `&` in a URL from being read by cmd.exe."""
    # Before Python 3.12.1, `which` would also find the POSIX script that npm puts beside it.
    spellings = [command[0] + suffix for suffix in (".exe", ".cmd", ".bat", "")]
    program = next(filter(None, map(shutil.which, spellings)), command[0])
    words = [subprocess.list2cmdline([word]) for word in (program, *command[1:])]
    if program.lower().endswith((".cmd", ".bat")):
        words = [f'"{word}"' if re.match(r'[^"]*[&|<>^()][^"]*$', word) else word for word in words]
    return " ".join(words)
