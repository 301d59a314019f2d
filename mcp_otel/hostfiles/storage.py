"""Where hosts keep their lists of servers, and how such a file is read and replaced."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from mcp_otel.hostfiles.syntax import Document, NotUnderstood

MAX_BYTES = 32 * 2**20


def known() -> dict[Path, str]:
    """Return the host files of this user and this folder that exist, each with its host's name."""
    home, here, settings = Path.home(), Path.cwd(), user_config_path(roaming=True)
    places = {
        "Claude Desktop": [settings / "Claude/claude_desktop_config.json"],
        "Claude Code": [
            here / ".mcp.json",
            Path(os.environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json"),
        ],
        "Cursor": [folder / ".cursor/mcp.json" for folder in (here, home)],
        "Gemini CLI": [folder / ".gemini/settings.json" for folder in (here, home)],
        "VS Code": [here / ".vscode/mcp.json", settings / "Code/User/mcp.json"],
        "Codex": [
            here / ".codex/config.toml",
            Path(os.environ.get("CODEX_HOME") or home / ".codex", "config.toml"),
        ],
    }
    return {path: host for host, paths in places.items() for path in paths if os.path.isfile(path)}  # noqa: PTH113  Path.is_file raises in a folder that is closed to us.


def read(path: Path) -> Document:
    """Read a file as TOML if its name says so, else as JSON."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise NotUnderstood(f"it is larger than {MAX_BYTES // 2**20} MiB")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotUnderstood(f"line {line}: not UTF-8; save the file as UTF-8") from None
    if not text.strip("\ufeff \t\r\n"):
        raise NotUnderstood("it is empty")
    return Document(text, is_toml=".toml" in path.name.lower())


def replace(path: Path, old: str, new: str) -> None:
    """Replace the file's text atomically, keeping a symbolic link, the mode and the owner."""
    target = path.resolve()
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(new.encode())
            file.flush()
            os.fsync(handle)
        if sys.platform != "win32":
            status = target.stat()
            with suppress(PermissionError):
                os.chown(draft, status.st_uid, status.st_gid)
        shutil.copymode(target, draft)
        if target.read_bytes() != old.encode():
            raise NotUnderstood("another program has just changed it; try again")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
