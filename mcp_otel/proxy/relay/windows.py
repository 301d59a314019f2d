"""Start a server on Windows, which has no process groups to signal and no `exec`."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE, _BREAKAWAY_OK, _SILENT_BREAKAWAY_OK = 0x2000, 0x800, 0x1000
_SET_QUOTA_AND_TERMINATE = 0x101
_SHIMS = (".bat", ".cmd")
_PROGRAMS = (".com", ".exe", *_SHIMS)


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


def end_with_us(pid: int) -> None:
    """End a process when this one ends, even if it is killed. Its children are left alone."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_CLOSE | _BREAKAWAY_OK | _SILENT_BREAKAWAY_OK)
        size = ctypes.sizeof(_Limits)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), size)
        process = ctypes.c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        kernel.AssignProcessToJobObject(job, process)


def command_line(command: list[str]) -> str:
    """Find `npx.cmd` from `npx`, and keep the `&` in a URL from being read by cmd.exe."""
    program = _find(command[0])
    words = [subprocess.list2cmdline([word]) for word in (program, *command[1:])]
    if program.lower().endswith(_SHIMS):
        words = [f'"{word}"' if re.match(r'[^"]*[&|<>^()][^"]*$', word) else word for word in words]
    return " ".join(words)


def _find(name: str) -> str:
    """Search as cmd.exe does: folder by folder, from the working one, and each for every suffix.

    Before Python 3.12.1, `shutil.which` also finds the POSIX script that npm puts beside a shim.
    """
    suffixes = ("",) if name.lower().endswith(_PROGRAMS) else _PROGRAMS
    folders = [".", *(os.get_exec_path() if Path(name).name == name else ())]
    paths = (Path(folder.strip('"'), name + suffix) for folder in folders for suffix in suffixes)
    # Unlike `Path.is_file`, this does not raise for a folder that we may not read.
    return next((str(path.absolute()) for path in paths if os.path.isfile(path)), name)  # noqa: PTH113
