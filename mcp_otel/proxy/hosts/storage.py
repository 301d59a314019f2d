"""Where hosts keep their lists of servers, and how such a file is read and replaced."""

import os
from glob import glob
from pathlib import Path

from platformdirs import user_config_path

from mcp_otel.core.atomic_write import FileChanged, replace_file
from mcp_otel.proxy.hosts.launcher import state_folder
from mcp_otel.proxy.hosts.syntax import Document, HostFileError

MAX_BYTES = 32 * 2**20
_WRAPPED_FILES = "wrapped-files"


def known_files() -> dict[Path, str]:
    """Return the host files of this folder and this user that exist, each with its host's name."""
    patterns_by_host = {
        "Claude Code": [".mcp.json"],
        "Cursor": [".cursor/mcp.json"],
        "Gemini CLI": [".gemini/settings.json"],
        "VS Code": [".vscode/mcp.json"],
        "Codex": [".codex/config.toml"],
        "Zed": [".zed/settings.json"],
        "opencode": ["opencode.json", "opencode.jsonc", ".opencode/opencode.json*"],
    }
    here = Path.cwd()
    places = [(host, here, one) for host, patterns in patterns_by_host.items() for one in patterns]
    return _existing(places) | user_files()


def user_files() -> dict[Path, str]:
    """Return the host files in the user's own folders that exist, each with its host's name."""
    home, settings = Path.home(), user_config_path(roaming=True)

    def folder(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default)

    config = folder("XDG_CONFIG_HOME", home / ".config")
    claude = folder("CLAUDE_CONFIG_DIR", home / ".claude")
    desktop = "Claude/claude_desktop_config.json"
    packages = folder("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    msix = _existing([("Claude Desktop", packages, f"Claude_*/LocalCache/Roaming/{desktop}")])
    # Beside the MSIX build's file, the one in the usual place may be a copy that nothing reads.
    return msix | _existing(
        [
            ("Claude (stale?)" if msix else "Claude Desktop", settings, desktop),
            ("Claude Code", folder("CLAUDE_CONFIG_DIR", home), ".claude.json"),
            ("Claude plugin", claude, "plugins/cache/*/*/*/.mcp.json"),
            ("Cursor", home, ".cursor/mcp.json"),
            ("Gemini CLI", folder("GEMINI_CLI_HOME", home), ".gemini/settings.json"),
            ("VS Code", settings, "Code/User/mcp.json"),
            ("Codex", folder("CODEX_HOME", home / ".codex"), "config.toml"),
            ("Zed", settings if os.name == "nt" else config, "zed/settings.json"),
            ("opencode", config, "opencode/opencode.json"),
            ("opencode", config, "opencode/opencode.jsonc"),
        ]
    )


def _existing(places: list[tuple[str, Path, str]]) -> dict[Path, str]:
    found = {}
    for host, folder, pattern in places:
        for name in sorted(glob(pattern, root_dir=folder)):  # noqa: PTH207  Path's can raise.
            if os.path.isfile(folder / name):  # noqa: PTH113  So can Path.is_file.
                found[(folder / name).absolute()] = host
    return found


def wrapped_files() -> list[Path]:
    """Return the files that `wrap` has been run on."""
    try:
        listed = (state_folder() / _WRAPPED_FILES).read_bytes()
    except OSError:
        return []
    return [Path(os.fsdecode(line)) for line in listed.splitlines()]


def remember(path: Path) -> None:
    """Note a wrapped file, so that `report` can look at its entries wherever it is."""
    if path.absolute() not in wrapped_files():
        with (state_folder() / _WRAPPED_FILES).open("ab") as listed:
            listed.write(os.fsencode(path.absolute()) + b"\n")


def mentions(path: Path, word: str) -> bool:
    """Return whether a file holds a word, which is far quicker to learn than its entries."""
    with path.open("rb") as file:
        return word.encode() in file.read(MAX_BYTES)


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
    """Replace the file's text atomically, keeping its links, the mode and the owner."""
    try:
        replace_file(path, old.encode(), new.encode())
    except FileChanged:
        raise HostFileError("another program has just changed it; try again") from None
