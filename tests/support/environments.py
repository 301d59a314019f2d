"""Other Python environments, made with uv and kept in .cache."""

import hashlib
import subprocess
import sys
from functools import cache

from filelock import FileLock

from tests.support.process import ROOT


@cache
def python_with(*requirements, ours=True):
    """An interpreter that has these requirements and, in place, this checkout."""
    digest = hashlib.sha256(repr((requirements, ours, sys.version)).encode()).hexdigest()[:12]
    home = ROOT / ".cache" / "envs" / digest
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not (home / "ready").exists():
            subprocess.run(["uv", "venv", "-q", "--clear", "-p", sys.executable, home], check=True)
            install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", home]
            if wanted := [*requirements, *(["-e", ROOT] if ours else [])]:
                subprocess.run([*install, *wanted], check=True)
            (home / "ready").touch()
    return home / "bin" / "python"
