"""Replace a user's file in one step, so that a crash cannot leave it half written."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


class FileChanged(Exception):
    """Another program wrote to the file after it was read, so it was not replaced."""


def replace_file(path: Path, before: bytes, after: bytes) -> None:
    """Replace the content `before` with `after`, or raise `FileChanged` or `OSError`.

    The file keeps its mode and, where allowed, its owner. A symbolic link to it stays a link.
    A file with hard links is written in place, since replacing it would part them.
    """
    target = path.resolve()
    if target.stat().st_nlink > 1:
        with target.open("r+b") as linked:
            if linked.read() != before:
                raise FileChanged
            linked.seek(0)
            linked.write(after)
            linked.truncate()
        return
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=".mcp-otel-")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(after)
            file.flush()
            os.fsync(handle)
        if sys.platform != "win32":
            status = target.stat()
            with suppress(PermissionError):
                os.chown(draft, status.st_uid, status.st_gid)
        shutil.copymode(target, draft)
        if target.read_bytes() != before:
            raise FileChanged
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
