"""Where hosts keep their lists of servers, and how such a file is read and replaced."""

import os
from pathlib import Path

from platformdirs import user_config_path

from mcp_otel.core.atomic_write import FileChanged, replace_file
from mcp_otel.proxy.hosts.syntax import Document, HostFileError

MAX_BYTES = 32 * 2**20


def known_files() -> dict[Path, str]:
    """Return the host files of this user and this folder that exist, each with its host's name."""
    home, here, settings = Path.home(), Path.cwd(), user_config_path(roaming=True)
    paths_by_host = {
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
    return {
        path: host
        for host, paths in paths_by_host.items()
        for path in paths
        if os.path.isfile(path)  # noqa: PTH113  Path.is_file raises in a folder that we cannot read.
    }


def read(path: Path) -> Document:
    """Read a file as TOML if its name says so, else as JSON."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise HostFileError(f"it is larger than {MAX_BYTES // 2**20} MiB")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HostFileError(f"line {line}: not UTF-8; save the file as UTF-8") from None
    if not text.strip("\ufeff \t\r\n"):
        raise HostFileError("it is empty")
    return Document(text, is_toml=".toml" in path.name.lower())


def replace(path: Path, old: str, new: str) -> None:
    """Replace the file's text atomically, keeping a symbolic link, the mode and the owner."""
    try:
        replace_file(path, old.encode(), new.encode())
    except FileChanged:
        raise HostFileError("another program has just changed it; try again") from None
