"""Hashes that someone who reads telemetry cannot confirm by guessing what was hashed.

The key is `MCP_OTEL_CALLER_KEY`, or else a secret in a file of the user's, which a thread reads
or makes when the first hash is needed. All of that user's processes on one machine agree on it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic

from mcp_otel.process.diagnostics import guarded, warn_once
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.process.threads import background_thread

_MAX_WAIT_S = 2.0
_SECRET_BYTES = 64
_UNSAVED_SECRET = os.urandom(_SECRET_BYTES)
"""The key on a machine with nowhere to write. It is made at import, so forked workers share it."""


class _MachineSecret(ProcessState):
    def __init__(self) -> None:
        self.value: bytes | None = None
        self._loader: threading.Thread | None = None
        self._deadline = 0.0

    @guarded
    def is_loading(self) -> bool:
        """Start loading, unless that is done, and return whether to wait for the secret."""
        if self.value is None and self._loader is None and runtime.settings.enabled:
            self._deadline = monotonic() + _MAX_WAIT_S
            loader = background_thread("mcp-otel", self._load)
            loader.start()
            self._loader = loader
        return self.value is None and monotonic() < self._deadline

    def wait(self) -> None:
        if self._loader and self.value is None:
            self._loader.join(max(0, self._deadline - monotonic()))

    # Neither an exit nor a fork may cut the loader's imports short.
    finish = before_fork = wait

    def forked(self) -> None:
        self._loader = None

    @guarded
    def _load(self) -> None:
        for path in _secret_paths():
            with suppress(OSError):
                self.value = _read_or_create(path)
                return
        warn_once(
            "there is nowhere to keep a secret, so callers and prompt digests will differ between "
            "workers and after a restart. Set MCP_OTEL_CALLER_KEY to a long random text."
        )
        self.value = _UNSAVED_SECRET


async def ready() -> None:
    """Wait for the key without blocking the event loop. Async code calls this before `digest`."""
    while not runtime.settings.caller_key and runtime.state(_MachineSecret).is_loading():
        import anyio

        await anyio.sleep(0.002)


def digest(data: bytes) -> str | None:
    """Return the HMAC-SHA256 of `data` in hex, or None if we are off or the disk is stuck."""
    import hmac  # This loads OpenSSL, which a proxy seldom needs.

    if given := runtime.settings.caller_key:
        return hmac.digest(os.fsencode(given), data, "sha256").hex()
    secret = runtime.state(_MachineSecret)
    if secret.is_loading():
        secret.wait()
    return hmac.digest(secret.value, data, "sha256").hex() if secret.value else None


def _secret_paths() -> Iterator[Path]:
    """Yield where the secret may be kept. A container's home is often read-only, or missing."""
    from tempfile import gettempdir

    from platformdirs import user_state_path

    with suppress(OSError, RuntimeError, KeyError):
        if (folder := user_state_path("mcp-otel")).is_absolute():
            yield folder / "caller-key"
    with suppress(OSError):
        yield Path(gettempdir(), f"mcp-otel-{_user_id()}-caller-key")


def _read_or_create(path: Path) -> bytes:
    if not os.path.lexists(path):
        _create_secret(path)
    # Anyone may have put a link, a pipe or a file of their own in the temporary folder.
    flags = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    with os.fdopen(os.open(path, flags), "rb") as file:
        status = os.fstat(file.fileno())
        if os.name == "posix" and (status.st_uid != _user_id() or status.st_mode & 0o007):
            raise PermissionError("The secret is not private to this user.")
        secret = (file.read(1024) or b"").strip()
    if len(secret) < _SECRET_BYTES:
        raise OSError("The secret is cut short.")
    return secret


def _create_secret(path: Path) -> None:
    """Create the file by a hard link, so that one racing worker wins and none reads half of it."""
    from tempfile import NamedTemporaryFile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, prefix=".caller-key-") as draft:
        draft.write(os.urandom(_SECRET_BYTES // 2).hex().encode())
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


def _user_id() -> int:
    return os.geteuid() if hasattr(os, "geteuid") else 0
