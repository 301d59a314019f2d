"""Published servers at pinned versions, unpacked into .cache and never changed there."""

import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

CACHE = Path(__file__).parents[2] / ".cache" / "published"

# The number of context log calls in each, which a plain text search also finds.
CALLS = {
    "basic-memory==0.24.1": 6,
    "dash-mcp-server==1.1.1": 46,
    "math-mcp-learning-server==0.10.3": 21,
    "mcp-server-for-splunk==0.6.13": 142,
    "mcpforunityserver==10.3.0": 21,
    "obsidian-mcp==2.1.6": 79,
    "awslabs-aws-documentation-mcp-server==1.2.3": 34,
    "awslabs-cloudwatch-mcp-server==0.3.1": 26,
    "duckduckgo-mcp-server==0.7.0": 21,
    "mcp-server-qdrant==0.8.1": 3,
    "awslabs-billing-cost-management-mcp-server==0.0.42": 197,
    "zotero-mcp-server==0.15.1": 273,
}
WRAPS_ITS_CONTEXT = "mcp-server-mikrotik==0.26.2.0"
HAS_ITS_OWN_CONTEXT = "chatspatial==1.6.0"


def copy_of(requirement, destination):
    """Put the files of a wheel at `destination`, without running any of its code."""
    home = CACHE / requirement.replace("==", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{home}.lock"):
        if not (home / "ready").exists():
            wheel_only = ["--no-deps", "--only-binary", ":all:", "--python-version", "3.13"]
            install = ["uv", "pip", "install", "-q", "-p", sys.executable, *wheel_only]
            subprocess.run([*install, "--target", home / "files", requirement], check=True)
            (home / "ready").touch()
    return shutil.copytree(home / "files", destination)
