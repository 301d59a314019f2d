"""List the folders that `MCP_OTEL_ROOTS` names, and resolve paths inside them.

An error from this module may reach the client, so none names a real folder or has a cause that
does.
"""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath, PureWindowsPath

from mcp_otel.core.protocol import Json
from mcp_otel.core.refusals import refusal
from mcp_otel.process.runtime import runtime

MAX_PATH = 4096

# Windows takes these for devices in any folder and with any extension.
_WINDOWS_DEVICE = re.compile(
    r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.I | re.S
)


def listing() -> Json:
    """Return the roots as the result of `roots/list`."""
    roots = runtime.settings.roots
    return {"roots": [{"uri": _real_path(folder).as_uri(), "name": name} for name, folder in roots]}


def resolve_path(root: str, path: str | os.PathLike[str]) -> Path:
    """Return the real path of `path` in the root of that name. It need not exist."""
    name, text = str(root).strip().lower(), os.fspath(path)
    folder = _folder(name)
    if len(text) > MAX_PATH:
        raise _refused(f"The path is refused: it is longer than {MAX_PATH} characters.")
    if why := spelling_problem(text, PurePath(text)):
        raise _refused(f"The path is refused: {why}. Give one relative to the root {name!r}.")
    found = _resolve_links(folder / text)
    if found is None or not found.is_relative_to(folder):
        raise _refused(f"The path is refused: it leads to no place inside the root {name!r}.")
    return found


def spelling_problem(text: str, path: PurePath) -> str | None:
    """Return why a path's spelling is unsafe, or None. `path` is `text` parsed for some OS."""
    if "\0" in text:
        return "it has a NUL character"
    if path.anchor:
        return "it is absolute, or names a drive"
    if ".." in re.split(r"[/\\]", text):
        return "it has a '..'"
    if isinstance(path, PureWindowsPath):
        if any(":" in part or _WINDOWS_DEVICE.fullmatch(part) for part in path.parts):
            return "it names a device, a drive or a stream"
        if any(part.endswith((".", " ")) for part in path.parts):
            return "it has a name that ends in a dot or a space, which Windows drops"
    return None


def _refused(why: str) -> Exception:
    return refusal(ValueError, why)


def _folder(name: str) -> Path:
    folders = {root.name: root.folder for root in runtime.settings.roots}
    if name not in folders:
        known = f"The roots are {', '.join(folders)}" if folders else "There are none"
        raise _refused(
            f"No root is named {name!r:.80}. {known}. "
            "Add it to MCP_OTEL_ROOTS, as in docs=/srv/docs."
        )
    folder = _real_path(folders[name])
    if not os.path.isdir(folder):  # noqa: PTH112  `Path.is_dir` can raise, and name the folder.
        raise _refused(f"The root {name!r} is not a folder. Correct it in MCP_OTEL_ROOTS.")
    return folder


def _real_path(folder: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(folder)))  # noqa: PTH111  It never raises.


def _resolve_links(path: Path) -> Path | None:
    """Resolve all links, or return None.

    On a loop or an overlong name, `realpath` stops without an error and leaves links in place.
    """
    with suppress(OSError, ValueError, RecursionError):
        found = os.path.realpath(path)
        with suppress(FileNotFoundError, NotADirectoryError):
            Path(found).stat()
        if os.path.realpath(found) == found:
            return Path(found)
    return None
